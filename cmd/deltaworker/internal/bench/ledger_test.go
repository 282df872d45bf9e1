package bench

import (
	"context"
	"time"

	"github.com/deltaworker/deltaworker/delta"
	"github.com/deltaworker/deltaworker/events"
)

// The worker's own tables, without and with a long past.
const (
	emptyLedger = "empty ledger"
	fullLedger  = "full ledger"
	// pastLoads is five digits' worth.
	pastLoads = 100_000
)

// ledgerContestants each do all that touches the worker's own tables: a small
// load, its relay, a sweep of the outbox and a pruning.
func (t *tables) ledgerContestants() []contestant {
	cycle := func(schema string) func() sample {
		w := t.inProcess(delta.Options{Schema: schema}, nil)
		t.Cleanup(w.close)
		t.must(w.database.Migrate(t.Context()))
		return func() sample {
			s, start, sent := w.load(), time.Now(), 0
			t.must(w.database.Drain(t.Context(), "customer", func(_ context.Context, messages []events.Message) error {
				sent += len(messages)
				return nil
			}))
			unsent, _, err := w.database.Unsent(t.Context())
			t.must(err)
			t.must(w.database.Prune(t.Context()))
			if s.took += time.Since(start); sent != 1 || len(unsent) > 0 {
				t.Fatalf("sent %d events and left those of %v, want one and none", sent, unsent)
			}
			return s
		}
	}
	contestants := []contestant{{emptyLedger, cycle("etl")}, {fullLedger, cycle("stg")}}

	const past = ` FROM (SELECT a.d + 10 * b.d + 100 * c.d + 1000 * d.d + 10000 * e.d AS n
		FROM stg.Digits a, stg.Digits b, stg.Digits c, stg.Digits d, stg.Digits e) AS past`
	const number, then, never = "CAST(n AS varchar(10))", "'2020-01-01'", "'2999-01-01'"
	t.db.Exec(t,
		"INSERT INTO stg.Outbox (TableName, BatchNo, EventId, EventType, RoutingKey, Body, CreatedAt, SentAt, ExpiresAt) "+
			"SELECT 'customer', n, "+number+", 'type', 'key', '{}', "+then+", "+then+", "+never+past,
		"INSERT INTO stg.Receipt (ReceiptKey, RunId, TableName, Outcome, ExpiresAt) SELECT "+number+", 'run', 'customer', '{}', "+never+past,
		"INSERT INTO stg.Reject (RunLogId, TableName, Reason, LoggedAt, ExpiresAt) SELECT n, 'customer', 'reason', "+then+", "+never+past)
	for _, table := range []string{"stg.Outbox", "stg.Receipt", "stg.Reject"} {
		t.tidy(table)
		if got := t.number("SELECT COUNT(*) FROM " + table); got != pastLoads {
			t.Fatalf("%s has %d rows", table, got)
		}
	}
	return contestants
}
