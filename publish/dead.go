package publish

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/deltaworker/deltaworker/events"
	"github.com/deltaworker/deltaworker/publish/rabbit"
)

// DeadRequest is a request that failed for good. Its text is the sender's, and
// may hold anything.
type DeadRequest struct {
	RunID    string `json:"runId"`
	Pipeline string `json:"pipeline"`
	// Tables is empty when the request is unreadable.
	Tables []string    `json:"tables"`
	Code   events.Code `json:"code"`
	Reason string      `json:"reason"`
	// Time is when it failed, or zero if the broker moved it.
	Time time.Time `json:"time,omitzero"`
	// Body is the first 4 KiB of the message.
	Body string `json:"body"`
}

// Dead lists the dead queue, oldest first, and leaves it as it is.
func (c *Client) Dead(ctx context.Context) ([]DeadRequest, error) {
	var all []DeadRequest
	_, err := c.RetryDead(ctx, func(dead DeadRequest) bool {
		all = append(all, dead)
		return false
	})
	return all, err
}

// RetryDead queues again the dead requests that pick chooses, and returns them.
// Each keeps its run id and its time, so the tables that succeeded are not
// loaded twice, and its file does not overwrite a later one.
func (c *Client) RetryDead(ctx context.Context, pick func(DeadRequest) bool) ([]DeadRequest, error) {
	conn, err := c.broker.Dial(ctx, "dead queue")
	if err != nil {
		return nil, err
	}
	// Closing puts back whatever has not been acked.
	defer conn.Close()
	deliveries, err := c.holdDead(ctx, conn)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", c.broker.Dead().Name, err)
	}
	var retried []DeadRequest
	for _, d := range deliveries {
		dead := describe(d)
		if !pick(dead) {
			continue
		}
		if err := c.publisher.Enqueue(ctx, c.broker.Requests(), rabbit.Copy(d, nil)); err != nil {
			return retried, err
		}
		retried = append(retried, dead)
		if err := d.Ack(false); err != nil {
			return retried, fmt.Errorf("remove run %s from %s, after queueing it again: %w", dead.RunID, c.broker.Dead().Name, err)
		}
	}
	return retried, nil
}

// holdDead takes the whole queue before any is retried, so that one which dies
// again is not met twice.
func (c *Client) holdDead(ctx context.Context, conn *rabbit.Conn) (held []*amqp.Delivery, err error) {
	var channel *amqp.Channel
	err = conn.Bounded(ctx, func() error {
		if channel, err = conn.Channel(); err != nil {
			return err
		}
		return c.broker.Dead().Declare(channel)
	})
	for more := true; more && err == nil; {
		err = conn.Bounded(ctx, func() (err error) {
			var d amqp.Delivery
			if d, more, err = channel.Get(c.broker.Dead().Name, false); more {
				held = append(held, &d)
			}
			return err
		})
	}
	return held, err
}

func describe(d *amqp.Delivery) DeadRequest {
	delivery, _ := rabbit.Open(d)
	headers := delivery.Headers
	// Of an unreadable request this gives what it can, and the reason says the rest.
	request, _ := events.DecodeRequest(delivery)
	dead := DeadRequest{
		RunID: request.RunID, Pipeline: request.Pipeline, Tables: []string{},
		Code:   cmp.Or(events.Code(headers[rabbit.HeaderCode]), events.CodeInternal),
		Reason: headers[rabbit.HeaderReason],
		Body:   strings.ToValidUTF8(string(delivery.Body[:min(len(delivery.Body), 4<<10)]), "\uFFFD"),
	}
	if dead.Reason == "" {
		dead.Reason = "moved here by RabbitMQ: " + cmp.Or(headers["x-last-death-reason"], headers["x-first-death-reason"], "no reason given")
	}
	if at, err := time.Parse(time.RFC3339, headers[rabbit.HeaderFailedAt]); err == nil {
		dead.Time = at
	}
	for _, table := range request.Tables {
		dead.Tables = append(dead.Tables, cmp.Or(table.Name, "(inline)"))
	}
	return dead
}
