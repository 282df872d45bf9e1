package conformance

import (
	"testing"

	"github.com/deltaworker/deltaworker/delta"
	"github.com/deltaworker/deltaworker/delta/deltatest"
	"github.com/deltaworker/deltaworker/events"
)

// ledger tests the worker's own tables. Each test migrates a schema of its own.
func (s *suite) ledger(t *testing.T) {
	s.test(t, "workers-that-start-together-migrate-once", func(f *fixture) {
		f.people(nil, numbered(1, 1, "a"))
		workers := make([]*delta.Database, 4)
		for i := range workers {
			workers[i] = f.newWorker(f.T, delta.Options{Schema: "race"})
		}
		f.together(len(workers), func(i int) error { return workers[i].Migrate(f.Context()) })
		f.worker = workers[0]
		f.load(f.job(""))
		f.count("[race].RunLog", 1)
		f.count("[race].dbo_T_Delta", 1)
	})
	s.test(t, "a-nine-column-run-log-is-extended", runLogIsExtended)
	s.test(t, "a-run-log-with-an-identity-of-its-own-is-extended", func(f *fixture) {
		f.only(deltatest.SQLServer)
		f.people(nil, numbered(1, 2, "a"))
		f.db.Create(f, "stg.RunLog", "Id int IDENTITY(50, 1)", "RunId nvarchar(64)")
		f.worker = f.newWorker(f.T, delta.Options{Schema: "stg"})
		equal(f, "runLogId", f.load(f.job("")).RunLogID, 50)
		f.has("SELECT Id, RunLogId FROM stg.RunLog", row{"50", "50"})
	})
	s.test(t, "users-jobs-log-through-the-procedure", func(f *fixture) {
		f.only(deltatest.SQLServer)
		f.db.Exec(f, "EXEC etl.LogRun @RunId = 'r', @Pipeline = 'p', @TableName = 'a', @Status = 'Failed'",
			"EXEC etl.LogRun 'r', 'p', 'b', 'Succeeded', 3, 2, 1, N'日本'")
		f.has("SELECT RunId, Pipeline, TableName, Status, RowsCopied, Inserted, Updated, Message FROM etl.RunLog WHERE LoggedAt IS NOT NULL",
			row{"r", "p", "a", "Failed", null, null, null, null}, row{"r", "p", "b", "Succeeded", "3", "2", "1", "日本"})
	})
	s.test(t, "a-long-message-is-logged", func(f *fixture) {
		long := make([]rune, 5000)
		for i := range long {
			long[i] = []rune("😀\x00'")[i%3]
		}
		cause := &events.Error{Code: events.CodeBadFile, Step: events.StepCopy, Message: string(long)}
		equal(f, "stored", f.worker.Fail(f.Context(), newRun(), f.job(""), cause).Stored, true)
		f.count("etl.RunLog WHERE Message LIKE 'copy%'", 1)
	})
}

func runLogIsExtended(f *fixture) {
	f.people(nil, numbered(1, 2, "a"))
	f.db.Create(f, "stg.RunLog", "RunId nvarchar(64) NOT NULL", "Pipeline nvarchar(128) NOT NULL", "TableName sysname",
		"Status nvarchar(20) NOT NULL", "RowsCopied int", "Inserted int", "Updated int", "Message nvarchar(4000)",
		"LoggedAt datetime2 NOT NULL DEFAULT CURRENT_TIMESTAMP")
	const theirs = "stg.RunLog (RunId, Pipeline, TableName, Status, RowsCopied)"
	f.db.Insert(f, theirs, row{"old-1", "adf", "Customer", "Succeeded", "5"}, row{"old-2", "adf", "Customer", "Failed", null})

	f.worker = f.newWorker(f.T, delta.Options{Schema: "stg"})
	batch := f.load(f.job(""))
	f.db.Insert(f, theirs, row{"old-3", "adf", "Customer", "Succeeded", "6"})

	f.has("SELECT RunId, RowsCopied, BatchNo FROM stg.RunLog WHERE LoggedAt IS NOT NULL",
		row{"old-1", "5", null}, row{"old-2", null, null}, row{"old-3", "6", null}, row{batch.RunID, "2", "1"})
	f.has("SELECT COUNT(DISTINCT RunLogId) FROM stg.RunLog", row{"4"})
	f.has("SELECT RunId FROM stg.RunLog WHERE RunLogId = "+text(batch.RunLogID), row{batch.RunID})
}
