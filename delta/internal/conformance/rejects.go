package conformance

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/deltaworker/deltaworker/delta"
	"github.com/deltaworker/deltaworker/events"
)

// rejects tests what is kept of a rejected row. Which rows are rejected is in the cases.
func (s *suite) rejects(t *testing.T) {
	s.test(t, "each-is-kept-with-its-reason", rejectsHaveReasons)
	s.test(t, "they-are-kept-when-the-load-fails", func(f *fixture) {
		f.people(nil, []row{{"1", "Ada"}, {"2", null}, {null, "Cy"}})
		run, job := newRun(), f.job("maxRejects: 1")
		outcome := f.worker.Fail(f.Context(), run, job, f.refused(events.CodeTooManyRejects, job))
		f.count("etl.Reject WHERE RunLogId = "+text(outcome.Result.RunLogID), 2)
		f.count("dbo.T", 0)
	})
	s.test(t, "they-are-kept-when-the-apply-fails", func(f *fixture) {
		f.db.Create(f, "dbo.T", "Id int NOT NULL PRIMARY KEY CHECK (Id > 0)")
		f.db.Create(f, "stg.T", "Id int")
		f.db.Insert(f, "stg.T", row{"0"}, row{null})
		f.worker.Fail(f.Context(), newRun(), f.job(""), f.refused(events.CodeConstraint, f.job("")))
		f.count("etl.Reject", 1)
	})
	s.test(t, "ten-thousand-are-kept-and-all-are-counted", func(f *fixture) {
		f.people(nil, numbered(1, 101, "a"))
		f.db.Exec(f, `INSERT INTO stg.T SELECT CASE WHEN a.Id > 50 THEN 1000 * a.Id + b.Id END, NULL FROM stg.T a, stg.T b`)
		equal(f, "rejected", f.load(f.job("")).Counts.Rejected, 101*101)
		f.count("etl.Reject", 10_000)
	})
	s.test(t, "five-conflicting-keys-are-named", func(f *fixture) {
		f.people(nil, slices.Concat(numbered(7771, 7779, "a"), numbered(7771, 7779, "b")))
		message := delta.Explain(f.refused(events.CodeDuplicateKey, f.job(""))).Message
		equal(f, "keys named in "+message, strings.Count(message, "777"), 5)
	})
}

func rejectsHaveReasons(f *fixture) {
	f.db.Create(f, "dbo.T", "Voucher int NOT NULL", "Amount int NOT NULL", "Note nvarchar(20)")
	f.db.Create(f, "stg.T", "Voucher nvarchar(9)", "Amount nvarchar(9)", "Note nvarchar(20)")
	f.db.Insert(f, "stg.T", row{"1", "1", "good"}, row{null, "1", "no key"}, row{"x'\"", "1", "bad key"},
		row{"2", null, "no value"}, row{"3", "日本", "bad value"}, row{"3", "1", "sibling"})
	batch := f.load(f.job("keys: [Voucher]"))
	kept, err := f.worker.Rejects(f.Context(), delta.RejectFilter{RunLogID: batch.RunLogID})
	f.must(err)

	got := map[string]string{}
	for _, reject := range kept {
		var values struct{ Note string }
		f.must(json.Unmarshal(reject.Row, &values))
		got[values.Note] = strings.ToLower(reject.Column) + "=" + reject.Value
		f.mentions("the reason for "+values.Note, reject.Reason, map[string]string{
			"no key": "NULL", "no value": "NULL", "bad key": "int", "bad value": "int", "sibling": "key",
		}[values.Note])
	}
	equal(f, "the column and value of each reject", got, map[string]string{
		"no key": "voucher=", "bad key": "voucher=x'\"", "no value": "amount=", "bad value": "amount=日本", "sibling": "=",
	})
}
