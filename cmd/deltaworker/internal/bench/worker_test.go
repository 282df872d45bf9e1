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
)

// binary is the path of a deltaworker program.
type binary string

func build(tb testing.TB) binary {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "deltaworker.exe")
	if output, err := exec.CommandContext(tb.Context(), "go", "build", "-o", path, "../..").CombinedOutput(); err != nil { //nolint:gosec // Our own path.
		tb.Fatalf("build the worker: %v\n%s", err, output)
	}
	return binary(path)
}

// command runs the worker on these tables' database, with these definitions and no setting of the caller's.
func (t *tables) command(program binary, definitions string, arguments ...string) *exec.Cmd {
	folder := t.TempDir()
	t.must(os.WriteFile(filepath.Join(folder, "tables.yaml"), []byte("tables:\n  "+definitions+"\n"), 0o600))
	cmd := exec.CommandContext(t.Context(), string(program), arguments...) //nolint:gosec // The program that build made.
	cmd.Dir = folder
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "DELTAWORKER_") }), "DELTAWORKER_DB_URL="+t.db.URL)
	return cmd
}

func definition(settings string) string {
	return "customer: {source: stg.Customer, target: dbo.Customer, " + settings + "}"
}

func (t *tables) migrate(program binary) {
	if output, err := t.command(program, definition(t.settings()), "migrate").CombinedOutput(); err != nil {
		t.Fatalf("migrate: %v\n%s", err, output)
	}
}

// runWorker times `deltaworker run` from the start of the process to its end.
func (t *tables) runWorker(program binary, settings string) sample {
	var stdout, stderr bytes.Buffer
	cmd := t.command(program, definition("timeout: 2h, "+settings), "run", "customer", "--json")
	cmd.Stdout, cmd.Stderr = &stdout, &stderr

	start := time.Now()
	t.must(cmd.Start())
	peak := watchMemory(cmd.Process.Pid)
	err := cmd.Wait()
	s := sample{took: time.Since(start), memory: peak()}
	if err != nil {
		t.Fatalf("run: %v\n%s%s", err, &stdout, &stderr)
	}

	first, _, _ := bytes.Cut(stdout.Bytes(), []byte("\n"))
	event, err := events.DecodeEvent(first)
	t.must(err)
	batch, want := event.Batch, t.counts(t.rows)
	if batch == nil || batch.Counts != want {
		t.Fatalf("got %s, want the counts %+v", first, want)
	}
	if got := t.number(fmt.Sprint("SELECT COUNT(*) FROM etl.dbo_Customer_Delta WHERE __batchNo = ", batch.BatchNo)); got != want.Delta {
		t.Fatalf("the DeltaTable has %d rows of the batch, want %d", got, want.Delta)
	}
	t.expect("the target after the worker's load", t.after)
	s.written = want.Delta
	s.logged = time.Duration(t.number(fmt.Sprint("SELECT DurationMs FROM etl.RunLog WHERE RunLogId = ", batch.RunLogID))) * time.Millisecond
	return s
}

func (t *tables) number(query string) int64 {
	n, err := strconv.ParseInt(t.db.Value(t, query), 10, 64)
	t.must(err)
	return n
}

var highWater = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// watchMemory follows a process's peak resident memory, in MiB, until the
// returned function is called. It knows only Linux, and gives 0 elsewhere.
// The peak that wait4 reports will not do: it includes the parent's.
func watchMemory(pid int) (stop func() float64) {
	done, result := make(chan struct{}), make(chan float64)
	go func() {
		var kiB float64
		for tick := time.Tick(5 * time.Millisecond); ; {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			if match := highWater.FindSubmatch(status); match != nil {
				kiB, _ = strconv.ParseFloat(string(match[1]), 64)
			}
			select {
			case <-tick:
			case <-done:
				result <- kiB / 1024
				return
			}
		}
	}()
	return func() float64 {
		close(done)
		return <-result
	}
}
