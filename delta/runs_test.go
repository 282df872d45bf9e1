package delta_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/deltaworker/deltaworker/delta"
	"github.com/deltaworker/deltaworker/delta/deltatest"
)

func TestReadingRunsAndRejects(t *testing.T) {
	deltatest.Each(t, func(t *testing.T, db deltatest.Database) {
		s := newSite(t, db).start("tables: {a: {source: stg.A, target: dbo.A}, b: {source: stg.B, target: dbo.B}}")
		s.pair("A")
		s.leavesAlone(func() {
			runs, err := s.database().Runs(t.Context(), delta.RunFilter{})
			rejects, err2 := s.database().Rejects(t.Context(), delta.RejectFilter{})
			if s.succeeds(errors.Join(err, err2)); len(runs)+len(rejects) > 0 {
				t.Errorf("found %v and %v before any load", runs, rejects)
			}
		})

		s.Insert(t, "stg.A", deltatest.Row{"1", "10"}, deltatest.Row{deltatest.Null, "20"})
		first := s.load("a")
		s.database().Fail(t.Context(), delta.Run{ID: "night", Pipeline: "test"}, delta.Job{Definition: s.definition("b")}, errors.New("out of luck"))
		s.load("a")

		for filter, want := range map[delta.RunFilter]string{
			{}:                     "3 2 1",
			{Limit: 2}:             "3 2",
			{Table: "A"}:           "3 1",
			{Table: "a", Limit: 1}: "3",
			{Status: "failed"}:     "2",
			{Status: "Retrying"}:   "",
			{RunID: "night"}:       "2",
			{Table: "' OR 1=1 --"}: "",
		} {
			runs, err := s.database().Runs(t.Context(), filter)
			var got []string
			for _, run := range runs {
				got = append(got, fmt.Sprint(run.RunLogID))
			}
			if err != nil || strings.Join(got, " ") != want {
				t.Errorf("%+v gave %v, %v; want %s", filter, got, err, want)
			}
		}
		runs, err := s.database().Runs(t.Context(), delta.RunFilter{})
		s.succeeds(err)
		if ok, bad := runs[2], runs[1]; *ok.RowsCopied != 2 || *ok.Inserted != 1 || *ok.Rejected != 1 || *ok.BatchNo != 1 ||
			time.Since(ok.LoggedAt).Abs() > time.Hour || bad.BatchNo != nil || !strings.Contains(bad.Message, "out of luck") {
			t.Errorf("runs = %+v", runs)
		}
		_, err = s.database().Runs(t.Context(), delta.RunFilter{Status: "faild"})
		s.fails(err, `did you mean "Failed"?`)

		for filter, want := range map[delta.RejectFilter]int{
			{}: 2, {Limit: 1}: 1, {Table: "A"}: 2, {Table: "b"}: 0, {RunID: runs[2].RunID}: 1, {RunLogID: first.RunLogID}: 1,
		} {
			if rejects, err := s.database().Rejects(t.Context(), filter); err != nil || len(rejects) != want {
				t.Errorf("%+v gave %d rejects, %v; want %d", filter, len(rejects), err, want)
			}
		}
		rejects, err := s.database().Rejects(t.Context(), delta.RejectFilter{})
		s.succeeds(err)
		if got := rejects[0]; got.RunID != runs[0].RunID || !strings.EqualFold(got.Column, "Id") || !strings.Contains(string(got.Row), "20") {
			t.Errorf("newest reject = %+v", got)
		}
	})
}

func TestReadingARunLogThatTheWorkerHasNotAdopted(t *testing.T) {
	s := newSite(t, deltatest.New(t, deltatest.SQLite)).start("")
	s.Create(t, "etl.RunLog", "RunId text", "Pipeline text", "TableName text", "Status text",
		"RowsCopied int", "Inserted int", "Updated int", "Message text", "LoggedAt datetime2")
	s.Insert(t, "etl.RunLog",
		deltatest.Row{"1", "erp", "a", "Started", "1", "1", "0", deltatest.Null, "2026-03-01 02:00:00"},
		deltatest.Row{"2", "erp", "a", "Started", "1", "1", "0", deltatest.Null, "2026-03-02 02:00:00"})
	s.leavesAlone(func() {
		runs, err := s.database().Runs(t.Context(), delta.RunFilter{Status: "started"})
		if err != nil || len(runs) != 2 || runs[0].RunID != "2" || runs[0].Deleted != nil {
			t.Errorf("runs = %+v, %v", runs, err)
		}
	})
}

// batch reads a batch as its number and its rows in JSON.
func (s *site) batch(table string, batchNo int64) (string, error) {
	s.t.Helper()
	set, err := s.database().Changes(s.t.Context(), s.definition(table), batchNo)
	if err != nil {
		return "", err
	}
	text := fmt.Sprint(set.BatchNo, " ", strings.ToLower(strings.Join(set.Columns, ",")))
	for row, err := range set.Rows {
		if err != nil {
			return "", err
		}
		line, err := json.Marshal(row)
		s.succeeds(err)
		text += " " + string(line)
	}
	return text, nil
}

func TestReadingChanges(t *testing.T) {
	deltatest.Each(t, func(t *testing.T, db deltatest.Database) {
		s := newSite(t, db).start("tables: {a: {source: stg.A, target: dbo.A}, b: {source: stg.A, target: dbo.B, history: false}}")
		for _, table := range []string{"dbo.A", "dbo.B", "stg.A"} {
			s.Create(t, table, "Id int NOT NULL PRIMARY KEY", "Name nvarchar(20)", "Day date")
		}
		_, err := s.batch("a", 0)
		s.fails(err, "its first load makes it")

		s.Insert(t, "stg.A", deltatest.Row{"1", "Åse", "2026-03-01"}, deltatest.Row{"2", "Bo", deltatest.Null})
		s.load("a")
		s.load("b")
		replaced, err := s.database().Changes(t.Context(), s.definition("b"), 1)
		s.succeeds(err)
		s.Replace(t, "stg.A", deltatest.Row{"2", "", deltatest.Null}, deltatest.Row{"3", "Cy", deltatest.Null})
		s.load("b")
		s.load("a")
		s.load("a")

		const second = `2 __rowstate,id,name,day [4,1,"Åse","2026-03-01"] [2,2,"",null] [1,3,"Cy",null]`
		s.Exec(t, "DELETE FROM etl.dbo_A_Delta WHERE __batchNo = 1")
		for _, c := range []struct {
			table   string
			batchNo int64
			want    string
		}{
			{"a", 0, second}, {"a", 2, second}, {"b", 0, second},
			{"a", 3, "3 __rowstate,id,name,day"},
			{"a", 4, "table a has no batch 4; its latest is 3"},
			{"a", 1, "batch 1 of table a is no longer in"},
			{"b", 1, "table b keeps no history"},
		} {
			if got, err := s.batch(c.table, c.batchNo); got != c.want && (err == nil || !strings.HasPrefix(err.Error(), c.want)) {
				t.Errorf("%s batch %d: got %s, %v; want %s", c.table, c.batchNo, got, err, c.want)
			}
		}

		for _, err = range replaced.Rows {
			continue
		}
		s.fails(err, "while it was being read")

		set, err := s.database().Changes(t.Context(), s.definition("a"), 2)
		s.succeeds(err)
		for _, err = range set.Rows {
			break // a reader may stop early
		}
		s.succeeds(errors.Join(err, s.database().Ping(t.Context())))
	})
}
