package worker_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/deltaworker/deltaworker/delta/deltatest"
	"github.com/deltaworker/deltaworker/events"
	"github.com/deltaworker/deltaworker/publish/rabbit/rabbittest"
)

func TestStartUpWaitsForBothServers(t *testing.T) {
	r := onBroker(t, deltatest.Postgres)
	database, broker := r.proxy(&r.dbURL), r.proxy(&r.amqp.URL)
	database.SetDown(true)
	broker.SetDown(true)
	s := r.serve()
	r.request("r", "a")

	r.awaitLog("waiting for the database", 2)
	equal(t, []string{s.get("/healthz"), s.get("/readyz")}, []string{"200 ok", "503 the database does not answer"})
	database.SetDown(false)
	r.awaitLog("waiting for RabbitMQ", 2)
	equal(t, s.get("/readyz"), "503 not connected to the broker")
	broker.SetDown(false)
	r.expect("a #1 has 2", "succeeded a:loaded")
	r.awaitLog("taking requests", 1)
	equal(t, s.get("/readyz"), "200 ok")
}

func TestRetriesRepeatOnlyWhatIsLeft(t *testing.T) {
	r := onBroker(t, deltatest.Postgres)
	far := r.db.URL
	proxy := r.proxy(&far)
	proxy.SetDown(true)
	r.tables = fmt.Sprintf("connections: {far: {url: %q}}\n", far) + strings.Replace(r.tables, "dbo.b", "dbo.b, connection: far", 1)
	r.retryForLong()
	r.serve()
	r.send(amqp.Publishing{Body: []byte(`{"tables": ["a", "unknown", "b", "c"]}`)})
	first := r.expect("a #1 has 2", "unknown unknown_table", "c #1 has 2")[0]
	r.awaitLog("table will be retried", 3)
	proxy.SetDown(false)
	last := r.expect("b #1 has 2", "failed a:loaded unknown:failed b:loaded c:loaded")[0]
	equal(t, last.Batch.RunID, first.Batch.RunID)
	r.expectRunLog("a Succeeded", "unknown Failed", "c Succeeded", "b Succeeded")
}

func TestTablesFailWhenTheDatabaseStaysDown(t *testing.T) {
	r := onBroker(t, deltatest.Postgres)
	proxy := r.proxy(&r.dbURL)
	s := r.serve()
	r.awaitLog("taking requests", 1)
	proxy.SetDown(true)
	r.request("r", "a", "b")
	got := r.expect("a unavailable", "b unavailable", "failed a:failed b:failed")
	equal(t, got[0].Failure.RunLogID, 0)
	contains(t, s.get("/metrics"), `deltaworker_retries_total{reason="fault"} 2`)
	r.request("everything", "*")
	r.expect("failed unavailable")
	equal(t, len(r.dead()), 2)
}

func TestLostAnswerToCommitAppliesOnce(t *testing.T) {
	r := onBroker(t, deltatest.Postgres)
	proxy := r.proxy(&r.dbURL)
	r.onStep = func(_ context.Context, _ string, step events.Step) {
		if step == events.StepApply {
			proxy.CutAfter(func(sent []byte) bool { return bytes.Contains(bytes.ToLower(sent), []byte("commit\x00")) })
		}
	}
	r.serve()
	r.request("r", "a")
	r.expect("a #1 has 2", "succeeded a:alreadyApplied")
	equal(t, r.db.Value(t, "SELECT COUNT(*) FROM etl.RunLog WHERE Status = 'Succeeded'"), "1")
}

func TestBusyTableStallsNoOtherAndUsesUpNoRetry(t *testing.T) {
	r := onBroker(t, deltatest.Postgres)
	r.options.Concurrency, r.options.LockWait = 2, 20*time.Millisecond
	reached, release := r.hold("a")
	r.serve()
	r.request("slow", "a")
	rabbittest.Next(t, reached)
	r.request("waiting", "a", "c")
	r.request("other", "b")
	r.expect("b #1 has 2", "succeeded b:loaded")
	r.awaitLog("table is busy", len(r.options.RetryDelays)+2)
	release()
	r.awaitLog("table finished", 4)
	r.expectRunLog("b Succeeded", "a Succeeded", "a Succeeded", "c Succeeded")
}

func TestLoadOutlivesItsDelivery(t *testing.T) {
	r := onBroker(t, deltatest.Postgres)
	r.options.Concurrency = 1
	proxy := r.proxy(&r.amqp.URL)
	reached, release := r.hold("a")
	r.serve()
	r.request("r", "a", "b")
	rabbittest.Next(t, reached)
	proxy.Cut()
	r.awaitLog("taking requests", 2)
	if strings.Contains(r.log.String(), "request was interrupted") {
		t.Error("the worker took a request while its only place was in use")
	}
	release()
	r.expect("a #1 has 2", "b #1 has 2", "succeeded a:alreadyApplied b:loaded")
	r.expectRunLog("a Succeeded", "b Succeeded")
}

func TestShutdownLetsALoadFinish(t *testing.T) {
	r := onBroker(t, deltatest.SQLite)
	reached, release := r.hold("a")
	s := r.serve()
	r.request("r", "a")
	rabbittest.Next(t, reached)
	s.signal()
	r.awaitLog("stopping", 1)
	equal(t, s.get("/readyz"), "503 stopping")
	release()
	s.stop()
	r.expect("a #1 has 2", "succeeded a:loaded")

	r.options.Concurrency = 1
	r.request("next", "b")
	s = r.serve()
	r.expect("b #1 has 2", "succeeded b:loaded")
	contains(t, s.get("/metrics"), `deltaworker_retries_total{reason="interrupted"} 0`)
}

func TestShutdownRollsBackAfterTheGracePeriod(t *testing.T) {
	t.Parallel()
	deltatest.Each(t, func(t *testing.T, db deltatest.Database) {
		r := newRig(t, db).withBroker()
		r.options.Grace = time.Millisecond
		r.request("r", "a", "b")
		for range len(r.options.RetryDelays) + 1 {
			reached, _ := r.hold("b")
			s := r.serve()
			rabbittest.Next(t, reached)
			s.stop()
			equal(t, db.Value(t, "SELECT COUNT(*) FROM dbo.b"), "0")
		}
		r.serve()
		r.expect("a #1 has 2", "b #1 has 2", "succeeded a:loaded b:loaded")
		r.expectRunLog("a Succeeded", "b Succeeded")
		equal(t, strings.Contains(r.log.String(), "request was interrupted"), false)
	})
}

// To the broker, a worker that loses its connection and stops has crashed.
func TestTableThatKeepsCrashingWorkersFailsAlone(t *testing.T) {
	r := onBroker(t, deltatest.SQLite)
	// With room for one request, a copy comes only after its original's ack, so no cut can leave both.
	r.options.Concurrency, r.options.Grace = 1, time.Millisecond
	proxy := r.proxy(&r.amqp.URL)
	r.request("r", "a", "b", "c")
	for range 5 {
		reached, _ := r.hold("b")
		s := r.serve()
		rabbittest.Next(t, reached)
		proxy.SetDown(true)
		s.stop()
		proxy.SetDown(false)
	}
	r.serve()
	r.expect("a #1 has 2", "b internal", "c #1 has 2", "failed a:alreadyApplied b:failed c:loaded")
	contains(t, r.dead()[0].Reason, "table b: ", "interrupted 5 times")
}

func TestLateFileKeepsItsTimeThroughRetries(t *testing.T) {
	r := onBroker(t, deltatest.Postgres)
	r.tables = "tables: {a: {target: dbo.a, copy: {path: lake}}}"
	r.write("lake/monday.csv", "id,name\n1,Monday\n")
	r.write("lake/tuesday.csv", "id,name\n1,Tuesday\n")
	direct := r.worker()
	proxy := r.proxy(&r.dbURL)
	r.retryForLong()
	r.serve()
	r.awaitLog("taking requests", 1)
	proxy.SetDown(true)
	r.send(amqp.Publishing{Body: []byte(`{"tables": [{"name": "a", "file": "monday.csv"}]}`)})
	r.awaitLog("table will be retried", 1)

	completion, err := direct.Run(t.Context(), events.Request{Tables: []events.Table{{Name: "a", File: "tuesday.csv"}}}, nil)
	must(t, err)
	equal(t, completion.Status, events.StatusSucceeded)
	proxy.SetDown(false)
	r.expect("succeeded a:superseded")
	equal(t, r.db.Value(t, "SELECT name FROM dbo.a"), "Tuesday")
}

func TestLateFileKeepsItsTimeThroughACrash(t *testing.T) {
	r := onBroker(t, deltatest.SQLite)
	r.tables = "tables: {a: {target: dbo.a, copy: {path: lake}}}"
	r.write("lake/monday.csv", "id,name\n1,Monday\n")
	r.write("lake/tuesday.csv", "id,name\n1,Tuesday\n")
	r.options.Concurrency, r.options.Grace = 1, time.Millisecond
	proxy := r.proxy(&r.amqp.URL)
	reached, _ := r.hold("a")
	s := r.serve()
	r.send(amqp.Publishing{Body: []byte(`{"tables": [{"name": "a", "file": "monday.csv"}]}`)})
	rabbittest.Next(t, reached)
	proxy.SetDown(true)
	s.stop()

	_, err := r.worker().Run(t.Context(), events.Request{Tables: []events.Table{{Name: "a", File: "tuesday.csv"}}}, nil)
	must(t, err)
	proxy.SetDown(false)
	r.serve()
	r.awaitLog("outcome=superseded", 1)
	equal(t, r.db.Value(t, "SELECT name FROM dbo.a"), "Tuesday")
}
