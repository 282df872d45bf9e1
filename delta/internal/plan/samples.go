package plan

import (
	"github.com/deltaworker/deltaworker/delta/internal/engine"
)

// ChangesByColumn selects, for each column, the number of updates that change it.
// It is for a preview.
func (p *Plan) ChangesByColumn() engine.SQL {
	counts := make([]engine.SQL, len(p.Columns))
	for i, c := range p.Columns {
		counts[i] = p.count("CASE WHEN " + p.same(c, c.of("d"), "d."+oldColumn(i)) + " THEN NULL ELSE 1 END")
	}
	return engine.Fill(`
		SELECT
		  {counts}
		FROM {diff} AS d
		WHERE {updates}`, engine.Slots{"counts": list(counts), "diff": p.ref(p.differences()), "updates": is("d", Update)})
}

// Samples selects the first differences with some actions: the row, then its
// old values. It is for a preview, and also returns the types of the result.
func (p *Plan) Samples(limit int, actions ...Action) (engine.SQL, []engine.Type) {
	var row, old []engine.SQL
	var types []engine.Type
	for i, c := range p.Columns {
		row = append(row, p.dialect.Readable(c.of("d"), c.target.Type))
		old = append(old, p.dialect.Readable("d."+oldColumn(i), c.target.Type))
		types = append(types, c.target.Type)
	}
	return p.top(limit, `
		{columns}
		FROM {diff} AS d
		WHERE {actions}
		ORDER BY {keys}`, engine.Slots{
		"columns": list(row, old), "diff": p.ref(p.differences()), "actions": is("d", actions...), "keys": list(p.keys("d", p.joined)),
	}), append(types, types...)
}
