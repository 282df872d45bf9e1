package delta

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/deltaworker/deltaworker/delta/internal/engine"
	"github.com/deltaworker/deltaworker/delta/internal/fault"
	"github.com/deltaworker/deltaworker/delta/internal/plan"
	"github.com/deltaworker/deltaworker/events"
)

// write is a statement of one load.
type write struct {
	load      *load
	statement engine.SQL
	// judge, if set, makes the statement a count, and is given any but 0.
	judge func(rows int64) error
}

func (w write) run(ctx context.Context) error {
	if w.judge == nil {
		return w.load.session.Exec(ctx, w.statement)
	}
	var rows int64
	if err := w.load.session.Query(w.statement).Scan(ctx, &rows); err != nil || rows == 0 {
		return err
	}
	return w.judge(rows)
}

// apply stores each load's differences as a batch, and makes the targets agree.
func (t *transaction) apply(ctx context.Context) (err error) {
	contexts := map[*load]context.Context{}
	for _, l := range t.active() {
		var done func(error)
		contexts[l], done = l.observe(ctx, events.StepApply)
		defer func() { done(err) }()
	}
	for _, w := range t.writes() {
		if err := w.run(contexts[w.load]); err != nil {
			return w.load.blame(events.StepApply, err)
		}
	}
	return nil
}

// writes lists the statements of apply. For one table they come to deletes,
// then updates, then inserts. For tables tied by foreign keys they are woven
// so that the keys hold throughout: a row that is still referred to is deleted
// last, once its children have gone or moved.
func (t *transaction) writes() []write {
	now := time.Now().UTC().Truncate(time.Second)
	var writes []write
	var applied []*load
	for _, l := range t.active() {
		l.batchDate = now
		writes = append(writes, write{load: l, statement: l.plan.MakeRoom(l.batchNo, now)})
		if l.comparison.Counts.Delta > 0 {
			writes = append(writes, write{load: l, statement: l.plan.Store(l.batchNo, now)})
		}
		if l.Definition.UpdateTarget {
			applied = append(applied, l)
		}
	}
	add := func(l *load, statement engine.SQL, actions ...plan.Action) {
		if slices.ContainsFunc(actions, func(a plan.Action) bool { return l.comparison.Actions[a] > 0 }) {
			writes = append(writes, write{load: l, statement: statement})
		}
	}
	parentsFirst := engine.ParentsFirst(applied, func(l *load) *engine.Table { return l.plan.Target })

	for _, l := range slices.Backward(parentsFirst) {
		add(l, l.plan.Delete(now, l.referrersAmong(applied), plan.Delete), plan.Delete)
		writes = append(writes, l.cascadeChecks(applied, plan.Replace)...)
		add(l, l.plan.Delete(now, nil, plan.Replace), plan.Replace)
	}
	for _, l := range parentsFirst {
		// In a table that refers to itself, an update may point a row at a new one.
		insertFirst := len(l.referrersAmong([]*load{l})) > 0
		if insertFirst {
			add(l, l.plan.Insert(), plan.Insert)
		}
		add(l, l.plan.Update(), plan.Update, plan.Revive)
		if !insertFirst {
			add(l, l.plan.Insert(), plan.Insert)
		}
		if l.plan.Target.Intercepts && l.comparison.Actions[plan.Insert] > 0 {
			writes = append(writes, write{l, l.plan.NotInserted(), l.warnOfDropped})
		}
	}
	for _, l := range slices.Backward(parentsFirst) {
		if len(l.referrersAmong(applied)) > 0 && l.Definition.SoftDelete == "" {
			writes = append(writes, l.cascadeChecks(applied, plan.Delete)...)
			add(l, l.plan.Delete(now, nil, plan.Delete), plan.Delete)
		}
	}
	return writes
}

// cascadeChecks keep a delete from cascading to rows that one of the loads has
// counted as staying. No batch would tell of those.
func (l *load) cascadeChecks(loads []*load, action plan.Action) (checks []write) {
	for _, key := range l.referrersAmong(loads) {
		if key.Cascades && l.comparison.Actions[action] > 0 {
			checks = append(checks, write{l, l.plan.Orphans(key, action), func(rows int64) error {
				return fault.New(events.CodeConstraint, "deleting from %s would cascade to %d rows of %s that are meant to stay; make the sources agree",
					l.plan.Target.Name, rows, key.Child)
			}})
		}
	}
	return checks
}

func (l *load) warnOfDropped(keys int64) error {
	l.warnings = append(l.warnings, fmt.Sprintf(
		"%d inserted keys are not in %s: a trigger, a rule or IGNORE_DUP_KEY has dropped or changed their rows", keys, l.plan.Target.Name))
	return nil
}

// referrersAmong lists the foreign keys from the targets of loads to this one's.
func (l *load) referrersAmong(loads []*load) []engine.ForeignKey {
	return slices.DeleteFunc(slices.Clone(l.plan.Target.Referrers), func(key engine.ForeignKey) bool {
		return !slices.ContainsFunc(loads, func(child *load) bool { return child.plan.Target.Name.Key() == key.Child.Key() })
	})
}
