package main

import (
	"github.com/dustin/go-humanize"

	"github.com/deltaworker/deltaworker/cmd/deltaworker/internal/display"
	"github.com/deltaworker/deltaworker/events"
)

// conclude shows people how a request ended, and returns the error that gives the exit code.
func (a *app) conclude(c *events.Completion) error {
	if c.Error != nil {
		if c.Error.Code == events.CodeInvalidRequest {
			return badCall(c.Error)
		}
		return c.Error
	}
	if !a.json {
		if err := a.showResults(c); err != nil {
			return err
		}
	}
	if c.Status != events.StatusSucceeded {
		return errReported
	}
	return nil
}

var countsHeader = []string{"SOURCE", "INSERTED", "UPDATED", "DELETED", "UNCHANGED", "DUPLICATES", "REJECTED"}

func countCells(c *events.Counts) []string {
	cells := make([]string, len(countsHeader))
	if c != nil {
		for i, n := range []int64{c.Source, c.Inserted, c.Updated, c.Deleted, c.Unchanged, c.Duplicates, c.Rejected} {
			cells[i] = humanize.Comma(n)
		}
	}
	return cells
}

func (a *app) showResults(c *events.Completion) error {
	table := display.NewTable(a.stdout, append([]string{"TABLE", "OUTCOME", "BATCH"}, countsHeader...)...)
	for _, r := range c.Tables {
		batch := ""
		if r.BatchNo > 0 {
			batch = humanize.Comma(r.BatchNo)
		}
		table.Row(append([]string{r.Table, string(r.Outcome), batch}, countCells(r.Counts)...)...)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	a.say("")
	for _, r := range c.Tables {
		for _, warning := range r.Warnings {
			a.say("%s: warning: %s", r.Table, warning)
		}
		if r.Error != nil {
			a.say("%s: %s in %s: %s", r.Table, r.Error.Code, r.Error.Step, r.Error.Message)
		}
		if (r.Counts != nil && r.Counts.Rejected > 0) || (r.Error != nil && r.Error.Code == events.CodeTooManyRejects) {
			a.say("%s: to see the rejected rows: deltaworker rejects %[1]s", r.Table)
		}
	}
	a.say("Run %s %s.", c.RunID, c.Status)
	return nil
}
