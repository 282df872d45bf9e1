package compare

import (
	"context"
	"fmt"

	"github.com/deltaworker/deltaworker/delta/internal/plan"
	"github.com/deltaworker/deltaworker/events"
)

// guardedRows is the size below which a table may lose any share of its rows, short of all.
const guardedRows = 100

// guard refuses deletes that look like the work of an incomplete source.
func (c *Comparison) guard(ctx context.Context) error {
	p, def := c.Plan, c.Plan.Definition
	if c.keyless > 0 && c.Counts.Deleted > 0 && len(p.Keys) > 1 {
		c.Warnings = append(c.Warnings, fmt.Sprintf(
			"%d rejected rows have NULL in a part of their key, so they match no target row; if they stood for some, those are among the %d deleted",
			c.keyless, c.Counts.Deleted))
	}
	if c.Force {
		return nil
	}
	if c.Actions[plan.Replace] > 0 {
		keys, err := c.keys(ctx, p.ReplacedOutsideScope(namedKeys))
		if err != nil {
			return err
		}
		if keys != "" {
			c.refuse(events.CodeDeleteGuard, "to replace the rows of %s would delete rows outside deleteWithin; add its columns to keys, or ask again with force", keys)
		}
	}

	lost := c.Actions[plan.Delete]
	if lost == 0 || def.MaxDeletePercent >= 100 {
		return nil
	}
	if c.Counts.Source == 0 {
		c.refuse(events.CodeDeleteGuard, "%s is empty, so all %d rows of %s would be deleted; if that is meant, ask again with force",
			p.Source.Name, lost, p.Target.Name)
		return nil
	}
	tooMany := func(of int64) bool { return float64(lost)*100 > def.MaxDeletePercent*float64(of) }
	if atLeast := lost + c.Counts.Updated + c.Counts.Unchanged; !tooMany(atLeast) && len(def.DeleteWithin) == 0 {
		return nil // no need to count the target
	}
	rows, err := c.number(ctx, p.CountDeletable())
	if err == nil && rows >= guardedRows && tooMany(rows) {
		c.refuse(events.CodeDeleteGuard,
			"%d of %d rows of %s (%.1f%%) would be deleted, and maxDeletePercent is %v; check that %s is complete, and if it is, ask again with force",
			lost, rows, p.Target.Name, float64(lost)*100/float64(rows), def.MaxDeletePercent, p.Source.Name)
	}
	return err
}
