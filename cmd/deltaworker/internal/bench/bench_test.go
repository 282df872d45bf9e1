package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deltaworker/deltaworker/delta/deltatest"
)

var (
	rowCount = flag.Int("rows", 1_000_000, "rows in the table; a multiple of 4,000")
	repeats  = flag.Int("repeats", 3, "runs of each load, whose median counts")
	patience = flag.Duration("patience", 6*time.Second, "a load that has taken this long in all is not repeated, unless a target rests on it")
	folder   = flag.String("out", "../../../../bench-results", "the folder for results.md and performance.svg")
)

// The workloads that are not in the list of that name.
const (
	csvFile    = "csv"
	smallTable = "small-table"
	ledger     = "ledger"
	tenfold    = "tenfold"
	// tenth ends the name of a workload at a tenth of the size.
	tenth = "-tenth"
)

// sample is one timed run.
type sample struct {
	took time.Duration
	// logged is the duration in the RunLog, which leaves out the start of the process.
	logged time.Duration
	// written is the number of rows written in the target.
	written int64
	// memory is the worker's peak in MiB.
	memory float64
}

type contestant struct {
	name string
	run  func() sample
}

// run is one run of the benchmark.
type run struct {
	program       binary
	rows, repeats int
	*report
}

// BenchmarkLoad has a sub-benchmark for each engine and workload. It times by
// its own clock, so give it -benchtime 1x.
func BenchmarkLoad(b *testing.B) {
	if b.N > 1 || *rowCount < 1 || *rowCount%(10*longestPeriod) != 0 || *repeats < 1 {
		b.Fatal("give -benchtime 1x, a multiple of 4,000 for -rows, and at least 1 for -repeats")
	}
	r := &run{program: build(b), rows: *rowCount, repeats: *repeats, report: newReport(*rowCount)}
	for _, engine := range []string{deltatest.Postgres, deltatest.SQLite, deltatest.SQLServer} {
		b.Run(engine, func(b *testing.B) {
			for _, name := range workloadNames() {
				b.Run(name, func(b *testing.B) {
					r.measure(b, engine, name)
					b.ReportMetric(0, "ns/op")
					for who, samples := range r.samples[place{engine, name}] {
						b.ReportMetric(median(samples, took).Seconds(), strings.ReplaceAll(who, " ", "-")+"-s")
					}
					// Saved as it goes, so that an interrupted run leaves what it had.
					r.save(b, *folder)
				})
			}
		})
	}
	fmt.Println(r.markdown())
}

func workloadNames() []string {
	var names []string
	for _, w := range workloads {
		names = append(names, w.name)
		if w.scaled {
			names = append(names, w.name+tenth)
		}
	}
	return append(names, csvFile, smallTable, ledger, tenfold)
}

// measure makes one workload's tables, and races the worker and its baselines on them.
func (r *run) measure(tb testing.TB, engine, name string) {
	tb.Helper()
	base, isTenth := strings.CutSuffix(name, tenth)
	w, rows, rounds := workloadNamed("changed-0"), r.rows, r.repeats
	switch name {
	case csvFile:
		w.exact = engine == deltatest.Postgres
	case smallTable, ledger:
		rows, rounds = smallRows, 17*r.repeats
	case tenfold:
		w, rows, rounds = workloadNamed("changed-1"), 10*r.rows, 1
		w.baselines = nil
	default:
		if w = workloadNamed(base); isTenth {
			rows, w.baselines = r.rows/10, nil
		}
	}

	t := newTables(tb, engine, w, rows)
	t.migrate(r.program)
	r.servers[engine] = t.server()
	var contestants []contestant
	switch name {
	case csvFile:
		contestants = t.csvContestants(r.program)
	case smallTable:
		contestants = t.latencyContestants(r.program)
	case ledger:
		contestants = t.ledgerContestants()
	default:
		contestants = t.loadContestants(r.program)
		if t.babelfish && name == "changed-1" {
			contestants = append(contestants, t.warmContestants()...)
		}
	}
	r.samples[place{engine, name}] = t.race(contestants, rounds)
}

func (t *tables) loadContestants(program binary) []contestant {
	return slices.DeleteFunc([]contestant{
		{floor, t.runFloor},
		{worker, func() sample { return t.runWorker(program, t.settings()) }},
		{byHand, func() sample { return t.runByHand(true) }},
		{rewriteAll, func() sample { return t.runByHand(false) }},
	}, func(c contestant) bool { return c.name != worker && !slices.Contains(t.baselines, c.name) })
}

// race lets the contestants take turns, so that a slow spell of the machine hits them all.
func (t *tables) race(contestants []contestant, rounds int) map[string][]sample {
	samples, spent := map[string][]sample{}, map[string]time.Duration{}
	var written int64
	for range rounds {
		for _, c := range contestants {
			// Only PostgreSQL has a target against rewriting all, which is slow to undo.
			exact := t.exact && (c.name != rewriteAll || t.db.Engine == deltatest.Postgres)
			if spent[c.name] > *patience && !exact {
				continue
			}
			t.restore(written)
			s := c.run()
			samples[c.name], spent[c.name], written = append(samples[c.name], s), spent[c.name]+s.took, s.written
		}
	}
	return samples
}

func (t *tables) server() server {
	if t.babelfish {
		return server{"Babelfish (TDS)", "Babelfish " + t.db.Value(t, "SELECT CAST(SERVERPROPERTY('BabelfishVersion') AS varchar(30))") +
			", whose timings are those of PostgreSQL's executor, not SQL Server's"}
	}
	name := t.on("SQL Server", "PostgreSQL", "SQLite")
	version := t.db.Value(t, t.on("SELECT CAST(SERVERPROPERTY('ProductVersion') AS varchar(30))", "SHOW server_version", "SELECT sqlite_version()"))
	return server{name, name + " " + strings.Fields(version)[0]}
}

// TestEveryWorkloadRuns keeps the harness in working order, at a size too small to time.
func TestEveryWorkloadRuns(t *testing.T) {
	r := &run{program: build(t), rows: longestPeriod, repeats: 1, report: newReport(longestPeriod)}
	for _, name := range workloadNames() {
		if !strings.HasSuffix(name, tenth) {
			t.Run(name, func(t *testing.T) { r.measure(t, deltatest.SQLite, name) })
		}
	}
	out := t.TempDir()
	r.save(t, out)
	for file, want := range map[string]string{"results.md": "| keyless ", "performance.svg": ">changed-1<"} {
		if content, err := os.ReadFile(filepath.Join(out, file)); err != nil || !strings.Contains(string(content), want) { //nolint:gosec // Our own path.
			t.Errorf("%s lacks %q: %v\n%s", file, want, err, content)
		}
	}
}
