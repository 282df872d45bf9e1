package ledger

import (
	"context"
	"database/sql"
	"time"

	"github.com/deltaworker/deltaworker/delta/internal/engine"
)

// State is what is known of a DeltaTable, whether or not it still exists.
type State struct {
	// Delta and Target are name keys, and Table the definition that owns them.
	Delta, Table, Target string
	BatchNo              int64
	BatchDate            time.Time
	// ChangedBatchNo is the last batch that had rows.
	ChangedBatchNo int64
	// RequestTime is that of the latest request that has succeeded.
	RequestTime time.Time
}

// States returns the state of a DeltaTable, and of any that a definition of
// this name has had before, latest batch first.
func (l *Ledger) States(ctx context.Context, s engine.Session, delta engine.Name, table string) ([]State, error) {
	args := l.args()
	query := engine.Fill(`
		SELECT DeltaTable, TableName, TargetTable, BatchNo, BatchDate, ChangedBatchNo, RequestTime
		FROM {state}
		WHERE DeltaTable = {delta} OR TableName = {table}
		ORDER BY BatchNo DESC`, engine.Slots{"state": l.table(StateTable), "delta": args.Bind(delta.Key()), "table": args.Bind(table)})
	var states []State
	err := s.Query(query, args.Values...).Each(ctx, func(rows *sql.Rows) error {
		var state State
		var batchDate, requestTime engine.Moment
		err := rows.Scan(&state.Delta, &state.Table, &state.Target, &state.BatchNo, &batchDate, &state.ChangedBatchNo, &requestTime)
		state.BatchDate, state.RequestTime = batchDate.Time, requestTime.Time
		states = append(states, state)
		return err
	})
	return states, err
}

// SaveState writes a state, which is new if States did not return one for its DeltaTable.
func (l *Ledger) SaveState(ctx context.Context, s engine.Session, state State, isNew bool) error {
	template := engine.SQL(`
		UPDATE {state}
		SET TableName = {table}, TargetTable = {target}, BatchNo = {batchNo}, BatchDate = {batchDate},
		  ChangedBatchNo = {changedBatchNo}, RequestTime = {requestTime}
		WHERE DeltaTable = {delta}`)
	if isNew {
		template = `
		INSERT INTO {state} (DeltaTable, TableName, TargetTable, BatchNo, BatchDate, ChangedBatchNo, RequestTime)
		VALUES ({delta}, {table}, {target}, {batchNo}, {batchDate}, {changedBatchNo}, {requestTime})`
	}
	args := l.args()
	statement := engine.Fill(template, engine.Slots{
		"state":          l.table(StateTable),
		"delta":          args.Bind(state.Delta),
		"table":          args.Bind(state.Table),
		"target":         args.Bind(state.Target),
		"batchNo":        engine.Int(state.BatchNo),
		"batchDate":      l.Dialect.Time(state.BatchDate),
		"changedBatchNo": engine.Int(state.ChangedBatchNo),
		"requestTime":    l.Dialect.Time(state.RequestTime),
	})
	return s.Exec(ctx, statement, args.Values...)
}
