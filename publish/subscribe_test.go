package publish_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/deltaworker/deltaworker/events"
	"github.com/deltaworker/deltaworker/publish"
	"github.com/deltaworker/deltaworker/publish/rabbit/rabbittest"
)

// batch is the table.changed of a batch that was loaded at this minute.
func batch(t *testing.T, table string, batchNo, previous int64, minute int) events.Message {
	t.Helper()
	message, err := events.Batch{
		Table: table, Target: table, BatchNo: batchNo, PreviousBatchNo: previous,
		BatchDate: time.Date(2026, 3, 1, 2, minute, 0, 0, time.UTC), Counts: events.Counts{Delta: 1},
	}.Message(events.Trace{})
	if err != nil {
		t.Fatal(err)
	}
	return message
}

func position(batchNo int64, minute int) publish.Position {
	return publish.Position{BatchNo: batchNo, BatchDate: time.Date(2026, 3, 1, 2, minute, 0, 0, time.UTC)}
}

func send(t *testing.T, b *rabbittest.Broker, messages ...events.Message) {
	t.Helper()
	if err := b.Raw.Announce(t.Context(), messages); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, received <-chan publish.Event, want ...string) {
	t.Helper()
	var got []string
	for range want {
		e := rabbittest.Next(t, received)
		text := "completed"
		if e.Batch != nil {
			text = fmt.Sprint(e.Batch.Table, e.Batch.BatchNo)
		}
		if e.Gap != nil {
			text += fmt.Sprint(" ", *e.Gap)
		}
		got = append(got, text)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestSubscribeDropsRepeatsAndNoticesGaps(t *testing.T) {
	t.Parallel()
	b := rabbittest.New(t)
	stored := func(context.Context, *events.Batch) (publish.Position, error) { return position(3, 3), nil }
	all := rabbittest.Subscribe(t, b.Options, publish.Subscription{})
	repeats := rabbittest.Subscribe(t, b.Options, publish.Subscription{KeepRepeats: true, Tables: []string{"b"}})
	onlyA := rabbittest.Subscribe(t, b.Options, publish.Subscription{Tables: []string{"a"}, Types: []string{events.TypeTableChanged}})
	resumed := rabbittest.Subscribe(t, b.Options, publish.Subscription{Tables: []string{"a"}, Last: stored})
	completed, err := events.Completion{Tables: []events.Result{{Table: "b"}}}.Message(events.Trace{})
	if err != nil {
		t.Fatal(err)
	}
	a3, b1 := batch(t, "a", 3, 2, 3), batch(t, "b", 1, 0, 1)
	junk := events.Message{RoutingKey: "table.changed.a", Body: []byte("junk")}
	send(t, b, a3, b1, a3, b1, completed, completed, junk,
		batch(t, "a", 5, 3, 5), // Batch 4 was empty.
		batch(t, "a", 8, 7, 8),
		batch(t, "a", 2, 1, 2), // A replay.
		batch(t, "a", 6, 5, 9), // The database was restored.
		batch(t, "a", 7, 6, 10))

	expect(t, all, "a3", "b1", "completed", "a5", "a8 {5 7 false}", "a6 {8 5 true}", "a7")
	expect(t, repeats, "b1", "b1", "completed", "completed")
	expect(t, onlyA, "a3", "a5", "a8 {5 7 false}")
	expect(t, resumed, "a5", "a8 {3 7 false}")
}

func TestRestoredDatabaseIsNoticedAfterARestart(t *testing.T) {
	t.Parallel()
	b := rabbittest.New(t)
	received := rabbittest.Subscribe(t, b.Options, publish.Subscription{
		Types: []string{events.TypeTableChanged},
		Last:  func(context.Context, *events.Batch) (publish.Position, error) { return position(100, 30), nil },
	})
	send(t, b, batch(t, "a", 99, 98, 29), batch(t, "a", 100, 99, 30), // Repeats.
		batch(t, "a", 91, 90, 40),
		batch(t, "b", 100, 99, 40),
		batch(t, "c", 101, 90, 40), // The new batches 91 to 100 were empty.
		batch(t, "d", 101, 100, 40))
	expect(t, received, "a91 {100 90 true}", "b100 {100 99 true}", "c101 {100 90 true}", "d101")
}

func TestLastWithoutADateIsRefused(t *testing.T) {
	t.Parallel()
	b := rabbittest.New(t)
	err := rabbittest.Client(t, b.Options).Subscribe(t.Context(), publish.Subscription{
		Last: func(context.Context, *events.Batch) (publish.Position, error) {
			return publish.Position{BatchNo: 1}, nil
		},
		Ready: func() { send(t, b, batch(t, "a", 1, 0, 1)) },
	}, func(context.Context, publish.Event) error { return errors.New("handled") })
	if err == nil || !strings.Contains(err.Error(), "has no date") {
		t.Errorf("got %v", err)
	}
}

func TestDurableQueueKeepsEventsThroughFailuresAndOutages(t *testing.T) {
	t.Parallel()
	b := rabbittest.New(t)
	s := publish.Subscription{Queue: b.Options.Prefix + ".mine"}
	t.Cleanup(func() { b.Delete(t, s.Queue) })

	failure := errors.New("the subscriber's own failure")
	s.Ready = func() { send(t, b, batch(t, "a", 1, 0, 1), batch(t, "a", 2, 1, 2)) }
	err := rabbittest.Client(t, b.Options).Subscribe(t.Context(), s, func(context.Context, publish.Event) error { return failure })
	if !errors.Is(err, failure) {
		t.Fatalf("got %v", err)
	}

	proxy, options := rabbittest.NewProxy(t, b.Options.URL), b.Options
	options.URL = proxy.URL
	received := rabbittest.Subscribe(t, options, s)
	expect(t, received, "a1", "a2")
	proxy.SetDown(true)
	send(t, b, batch(t, "a", 3, 2, 3))
	proxy.SetDown(false)
	expect(t, received, "a3")
}
