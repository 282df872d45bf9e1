package delta_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/deltaworker/deltaworker/delta"
	"github.com/deltaworker/deltaworker/delta/deltatest"
)

// finds checks all of Check's findings, each given as "level subject" or "level subject: part of the message".
func (s *site) finds(want ...string) {
	s.t.Helper()
	s.found(delta.Check(s.t.Context(), s.config), want...)
}

func (s *site) found(findings []delta.Finding, want ...string) {
	s.t.Helper()
	var got []string
	matches := len(findings) == len(want)
	for i, f := range findings {
		head := string(f.Level) + " " + strings.TrimPrefix(f.Subject, strings.TrimSuffix(s.config.Tables, "tables.yaml"))
		got = append(got, head+": "+f.Message)
		if matches {
			wantHead, part, _ := strings.Cut(want[i], ": ")
			matches = head == wantHead && strings.Contains(strings.ToLower(f.Message), strings.ToLower(part))
		}
	}
	if !matches {
		s.t.Errorf("found:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestCheckTellsEveryProblemAtOnce(t *testing.T) {
	deltatest.Each(t, func(t *testing.T, db deltatest.Database) {
		s := newSite(t, db)
		s.pair("Head")
		s.pair("Line", "FOREIGN KEY (Val) REFERENCES dbo.Head (Id) ON DELETE CASCADE")
		s.Create(t, "dbo.Heap", "Id int", "Val int", "Region int NOT NULL")
		s.config.Tables = s.save("tables.yaml", `
tables:
  slip: {source: a, target: b, delets: false, timeout: soon}
  head: {source: stg.Head, target: dbo.Head}
  upsert: {source: stg.Head, target: dbo.Head, deletes: false, delta: etl.Upsert}
  heap: {source: stg.Head, target: dbo.Heap}
  column: {source: stg.Line, target: dbo.Line, keys: [Idd]}
  gone: {source: stg.Gone, target: dbo.Line, delta: etl.Gone}
  later: {target: dbo.Line, delta: etl.Later, copy: {path: not-yet.csv}}
  retired: {source: a, target: c, enabled: false}`)
		s.leavesAlone(func() {
			s.finds(
				`error tables.yaml: tables.yaml:3: table slip: unknown field "delets"`,
				"error tables.yaml: timeout: must be",
				"ok connection default: will be created",
				"ok table head: stg.Head to dbo.Head, 2 columns, by Id",
				"warning table head: cascades to dbo.Line",
				"ok table upsert",
				"ok table heap", "warning table heap: no keys", "warning table heap: requires a value for Region",
				`error table column: did you mean "Id"?`,
				"error table gone: there is no table stg.Gone",
				"ok table later", "warning table later: not-yet.csv",
				"ok table retired: disabled")
		})
		s.start("tables: {head: {source: stg.Head, target: dbo.Head, deletes: false}, other: {source: a, target: b}}")
		s.found(delta.Check(t.Context(), s.config, "head", "haed"),
			"ok tables.yaml", "ok connection default", "ok table head", `error table haed: did you mean "head"?`)
	})
}

func TestCheckGoesOnPastConnections(t *testing.T) {
	s := newSite(t, deltatest.New(t, deltatest.SQLite))
	s.pair("A")
	s.Exec(t, "VACUUM INTO '"+strings.TrimPrefix(strings.Replace(s.URL, "scratch.db", "client_a.db", 1), "sqlite:")+"'")
	s.Exec(t, "DROP TABLE stg.A")
	s.start(fmt.Sprintf(`
connections:
  broken: {url: "sqlite:"}
  tenants: {url: %[1]q, databases: client_*}
  nobody: {url: %[1]q, databases: cleint_*}
tables:
  a: {source: stg.A, target: dbo.A, connection: tenants}
  b: {source: stg.A, target: dbo.A, connection: broken}`, s.URL))
	s.finds("ok tables.yaml: 2 tables", "ok connection default", "error connection broken: needs a file",
		"ok connection tenants: scratch", "ok connection tenants: client_a",
		"ok connection nobody", "warning connection nobody: no database that matches",
		"ok table a in client_a", "warning table a in scratch: there is no table stg.A",
		"warning table b: not checked")
}
