package chaos_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/deltaworker/deltaworker/delta/deltatest"
	"github.com/deltaworker/deltaworker/events"
	"github.com/deltaworker/deltaworker/publish"
	"github.com/deltaworker/deltaworker/publish/rabbit/rabbittest"
)

// usage is what a worker holds at rest.
type usage struct{ ResidentMiB, Goroutines, Files, Connections float64 }

func scrape(t *testing.T, address string) map[string]float64 {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+"/metrics", nil)
	must(t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	values := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			values[name] = value
		}
	}
	return values
}

// A tenth of the requests fill the pools. The rest must add nothing that stays.
func TestSoak(t *testing.T) {
	needs(t, requestCount, "requests")
	const tableCount = 16
	_, db := startPostgres(t)
	definitions := "tables:\n"
	for i := range tableCount {
		name := fmt.Sprint("t", i)
		db.Create(t, "dbo."+name, "id int NOT NULL", "val int NULL", "PRIMARY KEY (id)")
		// Every load finds ten changed rows among a hundred.
		db.Exec(t, "CREATE VIEW stg."+name+" AS SELECT id, CASE WHEN id <= 10 THEN (random() * 1e9)::int END AS val FROM generate_series(1, 100) AS id")
		definitions += fmt.Sprintf("  %s: {source: stg.%[1]s, target: dbo.%[1]s}\n", name)
	}
	options := publish.Options{URL: startBroker(t, "").url}
	dbProxy, brokerProxy, address := rabbittest.NewProxy(t, db.URL), rabbittest.NewProxy(t, options.URL), freeAddress(t)
	fleet := startFleet(t, 1, definitions, "DELTAWORKER_DB_URL="+dbProxy.URL, "DELTAWORKER_AMQP_URL="+brokerProxy.URL, "DELTAWORKER_HTTP_ADDR="+address)
	rabbittest.Until(t, "the worker", func() bool { return fleet.said("taking requests") > 0 })
	changed := rabbittest.Subscribe(t, options, publish.Subscription{Types: []string{events.TypeTableChanged}})
	client := rabbittest.Client(t, options)

	drain := func(n int) usage {
		var sent atomic.Int64
		senders, ctx := errgroup.WithContext(context.WithoutCancel(t.Context()))
		for range 8 {
			senders.Go(func() (err error) {
				for i := sent.Add(1); i <= int64(n) && err == nil; i = sent.Add(1) {
					_, err = client.Request(ctx, events.Request{Tables: []events.Table{{Name: fmt.Sprint("t", i%tableCount)}}})
				}
				return err
			})
		}
		for range n {
			if e := rabbittest.Next(t, changed); e.Gap != nil {
				t.Errorf("%s has a gap: %+v", e.Batch.Table, *e.Gap)
			}
		}
		must(t, senders.Wait())
		rabbittest.Until(t, "the worker to rest", func() bool { return scrape(t, address)["deltaworker_requests_in_progress"] == 0 })
		m := scrape(t, address)
		return usage{m["process_resident_memory_bytes"] / (1 << 20), m["go_goroutines"], m["process_open_fds"], float64(dbProxy.Open() + brokerProxy.Open())}
	}
	started := time.Now()
	warm := drain(*requestCount / 10)
	end := drain(*requestCount - *requestCount/10)
	t.Logf("%d requests in %v; after a tenth %+v; at the end %+v", *requestCount, time.Since(started).Round(time.Second), warm, end)

	// The slack is for a pool that meets its busiest moment late.
	if warm.ResidentMiB == 0 || end.ResidentMiB > warm.ResidentMiB+8 || end.Goroutines > warm.Goroutines+6 || end.Files > warm.Files+3 || end.Connections > warm.Connections+3 {
		t.Error("the worker has grown")
	}
	want := []deltatest.Row{{"Succeeded", fmt.Sprint(*requestCount)}}
	if got := db.Rows(t, "SELECT Status, COUNT(*) FROM etl.RunLog GROUP BY Status"); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("the RunLog has %v", got)
	}
}
