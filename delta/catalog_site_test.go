package delta_test

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/deltaworker/deltaworker/delta"
	"github.com/deltaworker/deltaworker/delta/deltatest"
	"github.com/deltaworker/deltaworker/delta/stage"
	"github.com/deltaworker/deltaworker/events"
)

// site is a worker's configuration around a scratch database.
type site struct {
	deltatest.Database
	t       *testing.T
	dir     string
	config  delta.Config
	catalog *delta.Catalog
}

func newSite(t *testing.T, db deltatest.Database) *site {
	t.Helper()
	return &site{Database: db, t: t, dir: t.TempDir(), config: delta.Config{
		URL:     db.URL,
		Options: delta.Options{Files: stage.New(stage.Options{})},
		Connect: db.Connect,
	}}
}

// save writes a file beside the tables file, and returns its path.
func (s *site) save(name, text string) string {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

// start opens a catalog of a tables file.
func (s *site) start(tables string) *site {
	s.t.Helper()
	s.config.Tables = s.save("tables.yaml", tables)
	catalog, err := delta.NewCatalog(s.config)
	if err != nil {
		s.t.Fatalf("%v\nin:\n%s", err, tables)
	}
	s.t.Cleanup(func() {
		if err := catalog.Close(); err != nil {
			s.t.Error(err)
		}
	})
	s.catalog = catalog
	return s
}

// pair creates dbo.name, keyed by Id, and stg.name.
func (s *site) pair(name string, more ...string) {
	s.t.Helper()
	s.Create(s.t, "dbo."+name, append([]string{"Id int NOT NULL PRIMARY KEY", "Val int"}, more...)...)
	s.Create(s.t, "stg."+name, "Id int", "Val int")
}

func (s *site) database() *delta.Database {
	s.t.Helper()
	db, err := s.catalog.Database(s.t.Context(), "", "")
	if err != nil {
		s.t.Fatal(err)
	}
	return db
}

func (s *site) definition(name string) delta.Definition {
	s.t.Helper()
	def, err := s.catalog.Definition(s.t.Context(), name)
	if err != nil {
		s.t.Fatal(err)
	}
	return def
}

func (s *site) resolve(body string) ([]delta.Task, error) {
	s.t.Helper()
	var request events.Request
	if err := json.Unmarshal([]byte(body), &request); err != nil {
		s.t.Fatal(err)
	}
	return s.catalog.Resolve(s.t.Context(), request, true)
}

// resolves checks a request's tasks, each a name or name:code, or the code of its refusal.
func (s *site) resolves(body, want string) []delta.Task {
	s.t.Helper()
	tasks, err := s.resolve(body)
	var got, why []string
	if err != nil {
		got, why = []string{string(delta.Explain(err).Code)}, []string{err.Error()}
	}
	for _, task := range tasks {
		if task.Err == nil {
			got = append(got, task.Definition.Name)
		} else {
			got, why = append(got, task.Definition.Name+":"+string(delta.Explain(task.Err).Code)), append(why, task.Err.Error())
		}
	}
	if strings.Join(got, " ") != want {
		s.t.Fatalf("%s gave %v, want %s\n%s", body, got, want, strings.Join(why, "\n"))
	}
	return tasks
}

// load loads a table by name, and fails the test if that fails.
func (s *site) load(name string) events.Result {
	s.t.Helper()
	task := s.resolves(`{"tables": ["`+name+`"]}`, name)[0]
	outcomes, err := s.database().Load(s.t.Context(), delta.Run{ID: rand.Text(), Pipeline: "test"}, task.Job)
	if err != nil {
		s.t.Fatalf("load %s: %v", name, err)
	}
	return outcomes[0].Result
}

// objects lists the database's tables, to show that nothing has been created.
func (s *site) objects() []deltatest.Row {
	s.t.Helper()
	if s.Engine == deltatest.SQLite {
		return s.Rows(s.t, "SELECT name, sql FROM sqlite_master")
	}
	return s.Rows(s.t, `SELECT TABLE_SCHEMA, TABLE_NAME FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA IN ('dbo', 'stg', 'etl')`)
}

// leavesAlone checks that read makes and drops no table.
func (s *site) leavesAlone(read func()) {
	s.t.Helper()
	before := s.objects()
	read()
	if diff := cmp.Diff(before, s.objects()); diff != "" {
		s.t.Errorf("the database's objects changed: %s", diff)
	}
}

// says checks that text has each of the parts, ignoring the case that engines fold.
func (s *site) says(text string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.ToLower(text), strings.ToLower(part)) {
			s.t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// fails checks that there is an error, and what it says.
func (s *site) fails(err error, parts ...string) {
	s.t.Helper()
	if err == nil {
		s.t.Fatalf("no error, want one with %q", parts)
	}
	s.says(err.Error(), parts...)
}

func (s *site) succeeds(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
