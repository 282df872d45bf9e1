package sqlserver

import (
	"context"

	"github.com/deltaworker/deltaworker/delta/internal/engine"
	"github.com/deltaworker/deltaworker/delta/internal/record"
)

// insertBatches is the way in for servers that do not take bulk copy.
func insertBatches(ctx context.Context, tx *engine.Tx, table *engine.Table, rows record.Rows) (int64, error) {
	// A statement may have 2,100 parameters and 1,000 rows, but long before that it takes longer to compile than to run.
	const parameters = 500
	size := max(parameters/len(table.Columns), 1)
	full := insertValues(table, size)
	return engine.Batches(rows, size,
		func(i int, v record.Value) any { return parameter(table.Columns[i].Type.Kind, v) },
		func(count int, args []any) error {
			statement := full
			if count != size {
				statement = insertValues(table, count)
			}
			_, err := tx.Conn.ExecContext(ctx, string(statement), args...)
			return err
		})
}

// insertValues casts each parameter, since VALUES would give a column the type that its rows have in common.
func insertValues(table *engine.Table, count int) engine.SQL {
	tuples, values := make([]engine.SQL, count), make([]engine.SQL, len(table.Columns))
	for row := range tuples {
		for i, c := range table.Columns {
			t := carrier(c.Type)
			if t.Name == "datetime" { // whose text depends on the login's language
				t, _ = newType("datetime2", 0, 0, t.Scale)
			}
			values[i] = engine.Cast(dialect{}.Param(row*len(values)+i+1), t.Declared)
		}
		tuples[row] = "(" + engine.Join(values, ", ") + ")"
	}
	return insertInto(table, "VALUES "+engine.Join(tuples, ",\n"))
}

// parameter is a value as a statement's argument. A decimal goes as text:
// the driver would store the integer 5 in a decimal(38,4) as 0.0005.
func parameter(kind record.Kind, v record.Value) any {
	switch {
	case v.Null && kind == record.Binary:
		return []byte(nil)
	case v.Null:
		return nil
	}
	switch kind {
	case record.Bool, record.Integer:
		return v.Int
	case record.Float:
		return v.Float
	case record.Date, record.Time, record.Timestamp, record.Instant:
		return string(engine.AppendTime(nil, kind, v.Time))
	case record.Binary:
		return v.Bytes
	default:
		return v.Text
	}
}
