package bench

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/deltaworker/deltaworker/events"
	"github.com/deltaworker/deltaworker/publish"
	"github.com/deltaworker/deltaworker/publish/rabbit/rabbittest"
)

// The small table, loaded under two definitions: one has a long history.
const (
	smallRows  = 100
	oldBatches = 1000
	fresh      = "fresh"
	aged       = "aged"
)

// latencyContestants each change one row, send a request to a running worker, and wait for its event.
func (t *tables) latencyContestants(program binary) []contestant {
	const retryDelay = 5 * time.Second
	broker := rabbittest.New(t, retryDelay).Options
	t.db.Exec(t, `CREATE TABLE stg.Aged (CustomerID int, FirstName nvarchar(50), LastName nvarchar(50), EmailAddress nvarchar(100),
		CompanyName nvarchar(128), ModifiedDate datetime2, __rowState tinyint NOT NULL, __batchNo int NOT NULL, __batchDate datetime NOT NULL)`,
		fmt.Sprintf(`INSERT INTO stg.Aged SELECT c.*, 2, 1 + a.n * 10 + b.d, CURRENT_TIMESTAMP
			FROM stg.Numbers a, stg.Digits b, dbo.Customer c WHERE a.n * 10 < %d ORDER BY a.n, b.d`, oldBatches))
	t.tidy("stg.Aged")

	cmd := t.command(program, fresh+": {source: stg.Customer, target: dbo.Customer}\n  "+
		aged+": {source: stg.Customer, target: dbo.Customer, delta: stg.Aged}", "serve")
	cmd.Env = append(cmd.Env, "DELTAWORKER_AMQP_URL="+broker.URL, "DELTAWORKER_AMQP_PREFIX="+broker.Prefix,
		"DELTAWORKER_HTTP_ADDR=off", "DELTAWORKER_RETRY_DELAYS="+retryDelay.String())
	t.must(cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test's context kills it.
	client := rabbittest.Client(t, broker)
	received := rabbittest.Subscribe(t, broker, publish.Subscription{
		Types: []string{events.TypeTableChanged, events.TypeTableUnchanged, events.TypeTableFailed},
	})

	load := func(table string) func() sample {
		return func() sample {
			t.db.Exec(t, "UPDATE stg.Customer SET LastName = '"+rand.Text()+"' WHERE CustomerID = 1")
			start := time.Now()
			_, err := client.Request(t.Context(), events.Request{Tables: []events.Table{{Name: table}}})
			t.must(err)
			batch := rabbittest.Next(t, received).Batch
			took := time.Since(start)
			if batch == nil || batch.Table != table || batch.Counts != (events.Counts{Source: smallRows, Updated: 1, Unchanged: smallRows - 1, Delta: 1}) {
				t.Fatalf("got %+v, want one update of %s", batch, table)
			}
			return sample{took: took}
		}
	}
	return []contestant{{fresh, load(fresh)}, {aged, load(aged)}}
}
