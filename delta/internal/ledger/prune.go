package ledger

import (
	"context"
	"time"

	"github.com/deltaworker/deltaworker/delta/internal/engine"
)

// pruneRows keeps each delete well under the 5,000 locks at which SQL Server
// locks the whole table, and with it every load.
const pruneRows = 500

// PruneSome removes some of what has expired, and reports whether there was
// any. An unsent event never expires.
func (l *Ledger) PruneSome(ctx context.Context, s engine.Session, now time.Time) (found bool, err error) {
	for _, t := range []struct {
		table   string
		id, and engine.SQL
	}{
		{OutboxTable, "OutboxId", "SentAt IS NOT NULL"},
		{ReceiptTable, "ReceiptKey", ""},
		{RejectTable, "RejectId", ""},
	} {
		slots := engine.Slots{"table": l.table(t.table), "id": t.id, "where": engine.Where("ExpiresAt < "+l.Dialect.Time(now), t.and)}
		const expired = `
			{id}
			FROM {table}
			{where}
			ORDER BY ExpiresAt`
		first, err := s.Query(l.top(1, expired, slots)).Strings(ctx)
		if err != nil {
			return false, err
		}
		if len(first) == 0 {
			continue
		}
		found, slots["expired"] = true, l.top(pruneRows, expired, slots)
		if err := s.Exec(ctx, engine.Fill("DELETE FROM {table} WHERE {id} IN (\n  {expired})", slots)); err != nil {
			return false, err
		}
	}
	return found, nil
}
