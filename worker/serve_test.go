package worker_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/deltaworker/deltaworker/delta/deltatest"
	"github.com/deltaworker/deltaworker/events"
	"github.com/deltaworker/deltaworker/publish"
	"github.com/deltaworker/deltaworker/publish/rabbit/rabbittest"
	"github.com/deltaworker/deltaworker/worker"
)

const traceParent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

func (r *rig) read(batch *events.Batch) (rows []string, err error) {
	err = publish.ReadBatch(r.t.Context(), r.db.SQL, batch, []string{"id", "name"}, func(row *sql.Rows) error {
		var state, id int
		var name string
		err := row.Scan(&state, &id, &name)
		rows = append(rows, fmt.Sprint(state, id, " ", name))
		return err
	})
	return rows, err
}

func TestRequestChangesATableAndASubscriberReadsTheChange(t *testing.T) {
	t.Parallel()
	deltatest.Each(t, func(t *testing.T, db deltatest.Database) {
		r := newRig(t, db).withBroker()
		r.serve()
		r.send(amqp.Publishing{Body: []byte(`{"tables": ["a"]}`)})
		r.expect("a #1 has 2", "succeeded a:loaded")

		db.Replace(t, "stg.a", deltatest.Row{"2", "Bob"}, deltatest.Row{"3", "Cy"})
		binary := amqp.Publishing{Body: []byte(`{"tables": ["a"]}`), Headers: amqp.Table{
			"cloudEvents_specversion": "1.0", "cloudEvents_type": events.TypeLoadRequested,
			"cloudEvents_id": []byte("second"), "cloudEvents_source": "erp", "cloudEvents_traceparent": traceParent,
		}}
		r.send(binary)
		got := r.expect("a #2 has 3", "succeeded a:loaded")
		batch := got[0].Batch
		equal(t, batch.Counts, events.Counts{Source: 2, Inserted: 1, Updated: 1, Deleted: 1, Delta: 3})
		equal(t, fmt.Sprint(batch.RunLogID), db.Value(t, "SELECT RunLogId FROM etl.RunLog WHERE RunId = 'second' AND Pipeline = 'erp'"))
		equal(t, []string{got[0].Trace.Parent, got[1].Trace.Parent}, []string{traceParent, traceParent})
		equal(t, db.Rows(t, "SELECT id, name FROM dbo.a"), []deltatest.Row{{"2", "Bob"}, {"3", "Cy"}})
		rows, err := r.read(batch)
		must(t, err)
		equal(t, rows, []string{"4 1 Ada", "2 2 Bob", "1 3 Cy"})

		r.send(binary)
		r.expect("succeeded a:alreadyApplied")

		reply, err := r.client.RequestAndWait(t.Context(), request("third", "a"))
		must(t, err)
		equal(t, reply, r.expect("a #3 has 0", "succeeded a:loaded")[1])
		r.expectRunLog("a Succeeded", "a Succeeded", "a Succeeded")
	})
}

func TestBatchThatIsGoneIsNotMistakenForAnother(t *testing.T) {
	t.Parallel()
	deltatest.Each(t, func(t *testing.T, db deltatest.Database) {
		r := newRig(t, db)
		r.tables = strings.Replace(r.tables, "dbo.b", "dbo.b, history: false", 1)
		w := r.worker()
		var batches []*events.Batch
		load := func(tables ...string) {
			_, err := w.Run(t.Context(), request("", tables...), func(e events.Event) { batches = append(batches, e.Batch) })
			must(t, err)
		}
		load("a", "b")
		for _, batch := range batches[:2] {
			must(t, publish.ReadBatch(t.Context(), db.SQL, batch, nil, func(*sql.Rows) error { return nil }))
		}
		db.Exec(t, "DELETE FROM etl.dbo_a_Delta WHERE id = 1", "UPDATE stg.b SET name = 'as many rows'")
		load("b")
		for _, batch := range batches[:2] {
			if _, err := r.read(batch); !errors.Is(err, publish.ErrBatchGone) {
				t.Errorf("%s: got %v", batch.Table, err)
			}
		}
	})
}

func TestRefusedRequestsGoToTheDeadQueueWithTheReason(t *testing.T) {
	r := onBroker(t, deltatest.SQLite)
	r.serve()
	for i, c := range []struct{ body, reason string }{
		{"\xff\xfe\xfd", "UTF-8"},
		{`{"tabels": ["a"]}`, `did you mean "tables"`},
		{`{"tables": [{"source": "stg.a", "target": "dbo.a"}]}`, "DELTAWORKER_ALLOW_INLINE"},
		{strings.Repeat(" ", events.MaxRequestBytes) + "{}", "1 MiB"},
	} {
		// A copy that kept these headers would come back, or be too large to send.
		r.send(amqp.Publishing{Body: []byte(c.body), Headers: amqp.Table{"CC": []any{r.broker.Requests().Name}, "big": strings.Repeat("x", 130_800)}})
		completion := r.expect("failed invalid_request")[0].Completion
		dead := r.dead()[i]
		contains(t, dead.Reason, c.reason)
		equal(t, []string{dead.RunID, string(dead.Code)}, []string{completion.RunID, "invalid_request"})
	}
	r.request("after", "a")
	r.expect("a #1 has 2", "succeeded a:loaded")
}

func TestFailedTableStopsNoOtherAndCanBeRetriedFromTheDeadQueue(t *testing.T) {
	r := onBroker(t, deltatest.SQLite)
	r.db.Exec(t, "INSERT INTO stg.b VALUES (2, 'Bob')")
	r.serve()
	r.request("r", "a", "b", "c")
	got := r.expect("a #1 has 2", "b duplicate_key", "c #1 has 2", "failed a:loaded b:failed c:loaded")
	equal(t, fmt.Sprint(got[1].Failure.RunLogID), r.db.Value(t, "SELECT RunLogId FROM etl.RunLog WHERE Status = 'Failed'"))

	r.db.Exec(t, "DELETE FROM stg.b WHERE name = 'Bob'")
	retried, err := r.client.RetryDead(t.Context(), func(dead publish.DeadRequest) bool { return strings.HasPrefix(dead.Reason, "table b: ") })
	must(t, err)
	equal(t, len(retried), 1)
	r.expect("b #1 has 2", "succeeded a:alreadyApplied b:loaded c:alreadyApplied")
	equal(t, len(r.dead()), 0)
}

func TestAtomicRequestFailsAsAWhole(t *testing.T) {
	r := onBroker(t, deltatest.SQLite)
	r.serve()
	r.send(amqp.Publishing{Body: []byte(`{"atomic": true, "tables": ["a", {"name": "b", "expectRows": 3}]}`)})
	r.expect("a source_incomplete", "b source_incomplete", "failed a:failed b:failed")
	equal(t, r.db.Value(t, "SELECT COUNT(*) FROM dbo.a"), "0")
	r.send(amqp.Publishing{Body: []byte(`{"atomic": true, "tables": ["b", "a"]}`)})
	r.expect("b #1 has 2", "a #1 has 2", "succeeded b:loaded a:loaded")
}

func TestPanicFailsOneTable(t *testing.T) {
	r := onBroker(t, deltatest.SQLite)
	r.onStep = func(_ context.Context, table string, step events.Step) {
		if table == "a" && step == events.StepApply {
			panic("oops")
		}
	}
	r.serve()
	r.request("r", "a", "b")
	contains(t, r.expect("a internal", "b #1 has 2", "failed a:failed b:loaded")[0].Failure.Error.Message, "panic: oops")
	r.expectRunLog("a Failed", "b Succeeded")
}

func TestSweepRelaysWhatRunHasLeft(t *testing.T) {
	r := onBroker(t, deltatest.SQLite)
	var shown []events.Event
	w := r.worker()
	for _, runID := range []string{"1", "2", "1"} {
		_, err := w.Run(t.Context(), request(runID, "a"), func(e events.Event) { shown = append(shown, e) })
		must(t, err)
	}
	equal(t, summary(shown[5]), "succeeded a:alreadyApplied")
	r.serve()
	got := r.expect("a #1 has 2", "a #2 has 0")
	equal(t, []string{shown[0].ID, shown[2].ID, shown[4].ID}, []string{got[0].ID, got[1].ID, got[0].ID})
}

func TestWorkerPrunesWhatHasExpired(t *testing.T) {
	r := onBroker(t, deltatest.SQLite)
	r.db.Exec(t, "INSERT INTO stg.a VALUES (NULL, 'rejected')", "INSERT INTO stg.b VALUES (NULL, 'rejected')")
	first := r.serve()
	r.request("r", "a", "b")
	r.expect("a #1 has 2", "b #1 has 2", "succeeded a:loaded b:loaded")
	first.stop()
	pruned := []string{"etl.Outbox", "etl.Receipt", "etl.Reject"}
	for _, table := range pruned {
		r.db.Exec(t, "UPDATE "+table+" SET ExpiresAt = '2001-01-01 00:00:00' WHERE TableName = 'a'")
	}
	r.serve()
	for _, table := range pruned {
		rabbittest.Until(t, table+" to be pruned", func() bool { return r.db.Value(t, "SELECT COUNT(*) FROM "+table) != "2" })
		equal(t, r.db.Value(t, "SELECT TableName FROM "+table), "b")
	}
}

func TestWorkerDeclaresAgainWhatWasDeleted(t *testing.T) {
	r := onBroker(t, deltatest.SQLite)
	r.serve()
	r.awaitLog("taking requests", 1)
	r.broker.Delete(t, r.broker.Requests().Name)
	r.awaitLog("taking requests", 2)
	r.request("r", "a")
	r.expect("a #1 has 2", "succeeded a:loaded")
}

func TestMemoryQueue(t *testing.T) {
	t.Parallel()
	r := newRig(t, deltatest.New(t, deltatest.SQLite))
	published := make(chan string, 10)
	queue := worker.NewMemoryQueue(func(e events.Event) { published <- summary(e) })
	s := r.serveOn(queue)
	reply, err := queue.RequestAndWait(t.Context(), request("r", "a", "z"))
	must(t, err)
	equal(t, summary(reply), "failed a:loaded z:failed")
	equal(t, len(published), 3)
	equal(t, rabbittest.Next(t, published), "a #1 has 2")
	s.stop()
	if _, err := queue.RequestAndWait(t.Context(), request("r", "a")); err == nil {
		t.Error("a stopped worker answered")
	}
}
