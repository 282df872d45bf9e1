package bench

import (
	"crypto/rand"
	"fmt"

	"github.com/deltaworker/deltaworker/events"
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
	t.db.Exec(t, `CREATE TABLE stg.Aged (CustomerID int, FirstName nvarchar(50), LastName nvarchar(50), EmailAddress nvarchar(100),
		CompanyName nvarchar(128), ModifiedDate datetime2, __rowState tinyint NOT NULL, __batchNo int NOT NULL, __batchDate datetime NOT NULL)`,
		fmt.Sprintf(`INSERT INTO stg.Aged SELECT c.*, 2, 1 + a.n * 10 + b.d, CURRENT_TIMESTAMP
			FROM stg.Numbers a, stg.Digits b, dbo.Customer c WHERE a.n * 10 < %d ORDER BY a.n, b.d`, oldBatches))
	t.tidy("stg.Aged")

	s := t.serve(program, t.definition(fresh)+t.definition(aged, "delta: stg.Aged"))
	load := func(table string) func() sample {
		return func() sample {
			name := rand.Text()
			t.db.Exec(t, "UPDATE stg.Customer SET LastName = '"+name+"' WHERE CustomerID = 1")
			e, took := s.ask(table)
			batch := e.Batch
			if batch == nil || batch.Table != table || batch.Counts != (events.Counts{Source: smallRows, Updated: 1, Unchanged: smallRows - 1, Delta: 1}) {
				t.Fatalf("got %+v, want one update of %s", batch, table)
			}
			if got := t.db.Value(t, "SELECT LastName FROM dbo.Customer WHERE CustomerID = 1"); got != name {
				t.Fatalf("the target has %q, want %q", got, name)
			}
			if table == aged && t.number("SELECT COUNT(*) FROM stg.Aged WHERE __batchNo = 1") != smallRows {
				t.Fatal("the old batches are gone")
			}
			return sample{took: took}
		}
	}
	return []contestant{{fresh, load(fresh)}, {aged, load(aged)}}
}
