package bench

import (
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/deltaworker/deltaworker/delta"
	"github.com/deltaworker/deltaworker/events"
)

// library is the worker's code in this process, where its parts can be timed alone.
type library struct {
	*tables
	catalog  *delta.Catalog
	database *delta.Database
	job      delta.Job
}

func (t *tables) inProcess(options delta.Options, copySettings map[string]string) *library {
	catalog, err := delta.NewCatalog(delta.Config{URL: t.db.URL, Connect: t.db.Connect, Options: options})
	t.must(err)
	inline, err := json.Marshal(struct {
		Source   string            `json:"source"`
		Target   string            `json:"target"`
		NewestBy string            `json:"newestBy"`
		Timeout  string            `json:"timeout"`
		Copy     map[string]string `json:"copy,omitempty"`
	}{"stg.Customer", "dbo.Customer", "ModifiedDate", "2h", copySettings})
	t.must(err)
	tasks, err := catalog.Resolve(t.Context(), events.Request{Tables: []events.Table{{Name: "customer", Definition: inline}}}, true)
	t.must(err)
	t.must(tasks[0].Err)
	database, err := catalog.Database(t.Context(), "", "")
	t.must(err)
	return &library{t, catalog, database, tasks[0].Job}
}

func (l *library) close() { l.must(l.catalog.Close()) }

func (l *library) load() sample {
	start := time.Now()
	outcomes, err := l.database.Load(l.Context(), delta.Run{ID: rand.Text(), Pipeline: "bench"}, l.job)
	l.must(err)
	s, counts := sample{took: time.Since(start)}, *outcomes[0].Result.Counts
	if s.written = counts.Delta; counts != l.counts(l.rows) {
		l.Fatalf("got %+v, want %+v", counts, l.counts(l.rows))
	}
	l.expectLoaded("the worker's load", s.written)
	return s
}
