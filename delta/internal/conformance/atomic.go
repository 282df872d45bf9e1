package conformance

import (
	"testing"

	"github.com/deltaworker/deltaworker/delta"
	"github.com/deltaworker/deltaworker/delta/deltatest"
	"github.com/deltaworker/deltaworker/events"
)

// atomic tests several tables in one transaction, and foreign keys.
func (s *suite) atomic(t *testing.T) {
	for name, order := range map[string][]int{"parents-first": {0, 1, 2}, "children-first": {2, 1, 0}, "mixed": {1, 2, 0}} {
		s.test(t, "foreign-keys-hold-with-"+name, func(f *fixture) {
			jobs := f.family()
			// Customer 1 goes. One of its orders goes too, with its line, and the other moves to a new customer.
			f.db.Replace(f, "stg.Customer", row{"2"})
			f.db.Replace(f, "stg.Orders", row{"11", "2"}, row{"12", "2"})
			f.db.Replace(f, "stg.Line", row{"102", "12"})
			batches := f.loadAll(newRun(), jobs[order[0]], jobs[order[1]], jobs[order[2]])
			for i, batch := range batches {
				equal(f, "the outcome's table", batch.Table, jobs[order[i]].Definition.Name)
			}
			for _, table := range []string{"Customer", "Orders", "Line"} {
				f.has("SELECT * FROM dbo."+table, f.db.Rows(f, "SELECT * FROM stg."+table)...)
			}
		})
	}
	s.test(t, "one-failure-undoes-all", oneFailureUndoesAll)
	s.test(t, "a-repeat-finds-every-table-applied", func(f *fixture) {
		jobs, run := f.family(), newRun()
		f.loadAll(run, jobs...)
		again, err := f.worker.Load(f.Context(), run, jobs...)
		f.must(err)
		equal(f, "the number of outcomes", len(again), len(jobs))
		for _, outcome := range again {
			equal(f, outcome.Result.Table, outcome.Result.Outcome, events.OutcomeAlreadyApplied)
		}
	})
	s.test(t, "a-parent-alone-cannot-leave-its-children", func(f *fixture) {
		jobs := f.family()
		f.db.Replace(f, "stg.Customer", row{"2"})
		_ = f.refused(events.CodeConstraint, jobs[0])
	})
	s.test(t, "two-identity-tables-in-one-transaction", func(f *fixture) {
		f.only(deltatest.SQLServer, deltatest.Postgres)
		f.db.Create(f, "dbo.T", "Id int IDENTITY PRIMARY KEY")
		f.db.Create(f, "dbo.U", "Id int IDENTITY PRIMARY KEY")
		f.db.Create(f, "stg.T", "Id int")
		f.db.Insert(f, "stg.T", row{"7"})
		f.loadAll(newRun(), f.job(""), f.job("name: u, target: dbo.U"))
		f.has("SELECT Id FROM dbo.T UNION ALL SELECT Id FROM dbo.U", row{"7"}, row{"7"})
	})
	s.test(t, "a-table-that-refers-to-itself", selfReference)
}

// family creates three generations of tables, each loaded already.
func (f *fixture) family() []delta.Job {
	f.db.Create(f, "dbo.Customer", "Id int NOT NULL PRIMARY KEY")
	f.db.Create(f, "dbo.Orders", "Id int NOT NULL PRIMARY KEY", "Parent int NOT NULL REFERENCES dbo.Customer (Id)")
	f.db.Create(f, "dbo.Line", "Id int NOT NULL PRIMARY KEY", "Parent int NOT NULL REFERENCES dbo.Orders (Id)")
	f.db.Create(f, "stg.Customer", "Id int")
	f.db.Create(f, "stg.Orders", "Id int", "Parent int")
	f.db.Create(f, "stg.Line", "Id int", "Parent int")
	for _, schema := range []string{"dbo", "stg"} {
		f.db.Insert(f, schema+".Customer", row{"1"})
		f.db.Insert(f, schema+".Orders", row{"10", "1"}, row{"11", "1"})
		f.db.Insert(f, schema+".Line", row{"100", "10"})
	}
	return []delta.Job{
		f.job("name: customer, source: stg.Customer, target: dbo.Customer"),
		f.job("name: orders, source: stg.Orders, target: dbo.Orders"),
		f.job("name: line, source: stg.Line, target: dbo.Line"),
	}
}

func oneFailureUndoesAll(f *fixture) {
	jobs := f.family()
	f.db.Insert(f, "stg.Customer", row{"2"})
	f.db.Insert(f, "stg.Line", row{"101", "99"})
	before := f.snapshot(true)
	err := f.refused(events.CodeConstraint, jobs...)
	equal(f, "the step", delta.Explain(err).Step, events.StepApply)
	equal(f, "the database", f.snapshot(true), before)

	run := newRun()
	for _, job := range jobs {
		f.worker.Fail(f.Context(), run, job, err)
	}
	f.has("SELECT TableName FROM etl.RunLog WHERE Status = 'Failed'", row{"customer"}, row{"orders"}, row{"line"})
}

func selfReference(f *fixture) {
	f.db.Create(f, "dbo.T", "Id int NOT NULL PRIMARY KEY", "Boss int REFERENCES dbo.T (Id)")
	f.db.Create(f, "stg.T", "Id int", "Boss int")
	for _, staff := range [][]row{
		{{"1", "2"}, {"2", "3"}, {"3", null}, {"4", "3"}},
		// Bosses go with one of their staff, and the other gets a boss who is new.
		{{"1", "5"}, {"5", "6"}, {"6", null}},
	} {
		f.db.Replace(f, "stg.T", staff...)
		f.load(f.job(""))
		f.has("SELECT * FROM dbo.T", staff...)
	}
}
