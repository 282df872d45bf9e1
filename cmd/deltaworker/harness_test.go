package main

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/deltaworker/deltaworker/delta/deltatest"
	"github.com/deltaworker/deltaworker/events"
	"github.com/deltaworker/deltaworker/publish/rabbit/rabbittest"
)

// TestMain lets the test binary stand in for the command, so that tests meet
// its real signals, exit codes and environment.
func TestMain(m *testing.M) {
	if os.Getenv("DELTAWORKER_TEST_AS_COMMAND") != "" {
		main()
	}
	os.Exit(m.Run())
}

// shell is a user's folder and variables. It inherits none of the tester's settings.
type shell struct {
	t     *testing.T
	dir   string
	env   map[string]string
	stdin string
}

func newShell(t *testing.T) *shell {
	t.Helper()
	sh := &shell{t: t, dir: t.TempDir(), env: map[string]string{"DELTAWORKER_TEST_AS_COMMAND": "1", "DELTAWORKER_HTTP_ADDR": "127.0.0.1:0"}}
	for _, name := range []string{"PATH", "SystemRoot", "TMPDIR", "TEMP", "GOCOVERDIR"} {
		sh.env[name] = os.Getenv(name)
	}
	return sh
}

const customerDefinition = "tables:\n  customer: {source: stg.Customer, target: dbo.Customer}\n"

// newShop returns a shell with the table customer defined, and three customers in staging.
func newShop(t *testing.T, db deltatest.Database) *shell {
	t.Helper()
	db.Create(t, "dbo.Customer", "id int NOT NULL PRIMARY KEY", "name nvarchar(50) NOT NULL", "note nvarchar(50)")
	db.Create(t, "stg.Customer", "id int", "name nvarchar(50)", "note nvarchar(50)")
	db.Insert(t, "stg.Customer", row{"1", "Alder", "a"}, row{"2", "Birch", "b"}, row{"3", "Cedar", deltatest.Null})
	sh := newShell(t).with("DELTAWORKER_DB_URL", db.URL)
	sh.write("tables.yaml", customerDefinition)
	return sh
}

type row = deltatest.Row

func (sh *shell) with(name, value string) *shell {
	changed := *sh
	changed.env = maps.Clone(sh.env)
	changed.env[name] = value
	return &changed
}

func (sh *shell) on(broker *rabbittest.Broker) *shell {
	return sh.with("DELTAWORKER_AMQP_URL", broker.Options.URL).with("DELTAWORKER_AMQP_PREFIX", broker.Options.Prefix)
}

func (sh *shell) write(name, text string) {
	sh.t.Helper()
	must(sh.t, os.WriteFile(filepath.Join(sh.dir, name), []byte(text), 0o600))
}

// output is what a process has written so far.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(text []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(text)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

type process struct {
	t              *testing.T
	command        *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
}

func (sh *shell) start(args ...string) *process {
	sh.t.Helper()
	self, err := os.Executable()
	must(sh.t, err)
	p := &process{t: sh.t, command: exec.Command(self, args...), ended: make(chan struct{})}
	p.command.Dir, p.command.Stdin, p.command.Stdout, p.command.Stderr = sh.dir, strings.NewReader(sh.stdin), &p.stdout, &p.stderr
	for name, value := range sh.env {
		p.command.Env = append(p.command.Env, name+"="+value)
	}
	must(sh.t, p.command.Start())
	go func() {
		_ = p.command.Wait() // exits reads the code.
		close(p.ended)
	}()
	sh.t.Cleanup(func() {
		_ = p.command.Process.Kill() // It has usually ended.
		<-p.ended
	})
	return p
}

// run runs a command that must exit with this code.
func (sh *shell) run(code int, args ...string) *process {
	sh.t.Helper()
	return sh.start(args...).exits(code)
}

func (sh *shell) serve() *process {
	sh.t.Helper()
	return sh.start("serve").await("taking requests")
}

func (p *process) exits(code int) *process {
	p.t.Helper()
	rabbittest.Next(p.t, p.ended)
	if got := p.command.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("%q exited with %d, want %d\n%s", p.command.Args[1:], got, code, p.all())
	}
	return p
}

// await waits for text on standard error.
func (p *process) await(text string) *process {
	p.t.Helper()
	rabbittest.Until(p.t, text, func() bool {
		select {
		case <-p.ended:
			return true
		default:
			return strings.Contains(p.stderr.String(), text)
		}
	})
	return p.complains(text)
}

func (p *process) terminate() *process {
	p.t.Helper()
	if runtime.GOOS == "windows" {
		p.t.Skip("Windows has no SIGTERM")
	}
	must(p.t, p.command.Process.Signal(syscall.SIGTERM))
	return p
}

func (p *process) all() string { return p.stdout.String() + p.stderr.String() }

// prints checks standard output for texts, however its columns are spaced.
func (p *process) prints(texts ...string) *process {
	p.t.Helper()
	return p.has(&p.stdout, texts)
}

// complains checks standard error likewise.
func (p *process) complains(texts ...string) *process {
	p.t.Helper()
	return p.has(&p.stderr, texts)
}

func (p *process) has(stream *output, texts []string) *process {
	p.t.Helper()
	written := strings.Join(strings.Fields(stream.String()), " ")
	for _, text := range texts {
		if !strings.Contains(written, text) {
			p.t.Fatalf("%q did not write %q\n%s", p.command.Args[1:], text, p.all())
		}
	}
	return p
}

func (p *process) hides(text string) *process {
	p.t.Helper()
	if strings.Contains(p.all(), text) {
		p.t.Errorf("%q wrote %q\n%s", p.command.Args[1:], text, p.all())
	}
	return p
}

// lines decodes standard output, which must be one JSON value a line and nothing else.
func lines[Value any](p *process) []Value {
	p.t.Helper()
	var values []Value
	for line := range strings.Lines(p.stdout.String()) {
		var value Value
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			p.t.Fatalf("%q printed %q: %v", p.command.Args[1:], line, err)
		}
		values = append(values, value)
	}
	return values
}

// events decodes standard output, which must be events of just these types.
func (p *process) events(types ...string) []events.Event {
	p.t.Helper()
	var all []events.Event
	var got []string
	for _, line := range lines[json.RawMessage](p) {
		e, err := events.DecodeEvent(line)
		must(p.t, err)
		all, got = append(all, e), append(got, e.Type)
	}
	equal(p.t, got, types)
	return all
}

const (
	changed   = events.TypeTableChanged
	unchanged = events.TypeTableUnchanged
	failed    = events.TypeTableFailed
	completed = events.TypeLoadCompleted
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[Value any](t *testing.T, got, want Value) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Fatalf("(-want +got)\n%s", difference)
	}
}
