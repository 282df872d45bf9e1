package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/deltaworker/deltaworker/events"
	"github.com/deltaworker/deltaworker/publish"
	"github.com/deltaworker/deltaworker/publish/rabbit/rabbittest"
)

// binary is the path of a deltaworker program.
type binary string

func build(tb testing.TB) binary {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "deltaworker.exe")
	cmd := exec.CommandContext(tb.Context(), "go", "build", "-o", path, "../..") //nolint:gosec // Our own path.
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")                              // as it is released
	if output, err := cmd.CombinedOutput(); err != nil {
		tb.Fatalf("build the worker: %v\n%s", err, output)
	}
	return binary(path)
}

// command runs the worker on these tables' database, with these definitions and no setting of the caller's.
func (t *tables) command(program binary, definitions string, arguments ...string) *exec.Cmd {
	folder := t.TempDir()
	t.must(os.WriteFile(filepath.Join(folder, "tables.yaml"), []byte("tables:\n"+definitions), 0o600))
	cmd := exec.CommandContext(t.Context(), string(program), arguments...) //nolint:gosec // The program that build made.
	cmd.Dir = folder
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "DELTAWORKER_") }), "DELTAWORKER_DB_URL="+t.db.URL)
	return cmd
}

// definition is a line of the tables file, with more fields than the workload's if any are given.
func (t *tables) definition(name string, more ...string) string {
	fields := append([]string{"source: stg.Customer, target: dbo.Customer, timeout: 2h", t.settings()}, more...)
	return "  " + name + ": {" + strings.Join(fields, ", ") + "}\n"
}

// service is `deltaworker serve`, and a subscriber to its events.
type service struct {
	*tables
	pid      int
	client   *publish.Client
	received <-chan publish.Event
	ended    chan struct{}
	log      bytes.Buffer
	// lastLoad is when its latest load ended.
	lastLoad time.Time
}

// serve returns once the worker has answered a first request.
func (t *tables) serve(program binary, definitions string) *service {
	const retryDelay = 5 * time.Second
	broker := rabbittest.New(t, retryDelay).Options
	s := &service{tables: t, client: rabbittest.Client(t, broker), ended: make(chan struct{})}
	s.received = rabbittest.Subscribe(t, broker, publish.Subscription{
		Types: []string{events.TypeTableChanged, events.TypeTableUnchanged, events.TypeTableFailed},
	})
	cmd := t.command(program, definitions, "serve")
	cmd.Env = append(cmd.Env, "DELTAWORKER_AMQP_URL="+broker.URL, "DELTAWORKER_AMQP_PREFIX="+broker.Prefix,
		"DELTAWORKER_HTTP_ADDR=off", "DELTAWORKER_RETRY_DELAYS="+retryDelay.String())
	cmd.Stderr = &s.log
	t.must(cmd.Start())
	s.pid = cmd.Process.Pid
	go func() {
		defer close(s.ended)
		_ = cmd.Wait() // The end of the test's context kills it.
	}()
	t.Cleanup(func() { <-s.ended })
	// To log this request's failure, the worker also creates its own tables.
	if e, _ := s.ask("undefined"); e.Failure == nil {
		t.Fatalf("got %s, want a failure", e.JSON)
	}
	return s
}

// ask times a request for a table, until its event arrives.
func (s *service) ask(table string) (events.Event, time.Duration) {
	start := time.Now()
	runID, err := s.client.Request(s.Context(), events.Request{Tables: []events.Table{{Name: table}}})
	s.must(err)
	for {
		select {
		case <-s.ended:
			s.Fatalf("the worker has ended:\n%s", &s.log)
		case e := <-s.received: // It also relays the events of the cold runs.
			if e.Batch != nil && e.Batch.RunID == runID || e.Failure != nil && e.Failure.RunID == runID {
				return e.Event, time.Since(start)
			}
		}
	}
}

// load times a load on a connection that has loaded before, like a baseline's. The worker's connections expire
// while its rivals take their turns, and a new Babelfish session spends seconds building its parser's tables.
// So there, after a pause, an untimed load comes first.
func (s *service) load() sample {
	// Connections expire after 30 seconds, and the target has yet to be restored.
	const pause = 15 * time.Second
	if s.babelfish && time.Since(s.lastLoad) > pause {
		s.restoreAndLoad()
	}
	return s.restoreAndLoad()
}

func (s *service) restoreAndLoad() sample {
	s.restore()
	e, took := s.ask("customer")
	s.lastLoad = time.Now()
	return sample{took: took, written: s.check(e), memory: peakMemory(s.pid)}
}

// runCold times `deltaworker run` from the start of the process to its end.
func (t *tables) runCold(program binary) sample {
	t.restore()
	var stderr bytes.Buffer
	cmd := t.command(program, t.definition("customer"), "run", "customer", "--json")
	cmd.Stderr = &stderr
	start := time.Now()
	stdout, err := cmd.Output()
	took := time.Since(start)
	if err != nil {
		t.Fatalf("run: %v\n%s%s", err, stdout, &stderr)
	}
	first, _, _ := bytes.Cut(stdout, []byte("\n"))
	e, err := events.DecodeEvent(first)
	t.must(err)
	return sample{took: took, written: t.check(e)}
}

// check compares a load's event, batch and target with the workload's, and returns the number of rows that it wrote.
func (t *tables) check(e events.Event) int64 {
	want := t.counts(t.rows)
	if e.Batch == nil || e.Batch.Counts != want {
		t.Fatalf("got %s, want the counts %+v", e.JSON, want)
	}
	if got := t.number(fmt.Sprint("SELECT COUNT(*) FROM etl.dbo_Customer_Delta WHERE __batchNo = ", e.Batch.BatchNo)); got != want.Delta {
		t.Fatalf("the DeltaTable has %d rows of the batch, want %d", got, want.Delta)
	}
	t.expectLoaded("the worker's load", want.Delta)
	return want.Delta
}

var highWater = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMemory is the highest that a process's resident memory has been, in MiB. It knows only Linux, and gives 0 elsewhere.
func peakMemory(pid int) float64 {
	var kiB float64
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if match := highWater.FindSubmatch(status); match != nil {
		kiB, _ = strconv.ParseFloat(string(match[1]), 64)
	}
	return kiB / 1024
}
