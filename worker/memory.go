package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/deltaworker/deltaworker/events"
)

// MemoryQueue is a [Queue] within the process, for one call of [Worker.Serve].
// It keeps nothing once that has returned, and has no dead queue.
type MemoryQueue struct {
	requests chan memoryDelivery
	closed   chan struct{}

	announcing sync.Mutex
	onEvent    func(events.Event)
}

// NewMemoryQueue makes a queue that publishes by calling onEvent, one event at
// a time. A request's events come before its answer.
func NewMemoryQueue(onEvent func(events.Event)) *MemoryQueue {
	return &MemoryQueue{requests: make(chan memoryDelivery), closed: make(chan struct{}), onEvent: onEvent}
}

var errNotServed = errors.New("the worker has stopped")

// RequestAndWait queues a request and returns its load.completed.
func (q *MemoryQueue) RequestAndWait(ctx context.Context, request events.Request) (events.Event, error) {
	message, err := request.Message()
	if err != nil {
		return events.Event{}, err
	}
	d := memoryDelivery{queue: q, answer: make(chan events.Message, 1)}
	d.receipt = receipt{Delivery: events.Delivery{Body: message.Body}, at: time.Now(), stamped: true}
	go q.enqueue(d, 0)
	select {
	case <-ctx.Done():
		return events.Event{}, ctx.Err()
	case <-q.closed:
		return events.Event{}, errNotServed
	case completed := <-d.answer:
		return events.DecodeEvent(completed.Body)
	}
}

func (q *MemoryQueue) enqueue(d memoryDelivery, delay time.Duration) {
	select {
	case <-q.closed:
	case <-time.After(delay):
		select {
		case <-q.closed:
		case q.requests <- d:
		}
	}
}

func (q *MemoryQueue) consume(ctx context.Context, c consumer) error {
	c.connected(true)
	defer c.connected(false)
	var handlers sync.WaitGroup
	for range c.limit {
		handlers.Go(func() {
			for ctx.Err() == nil {
				select {
				case <-ctx.Done():
				case d := <-q.requests:
					c.handle(d.receipt, d)
				}
			}
		})
	}
	handlers.Wait()
	return nil
}

func (q *MemoryQueue) announce(_ context.Context, messages []events.Message) error {
	q.announcing.Lock()
	defer q.announcing.Unlock()
	for _, message := range messages {
		e, err := events.DecodeEvent(message.Body)
		if err != nil {
			return err
		}
		if q.onEvent != nil {
			q.onEvent(e)
		}
	}
	return nil
}

func (q *MemoryQueue) close() { close(q.closed) }

type memoryDelivery struct {
	queue   *MemoryQueue
	receipt receipt
	answer  chan events.Message
}

func (memoryDelivery) lost() bool                                        { return false }
func (memoryDelivery) ack() error                                        { return nil }
func (memoryDelivery) bury(context.Context, string, *events.Error) error { return nil }

func (d memoryDelivery) reply(_ context.Context, _ string, completed events.Message) error {
	d.answer <- completed
	return nil
}

func (d memoryDelivery) again(_ context.Context, _ string, progress []byte, delay time.Duration) error {
	d.receipt.progress = progress
	go d.queue.enqueue(d, delay)
	return nil
}
