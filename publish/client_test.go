package publish_test

import (
	"context"
	"errors"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/deltaworker/deltaworker/events"
	"github.com/deltaworker/deltaworker/publish"
	"github.com/deltaworker/deltaworker/publish/rabbit"
	"github.com/deltaworker/deltaworker/publish/rabbit/rabbittest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var customer = events.Request{Tables: []events.Table{{Name: "customer"}}}

func TestClientImportsNoDatabaseDriver(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(out), "deltaworker/events") {
		t.Fatalf("go list: %v: %s", err, out)
	}
	for _, name := range []string{"mssql", "pgx", "sqlite", "deltaworker/delta"} {
		if strings.Contains(string(out), name) {
			t.Errorf("publish depends on %s", name)
		}
	}
}

func TestBadURLIsRefusedWithoutItsPassword(t *testing.T) {
	for _, text := range []string{"", "http://u:secret@h", "amqp://u:secret%@h", "amqp://u:1/secret@h", "amqp://u:secret#1@h", "amqp://u:a secret@h"} {
		if _, err := publish.NewClient(publish.Options{URL: text}); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestWrongPasswordEndsASubscription(t *testing.T) {
	t.Parallel()
	options := rabbittest.New(t).Options
	u, err := url.Parse(options.URL)
	if err != nil {
		t.Fatal(err)
	}
	u.User = url.UserPassword(u.User.Username(), "mistyped")
	options.URL = u.String()
	err = rabbittest.Client(t, options).Subscribe(t.Context(), publish.Subscription{}, nil)
	if err == nil || !strings.Contains(err.Error(), "password") || strings.Contains(err.Error(), "mistyped") {
		t.Errorf("got %v", err)
	}
}

// withRequests is for a test that reads the queue while a client sends. If both
// were to create it at once, RabbitMQ 3.10 would let one go on before it had started.
func withRequests(t *testing.T) *rabbittest.Broker {
	t.Helper()
	b := rabbittest.New(t)
	b.Do(t, b.Requests().Declare)
	return b
}

func take(t *testing.T, b *rabbittest.Broker, queue rabbit.Queue) (d amqp.Delivery) {
	t.Helper()
	rabbittest.Until(t, "a message in "+queue.Name, func() (found bool) {
		b.Do(t, func(channel *amqp.Channel) (err error) {
			d, found, err = channel.Get(queue.Name, true)
			return err
		})
		return found
	})
	return d
}

func TestRequestIsNotLostWithItsQueue(t *testing.T) {
	t.Parallel()
	b := rabbittest.New(t)
	client := rabbittest.Client(t, b.Options)
	if _, err := client.Request(t.Context(), customer); err != nil {
		t.Fatal(err)
	}
	b.Delete(t, b.Requests().Name)
	runID, err := client.Request(t.Context(), customer)
	if err != nil {
		t.Fatal(err)
	}
	d := take(t, b, b.Requests())
	request, err := events.DecodeRequest(events.Delivery{Body: d.Body})
	if err != nil || request.RunID != runID || request.Pipeline != "default" || d.DeliveryMode != amqp.Persistent {
		t.Errorf("got %+v, %v, delivery mode %d", request, err, d.DeliveryMode)
	}
}

func TestWaitSurvivesALostConnection(t *testing.T) {
	t.Parallel()
	b := withRequests(t)
	proxy, options := rabbittest.NewProxy(t, b.Options.URL), b.Options
	options.URL = proxy.URL
	client, answer := rabbittest.Client(t, options), make(chan events.Event)
	go func() {
		e, err := client.RequestAndWait(t.Context(), customer)
		if err != nil {
			t.Error(err)
		}
		answer <- e
	}()
	replyTo := take(t, b, b.Requests()).ReplyTo
	rabbittest.Until(t, "the waiting connection", func() bool { return proxy.Open() == 2 })
	proxy.SetDown(true)
	completed, err := events.Completion{RunID: "r"}.Message(events.Trace{})
	if err := errors.Join(err, b.Raw.Reply(t.Context(), replyTo, rabbit.Publishing(completed))); err != nil {
		t.Fatal(err)
	}
	proxy.SetDown(false)
	if got := rabbittest.Next(t, answer); got.ID != completed.ID {
		t.Errorf("got %+v", got)
	}
}

func TestWaitEndsWithItsContext(t *testing.T) {
	t.Parallel()
	b := withRequests(t)
	client, ended := rabbittest.Client(t, b.Options), make(chan error)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, err := client.RequestAndWait(ctx, customer)
		ended <- err
	}()
	take(t, b, b.Requests())
	cancel()
	if err := rabbittest.Next(t, ended); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// RabbitMQ 4 would drop a message at its 20th delivery.
func TestListingLeavesTheDeadQueueAsItIs(t *testing.T) {
	t.Parallel()
	b := rabbittest.New(t)
	client := rabbittest.Client(t, b.Options)
	for _, id := range []string{"a", "b", "c"} {
		dead := amqp.Publishing{MessageId: id, Body: []byte(`{"tables": ["t"]}`), Headers: amqp.Table{rabbit.HeaderReason: "why"}}
		if err := b.Raw.Enqueue(t.Context(), b.Dead(), dead); err != nil {
			t.Fatal(err)
		}
	}
	list := func() (ids string) {
		dead, err := client.Dead(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, d := range dead {
			ids += d.RunID
		}
		return ids
	}
	for i := range 25 {
		if got := list(); got != "abc" {
			t.Fatalf("listing %d is %q", i, got)
		}
	}
	retried, err := client.RetryDead(t.Context(), func(d publish.DeadRequest) bool { return d.RunID == "b" })
	if err != nil || len(retried) != 1 || retried[0].Reason != "why" || list() != "ac" {
		t.Fatalf("retried %+v, %v; left %q", retried, err, list())
	}
	if d := take(t, b, b.Requests()); d.MessageId != "b" || d.Headers[rabbit.HeaderReason] != nil {
		t.Errorf("queued %+v", d)
	}
}

func TestDeadQueueIsListedWhileItIsCreated(t *testing.T) {
	t.Parallel()
	client := rabbittest.Client(t, rabbittest.New(t).Options)
	var listers sync.WaitGroup
	for range 8 {
		listers.Go(func() {
			if dead, err := client.Dead(t.Context()); err != nil || len(dead) > 0 {
				t.Errorf("got %v, %v", dead, err)
			}
		})
	}
	listers.Wait()
}
