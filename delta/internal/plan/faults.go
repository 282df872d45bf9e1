package plan

import (
	"fmt"
	"slices"

	"github.com/deltaworker/deltaworker/delta/internal/engine"
)

// Fault is a reason to reject a row. Statements know it by its place among the
// plan's faults, from 1, and give a row the first that it has.
type Fault struct {
	Column *Column
	// Unfit is a value that does not fit; otherwise it is a NULL where none is allowed.
	Unfit bool
}

// Reason says what is wrong, for the reject table.
func (f Fault) Reason() string {
	switch c := f.Column; {
	case !f.Unfit:
		return fmt.Sprintf("%s is NULL, which the target does not allow", c.Name)
	case c.listed.Type != "":
		return fmt.Sprintf("%s does not fit %s and the target's %s", c.Name, c.Type.Declared, c.target.Type.Declared)
	default:
		return fmt.Sprintf("%s does not fit %s", c.Name, c.Type.Declared)
	}
}

// faults are ordered so that each class is a range of numbers.
type faults struct {
	all []Fault
	// unreadableKeys and keys are the last number of their classes, the second
	// of which includes the first.
	unreadableKeys, keys int
	// newest is the number of an unfit newestBy, or 0.
	newest int
}

func listFaults(p *Plan) faults {
	var f faults
	add := func(columns []*Column, unfit bool) int {
		for _, c := range columns {
			possible := unfit && p.unfit(c) != "" || !unfit && !c.target.Nullable && (c.source.Nullable || p.Staging().Work)
			if fault := (Fault{c, unfit}); possible && !slices.Contains(f.all, fault) {
				f.all = append(f.all, fault)
			}
		}
		return len(f.all)
	}
	f.unreadableKeys = add(p.Keys, true)
	f.keys = add(p.Keys, false)
	if p.newest != nil && add([]*Column{p.newest}, true) > f.keys {
		f.newest = f.keys + 1
	}
	add(p.Columns, true)
	add(p.Columns, false)
	return f
}

// unfit is the condition that the source row r has a value for the column that
// does not fit. It is empty if all do.
func (p *Plan) unfit(c *Column) engine.SQL {
	if c.read.Fallible {
		return "r." + p.dialect.Quote(c.source.Name) + " IS NOT NULL AND " + c.read.Value + " IS NULL"
	}
	return p.dialect.Stray(c.read.Value, c.target.Type)
}

// Fault looks up a number that a statement returned.
func (p *Plan) Fault(number int) Fault { return p.faults.all[number-1] }

// UnreadableKey reports whether a fault is a key that is there but does not fit.
func (p *Plan) UnreadableKey(number int) bool { return number <= p.faults.unreadableKeys }

// Keyless reports whether a fault leaves its row without a usable key.
func (p *Plan) Keyless(number int) bool { return number <= p.faults.keys }

// firstFault is the number of the first fault of the source row r, and the value to blame for it. Both are NULL for a good row.
func (p *Plan) firstFault() (number, culprit engine.SQL) {
	var numbers, culprits []engine.SQL
	for i, f := range p.faults.all {
		raw := "r." + p.dialect.Quote(f.Column.source.Name)
		condition := raw + " IS NULL"
		if f.Unfit {
			condition = p.unfit(f.Column)
			culprits = append(culprits, "WHEN "+condition+" THEN "+p.dialect.Excerpt(raw, f.Column.source.Type))
		}
		numbers = append(numbers, "WHEN "+condition+" THEN "+engine.Int(i+1))
	}
	firstOf := func(whens []engine.SQL, result engine.Column) engine.SQL {
		if len(whens) == 0 {
			return engine.Cast("NULL", result.Type.Declared)
		}
		return engine.Fill("CASE\n  {whens}\nEND", engine.Slots{"whens": engine.Join(whens, "\n")})
	}
	own := p.faultColumns()
	return firstOf(numbers, own[0]), firstOf(culprits, own[1])
}

func (p *Plan) faultColumns() []engine.Column {
	return []engine.Column{p.ownColumn("__dw_fault", "int"), p.ownColumn("__dw_culprit", "nvarchar(1000)")}
}

// Survey selects the number of source rows, and the first fault that any has, or NULL.
func (p *Plan) Survey() engine.SQL {
	fault, from := engine.SQL("s.__dw_fault"), p.sourceRows()
	if p.snapshot() == nil {
		fault, _ = p.firstFault()
		from = aliased(p.ref(p.Staging()), "r", p.grammar.Steady)
	}
	return engine.Fill(`
		SELECT
		  {rows},
		  MIN({fault})
		FROM {from}`, engine.Slots{"rows": p.count("*"), "fault": fault, "from": from})
}

// Faults selects each fault that is the first of some row, and the number of such rows.
func (p *Plan) Faults() engine.SQL {
	return engine.Fill(`
		SELECT s.__dw_fault, {count}
		FROM {source}
		WHERE s.__dw_fault IS NOT NULL
		GROUP BY s.__dw_fault`, engine.Slots{"count": p.count("*"), "source": p.sourceRows()})
}
