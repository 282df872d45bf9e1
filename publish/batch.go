package publish

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/deltaworker/deltaworker/events"
)

// ErrBatchGone means that a DeltaTable no longer holds a batch: it was pruned,
// or the table has no history and has been loaded again.
var ErrBatchGone = errors.New("the batch is no longer in its DeltaTable")

// ReadBatch calls row for each row of a batch, in the order to apply them:
// deletes, then updates, then inserts. row scans __rowState, followed by the
// columns named here or, if none are, by all of the DeltaTable's.
//
// db is the caller's connection to the batch's database, on any of the engines.
// That the rows were the whole batch is known only at the end, so apply them in
// a transaction, and roll it back if ReadBatch fails with [ErrBatchGone].
func ReadBatch(ctx context.Context, db *sql.DB, batch *events.Batch, columns []string, row func(*sql.Rows) error) error {
	if batch.Counts.Delta == 0 {
		return nil
	}
	var count int64
	err := each(ctx, db, selectBatch(batch, columns), func(rows *sql.Rows) error {
		count++
		return row(rows)
	})
	latest := batch.BatchNo
	if err == nil && !batch.History {
		latest, err = latestBatch(ctx, db, batch)
	}
	if err == nil && (count != batch.Counts.Delta || latest != batch.BatchNo) {
		err = ErrBatchGone
	}
	if err != nil {
		return fmt.Errorf("read batch %d of %s: %w", batch.BatchNo, batch.Table, err)
	}
	return nil
}

// ReadGap is [ReadBatch] for the batches that were missed before e, oldest
// first. It does nothing if e has no gap.
//
// It fails with [ErrBatchGone] unless the DeltaTable is sure to hold them all,
// and so for a table without history and for a gap that is Rewound. Roll back
// then, and read the whole target.
func ReadGap(ctx context.Context, db *sql.DB, e Event, columns []string, row func(*sql.Rows) error) error {
	if e.Gap == nil {
		return nil
	}
	err := ErrBatchGone
	if e.Batch.History && !e.Gap.Rewound {
		clauses := fmt.Sprintf(" WHERE d.__batchNo > %d AND d.__batchNo <= %d ORDER BY d.__batchNo, d.__rowState DESC", e.Gap.After, e.Gap.Through)
		if err = each(ctx, db, selectRows(e.Batch, columns)+clauses, row); err == nil {
			err = checkGap(ctx, db, e)
		}
	}
	if err != nil {
		return fmt.Errorf("read the batches of %s after %d: %w", e.Batch.Table, e.Gap.After, err)
	}
	return nil
}

// checkGap relies on batches being pruned whole and oldest first. It comes after
// the reading, so that it also sees a pruning that ran meanwhile.
func checkGap(ctx context.Context, db *sql.DB, e Event) error {
	var oldest, newest sql.NullInt64
	query := fmt.Sprintf("SELECT MIN(__batchNo), MAX(__batchNo) FROM %s WHERE __batchNo <= %d", quote(e.Batch.Location.Delta, "."), e.Gap.Through)
	err := each(ctx, db, query, func(rows *sql.Rows) error { return rows.Scan(&oldest, &newest) })
	if err == nil && (oldest.Int64 > e.Gap.After+1 || newest.Int64 != e.Gap.Through) {
		return ErrBatchGone
	}
	return err
}

func selectBatch(batch *events.Batch, columns []string) string {
	where := ""
	if batch.History {
		where = fmt.Sprintf(" WHERE d.__batchNo = %d", batch.BatchNo)
	}
	return selectRows(batch, columns) + where + " ORDER BY 1 DESC"
}

// selectRows is SQL that all engines take. It has no parameter, whose spelling
// differs, and leaves our own columns unquoted, as PostgreSQL has them in lower case.
func selectRows(batch *events.Batch, columns []string) string {
	list := "d.*"
	if len(columns) > 0 {
		// SQLite takes an unknown name in double quotes for a string, unless it is qualified.
		list = "d." + quote(columns, ", d.")
	}
	return "SELECT d.__rowState AS __state, " + list + " FROM " + quote(batch.Location.Delta, ".") + " AS d"
}

func latestBatch(ctx context.Context, db *sql.DB, batch *events.Batch) (latest int64, err error) {
	// A table that has moved to another DeltaTable has a row for each.
	err = each(ctx, db, "SELECT TableName, BatchNo FROM "+quote(batch.Location.State, ".")+" ORDER BY BatchDate", func(rows *sql.Rows) error {
		var table string
		var batchNo int64
		err := rows.Scan(&table, &batchNo)
		if table == batch.Table {
			latest = batchNo
		}
		return err
	})
	return latest, err
}

func each(ctx context.Context, db *sql.DB, query string, row func(*sql.Rows) error) error {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func quote(names []string, separator string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return strings.Join(quoted, separator)
}
