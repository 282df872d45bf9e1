package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/deltaworker/deltaworker/cmd/deltaworker/internal/display"
	"github.com/deltaworker/deltaworker/delta"
)

func runsCommand(a *app) *cobra.Command {
	var (
		at     place
		filter delta.RunFilter
		failed bool
		limit  limitFlag
	)
	command := &cobra.Command{
		Use:   "runs [TABLE]",
		Short: "Read the RunLog: what loaded, what failed, and why",
		Long: `Lists the RunLog of every configured database, newest first. Times are in UTC.
A request that was refused as a whole has no row: see deltaworker dead list.`,
		Example: `  deltaworker runs --failed
  deltaworker runs customer --limit 5
  deltaworker runs --run-id 2026-03-01-nightly --limit 0 --json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeTables,
		RunE: action(func(ctx context.Context, table []string) error {
			filter.Table, filter.Limit = cmp.Or(table...), limit.rows()
			if failed {
				filter.Status = "Failed"
			}
			return a.runs(ctx, at, filter)
		}),
	}
	command.Flags().BoolVar(&failed, "failed", false, "only failures; short for --status failed")
	command.Flags().StringVar(&filter.Status, "status", "", "only this `STATUS`: succeeded, failed, retrying or superseded")
	command.Flags().StringVar(&filter.RunID, "run-id", "", "only the run of this `ID`")
	command.MarkFlagsMutuallyExclusive("failed", "status")
	completeChoices(command, "status", "succeeded", "failed", "retrying", "superseded")
	limit.register(command, 50)
	at.register(command)
	return command
}

// origin says which database a listed row is from.
type origin struct {
	Connection string `json:"connection"`
	Database   string `json:"database"`
}

type listedRun struct {
	delta.LoggedRun
	origin
}

func (a *app) runs(ctx context.Context, at place, filter delta.RunFilter) error {
	catalog, err := a.lenientCatalog()
	if err != nil {
		return err
	}
	databases, unread := at.databases(ctx, catalog)
	var runs []listedRun
	var counted, coded, copied bool
	for _, db := range databases {
		some, err := db.Runs(ctx, filter)
		unread = errors.Join(unread, err)
		for _, run := range some {
			runs = append(runs, listedRun{run, origin{db.Connection(), db.Name()}})
			counted, coded, copied = counted || run.RowsCopied != nil, coded || run.ErrorCode != "", copied || run.File != ""
		}
	}
	runs = newest(runs, filter.Limit, func(r listedRun) time.Time { return r.LoggedAt })
	if len(runs) == 0 && unread == nil {
		a.note("No such runs in the RunLog.")
	}
	// A list of failures has no counts, and needs the room for its messages.
	header := []string{"LOGGED", "RUN", headerIf(len(databases) > 1, "DATABASE"), "TABLE", headerIf(copied, "FILE"), "STATUS"}
	for _, count := range []string{"BATCH", "SOURCE", "INSERTED", "UPDATED", "DELETED", "REJECTED", "SECONDS"} {
		header = append(header, headerIf(counted, count))
	}
	return cmp.Or(list(a, runs, append(header, headerIf(coded, "CODE"), "MESSAGE"), func(r listedRun) []string {
		seconds := ""
		if r.DurationMs != nil {
			seconds = strconv.FormatFloat(float64(*r.DurationMs)/1000, 'f', 1, 64)
		}
		return []string{showTime(r.LoggedAt), r.RunID, where(r.Connection, r.Database), r.Table, r.File, r.Status, display.Number(r.BatchNo),
			display.Number(r.RowsCopied), display.Number(r.Inserted), display.Number(r.Updated), display.Number(r.Deleted), display.Number(r.Rejected), seconds,
			r.ErrorCode, r.Message}
	}), unread)
}

// newest merges the rows of several databases. A limit of 0 keeps all.
func newest[Row any](rows []Row, limit int, logged func(Row) time.Time) []Row {
	slices.SortStableFunc(rows, func(a, b Row) int { return logged(b).Compare(logged(a)) })
	if limit > 0 && len(rows) > limit {
		return rows[:limit]
	}
	return rows
}
