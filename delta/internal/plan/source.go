package plan

import (
	"fmt"
	"slices"

	"github.com/deltaworker/deltaworker/delta/internal/engine"
	"github.com/deltaworker/deltaworker/delta/internal/record"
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
func (p *Plan) UnreadableKey(number int) bool { return number > 0 && number <= p.faults.unreadableKeys }

// Setup returns what the conversions need on the connection.
func (p *Plan) Setup() []engine.SQL {
	return distinct(each(p.Columns, func(c *Column) engine.SQL { return c.read.Setup }))
}

// converted selects the source's rows in the target's names and types. Each has
// its first fault, or NULL, and the value to blame.
func (p *Plan) converted(hint engine.SQL) engine.SQL {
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
	var unrounded engine.SQL
	if p.roundsNewest() {
		unrounded = "r." + p.dialect.Quote(p.newest.source.Name) + " AS __dw_newest"
	}
	return engine.Fill(`
		SELECT
		  {columns},
		  {fault} AS __dw_fault,
		  {last}
		FROM {source} AS r {hint}`, engine.Slots{
		"columns": list(named(each(p.Columns, func(c *Column) engine.SQL { return c.read.Value }), p.Columns)),
		"fault":   firstOf(numbers, own[0]),
		"last":    engine.Join(with(firstOf(culprits, own[1])+" AS __dw_culprit", unrounded), ",\n"),
		"source":  p.ref(p.Staging()),
		"hint":    hint,
	})
}

// roundsNewest is true when two values of newestBy may become one as they are
// converted. Rows are then ranked by the source's own value too.
func (p *Plan) roundsNewest() bool {
	if p.newest == nil {
		return false
	}
	from, to := p.newest.source.Type, p.newest.Type
	return from != to && to.Kind != record.Text && p.dialect.KeyType(from) == from
}

func (p *Plan) faultColumns() []engine.Column {
	return []engine.Column{p.ownColumn("__dw_fault", "int"), p.ownColumn("__dw_culprit", "nvarchar(1000)")}
}

// snapshot returns the work table that the source is copied to, or nil if it is
// read in place. A view may be slow or give other rows each time, and
// conversions that can fail are too dear to repeat.
func (p *Plan) snapshot() *engine.Table {
	if !p.Source.View && !slices.ContainsFunc(p.Columns, func(c *Column) bool { return c.read.Fallible }) {
		return nil
	}
	own := p.faultColumns()
	if p.roundsNewest() {
		own = append(own, engine.Column{Name: "__dw_newest", Type: p.newest.source.Type, Nullable: true})
	}
	return p.rowTable("source", own...)
}

// Snapshot reads the source once into a work table, if it should be.
func (p *Plan) Snapshot() (Fill, bool) {
	t := p.snapshot()
	if t == nil {
		return Fill{}, false
	}
	hint := p.grammar.Consistent
	if p.Source.NoHints {
		hint = ""
	}
	return Fill{t, []engine.SQL{p.insert(t, "{rows}", engine.Slots{"rows": p.converted(hint)}), p.Analyze(t)}}, true
}

// sourceRows is the converted source, for FROM.
func (p *Plan) sourceRows() engine.SQL {
	if t := p.snapshot(); t != nil {
		return p.ref(t)
	}
	return subquery("{rows}", engine.Slots{"rows": p.converted(p.grammar.Steady)})
}

// Survey selects the number of source rows, how many have a fault, and the first such fault.
func (p *Plan) Survey() engine.SQL {
	return engine.Fill(`
		SELECT {rows}, {faulty}, COALESCE(MIN(s.__dw_fault), 0)
		FROM {source} AS s`, engine.Slots{"rows": p.count("*"), "faulty": p.count("s.__dw_fault"), "source": p.sourceRows()})
}

// Found is what a comparison has learnt of the source so far. Statements leave
// out the work that it shows to be needless.
type Found struct {
	// Faults is true when any row has one.
	Faults bool
	// Aside is true when rows have been set aside.
	Aside bool
}

// hasKey is the condition that the source row s has a usable key.
func (p *Plan) hasKey(found Found) engine.SQL {
	if !found.Faults || p.faults.keys == 0 {
		return ""
	}
	return "(s.__dw_fault IS NULL OR s.__dw_fault > " + engine.Int(p.faults.keys) + ")"
}

// usable is the source's rows that are neither rejects nor duplicates, for FROM.
func (p *Plan) usable(found Found) engine.SQL {
	slots := engine.Slots{"columns": list(values("s", p.Columns)), "source": p.sourceRows()}
	switch {
	case found.Aside:
		slots["where"] = engine.Where(p.hasKey(found), "NOT "+p.listedIn(p.OddKeys(), p.Keys, "s"))
		slots["kept"] = p.keptRows()
		return subquery(`
			SELECT
			  {columns}
			FROM {source} AS s
			{where}
			UNION ALL
			{kept}`, slots)
	case p.hasKey(found) != "":
		slots["where"] = engine.Where(p.hasKey(found))
		return subquery(`
			SELECT
			  {columns}
			FROM {source} AS s
			{where}`, slots)
	}
	return p.sourceRows()
}
