package compare

import (
	"context"
	"database/sql"
	"maps"
	"slices"

	"github.com/deltaworker/deltaworker/delta/internal/fault"
	"github.com/deltaworker/deltaworker/delta/internal/plan"
	"github.com/deltaworker/deltaworker/events"
)

// survey counts the source and learns whether any row has a fault.
func (c *Comparison) survey(ctx context.Context) error {
	p := c.Plan
	if err := c.Session.ExecAll(ctx, p.Setup()...); err != nil {
		return err
	}
	if snapshot, ok := p.Snapshot(); ok {
		if err := c.fill(ctx, snapshot); err != nil {
			return err
		}
	}
	var rows int64
	var firstFault sql.NullInt64
	if err := c.Session.Query(p.Survey()).Scan(ctx, &rows, &firstFault); err != nil {
		return err
	}
	c.Counts.Source = rows + c.copied.rows
	c.Counts.Rejected = c.copied.rows
	if c.ExpectRows != nil && *c.ExpectRows != c.Counts.Source {
		return fault.New(events.CodeSourceIncomplete, "%s has %d rows and the request expects %d; ask again once it is completely filled",
			p.Source.Name, c.Counts.Source, *c.ExpectRows)
	}
	if c.found.Faults = firstFault.Valid; c.found.Faults {
		if err := c.countFaults(ctx); err != nil {
			return err
		}
	}
	if len(p.Keys) > 0 {
		return nil
	}
	if c.Counts.Rejected += c.faulty; c.Counts.Rejected == 0 {
		return nil
	}
	if err := c.readRejects(ctx, p.SourceRejects); err != nil {
		return err
	}
	return fault.New(events.CodeTooManyRejects, "%s, and without keys nothing tells which target rows they stand for; mend them, or set keys", c.describeRejects())
}

func (c *Comparison) countFaults(ctx context.Context) error {
	p := c.Plan
	faults, err := tally[int](ctx, c.Session, p.Faults())
	for _, number := range slices.Backward(slices.Sorted(maps.Keys(faults))) {
		if c.faulty += faults[number]; p.Keyless(number) {
			c.keyless += faults[number]
		}
		if p.UnreadableKey(number) {
			c.suspended = "a rejected row's key cannot be read: " + p.Fault(number).Reason()
		}
	}
	return err
}

// sift takes the rejects and duplicates out of the comparison.
func (c *Comparison) sift(ctx context.Context) error {
	p := c.Plan
	if len(p.Keys) > 0 {
		if err := c.siftByKey(ctx); err != nil {
			return err
		}
	}
	n := c.Counts
	switch limit := p.Definition.MaxRejects; {
	case n.Rejected > 0 && c.usable() == 0:
		c.refuse(events.CodeTooManyRejects, "no row is usable: %s; see `deltaworker rejects`", c.describeRejects())
	case limit != nil && n.Rejected > *limit:
		c.refuse(events.CodeTooManyRejects, "%s, and maxRejects is %d; see `deltaworker rejects`", c.describeRejects(), *limit)
	}
	return nil
}

func (c *Comparison) siftByKey(ctx context.Context) (err error) {
	p := c.Plan
	if c.Counts.Rejected += c.keyless; c.keyless > 0 {
		if err := c.readRejects(ctx, p.SourceRejects); err != nil {
			return err
		}
	}
	if !p.TargetUnique {
		if c.targetRepeats, err = c.keys(ctx, p.TargetRepeats(namedKeys)); err != nil {
			return err
		}
	}
	// Most sources have no duplicates, and comparing with the whole of a target that
	// has none shows as much at no cost. Bad rows and held keys cannot wait for that.
	onlyKeyless := c.keyless == c.faulty && c.copied.rows == 0
	if c.unsifted = onlyKeyless && p.OneRowAKey && !p.SourceUnique && c.targetRepeats == "" && p.FindsEveryDelete(); c.unsifted {
		return nil
	}
	return c.judgeOddKeys(ctx)
}

// judgeOddKeys sets aside the rows of the keys that have several, or a bad one.
func (c *Comparison) judgeOddKeys(ctx context.Context) error {
	p := c.Plan
	find, copyRejects := p.FindOddKeys(c.found), len(c.copied.keys) > 0
	if find == "" && !copyRejects {
		return nil
	}
	if !copyRejects { // or HoldKeys has made it
		if err := c.Create(ctx, p.OddKeys()); err != nil {
			return err
		}
	}
	if err := c.Session.Exec(ctx, find); err != nil {
		return err
	}
	if odd, err := c.number(ctx, p.Count(p.OddKeys())); err != nil || odd == 0 {
		return err
	}

	if err := c.fill(ctx, p.SetAside(c.found, copyRejects)); err != nil {
		return err
	}
	c.found.Aside = true
	verdicts, err := tally[plan.Verdict](ctx, c.Session, p.Verdicts())
	if err != nil {
		return err
	}
	c.Counts.Duplicates = verdicts[plan.Duplicate]
	c.Counts.Rejected += verdicts[plan.Rejected]
	if verdicts[plan.Rejected] > 0 {
		if err := c.readRejects(ctx, p.AsideRejects); err != nil {
			return err
		}
	}
	if verdicts[plan.Conflict] == 0 {
		return nil
	}
	keys, err := c.keys(ctx, p.Conflicts(namedKeys))
	if err != nil {
		return err
	}
	return fault.New(events.CodeDuplicateKey, "%s has rows that differ for %s; set newestBy to choose among them, or mend the source", p.Source.Name, keys)
}
