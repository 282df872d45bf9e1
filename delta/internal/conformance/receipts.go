package conformance

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/deltaworker/deltaworker/delta"
	"github.com/deltaworker/deltaworker/delta/stage"
	"github.com/deltaworker/deltaworker/events"
)

// receipts tests that a request is applied once, and what becomes of a late one.
func (s *suite) receipts(t *testing.T) {
	s.test(t, "a-repeated-run-returns-its-stored-event", repeatedRunChangesNothing)
	s.test(t, "runs-that-differ-at-all-are-loaded", func(f *fixture) {
		f.people(nil, nil)
		for _, id := range [][2]string{{"erp", "run"}, {"erp", "RUN"}, {"erp", "run "}, {"ERP", "run"}, {"erpr", "un"}, {"erp", "日"}, {"erp", "本"}} {
			f.loadAll(delta.Run{Pipeline: id[0], ID: id[1], Time: time.Now()}, f.job(""))
		}
		f.loadAll(delta.Run{Pipeline: strings.Repeat("é", 128), ID: strings.Repeat("é", 64), Time: time.Now()}, f.job(""))
	})
	s.test(t, "a-failed-run-may-be-asked-for-again", failedRunMayRepeat)
	s.test(t, "a-users-own-log-row-is-no-receipt", func(f *fixture) {
		f.people(nil, nil)
		run := newRun()
		f.db.Insert(f, "etl.RunLog (RunId, Pipeline, TableName, Status)", row{run.ID, run.Pipeline, "t", "Succeeded"})
		f.loadAll(run, f.job(""))
	})
	s.test(t, "a-late-snapshot-is-superseded", lateSnapshotIsSuperseded)
	s.test(t, "any-other-late-file-is-loaded", lateChangesAreLoaded)
	s.test(t, "a-request-from-the-future-spoils-nothing", futureRequestSpoilsNothing)
	s.test(t, "files-are-told-apart", filesAreToldApart)
}

func repeatedRunChangesNothing(f *fixture) {
	f.people(nil, numbered(1, 1, "a"))
	run, job := newRun(), f.job("")
	first, err := f.worker.Load(f.Context(), run, job)
	f.must(err)
	f.drain("t")
	f.db.Exec(f, "DROP TABLE stg.T", "DELETE FROM etl.RunLog")
	f.must(f.worker.Prune(f.Context()))
	before := f.snapshot(true)

	want := first[0]
	want.Result.Outcome = events.OutcomeAlreadyApplied
	again, err := f.newWorker(f.T, delta.Options{}).Load(f.Context(), run, job)
	f.must(err)
	equal(f, "the second outcome", again[0], want)
	equal(f, "a failure after a commit whose reply was lost", f.worker.Fail(f.Context(), run, job, errors.New("connection reset")), want)
	equal(f, "the database", f.snapshot(true), before)
}

func failedRunMayRepeat(f *fixture) {
	f.people(numbered(1, 1, "a"), nil)
	run, job := newRun(), f.job("")
	err := f.refused(events.CodeDeleteGuard, job)
	f.must(f.worker.Retrying(f.Context(), run, job, err))
	f.worker.Fail(f.Context(), run, job, err)
	f.db.Insert(f, "stg.T", row{"1", "b"})
	equal(f, "__batchNo", f.loadAll(run, job)[0].BatchNo, 1)
	equal(f, "the log", f.db.Rows(f, "SELECT Status FROM etl.RunLog ORDER BY RunLogId"), []row{{"Retrying"}, {"Failed"}, {"Succeeded"}})
	equal(f, "number of events", len(f.drain("t")), 2)
}

// lake gives the fixture a worker that reads files, and returns a way to
// deliver the file of a day in March, in a request of that day.
func (f *fixture) lake(fields string) func(day int, name string) delta.Outcome {
	folder := f.TempDir()
	f.worker = f.newWorker(f.T, delta.Options{Files: stage.New(stage.Options{})})
	f.people(nil, nil)
	job := f.job(fields + "copy: {path: " + strconv.Quote(folder) + "}")
	return func(day int, name string) delta.Outcome {
		job.File = strconv.Itoa(day) + ".csv"
		f.must(os.WriteFile(filepath.Join(folder, job.File), []byte("Id,Name\n1,"+name+"\n"), 0o600))
		run := delta.Run{ID: "march", Pipeline: "suite", Time: time.Date(2026, time.March, day, 0, 0, 0, 0, time.UTC)}
		outcomes, err := f.worker.Load(f.Context(), run, job)
		f.must(err)
		return outcomes[0]
	}
}

func lateSnapshotIsSuperseded(f *fixture) {
	deliver := f.lake("")
	f.batchOf(deliver(3, "third"))
	for day := 1; day <= 2; day++ {
		late := deliver(day, "late")
		equal(f, "the outcome", late.Result.Outcome, events.OutcomeSuperseded)
		equal(f, "the event", late.Event, nil)
	}
	f.has("SELECT Name FROM dbo.T", row{"third"})
	f.has("SELECT Status FROM etl.RunLog", row{"Succeeded"}, row{"Superseded"}, row{"Superseded"})
	equal(f, "the same file again", deliver(3, "third").Result.Outcome, events.OutcomeAlreadyApplied)
	equal(f, "the next __batchNo", f.batchOf(deliver(4, "fourth")).BatchNo, 2)
}

func futureRequestSpoilsNothing(f *fixture) {
	deliver := f.lake("")
	today := int(time.Since(time.Date(2026, time.March, 0, 0, 0, 0, 0, time.UTC)).Hours() / 24)
	f.batchOf(deliver(today+400, "from a wrong clock"))
	equal(f, "an old file", deliver(today-9, "old").Result.Outcome, events.OutcomeSuperseded)

	job := f.job("copy: {path: " + strconv.Quote(f.file("Id,Name\n1,new\n")) + "}")
	job.File = "rows.csv"
	equal(f, "a file that is asked for now", f.load(job).Counts.Updated, 1)
}

func filesAreToldApart(f *fixture) {
	f.lake("")
	run := newRun()
	outcome := func(folder, file string) events.Outcome {
		job := f.job("copy: {path: " + strconv.Quote(folder) + "}")
		job.Definition.Origin.Inline, job.File = true, file
		outcomes, err := f.worker.Load(f.Context(), run, job)
		f.must(err)
		return outcomes[0].Result.Outcome
	}
	first, second := f.file("Id,Name\n1,a\n"), f.file("Id,Name\n1,b\n")
	equal(f, "the first", outcome(first, "rows.csv"), events.OutcomeLoaded)
	equal(f, "the first, spelled otherwise", outcome(first, "./rows.csv"), events.OutcomeAlreadyApplied)
	equal(f, "the second", outcome(second, "rows.csv"), events.OutcomeLoaded)
}

// file returns a new folder that has a rows.csv.
func (f *fixture) file(content string) string {
	folder := f.TempDir()
	f.must(os.WriteFile(filepath.Join(folder, "rows.csv"), []byte(content), 0o600))
	return folder
}

func lateChangesAreLoaded(f *fixture) {
	deliver := f.lake("deletes: false, ")
	equal(f, "warnings in good time", f.batchOf(deliver(3, "third")).Warnings, nil)
	// The second day is late too: a late file does not turn the clock back.
	for day := 1; day <= 2; day++ {
		equal(f, "number of warnings", len(f.batchOf(deliver(day, "late")).Warnings), 1)
	}
	f.has("SELECT Name FROM dbo.T", row{"late"})

	f.db.Exec(f, "DROP TABLE dbo.T", "DROP TABLE stg.T")
	deliver = f.lake("deletes: false, newestBy: Name, onlyNewer: true, ")
	f.batchOf(deliver(9, "b"))
	equal(f, "warnings when onlyNewer protects the target", f.batchOf(deliver(8, "a")).Warnings, nil)
}
