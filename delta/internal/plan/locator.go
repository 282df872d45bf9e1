package plan

import (
	"strings"

	"github.com/deltaworker/deltaworker/delta/internal/engine"
)

// chooseLocator finds what tells the target's rows apart, for an engine that deletes them one by one.
func (p *Plan) chooseLocator() error {
	def, names := p.Definition, p.grammar.RowIDs
	if len(names) == 0 || len(p.Target.Locator) > 0 {
		return nil
	}
	for _, name := range names {
		if p.Target.Column(name) == nil {
			p.Target.Locator = []engine.Column{{Name: name}}
			return nil
		}
	}
	if !def.Deletes || def.SoftDelete != "" || !def.UpdateTarget {
		return nil
	}
	return def.Invalid("target", "%s has the columns %s, which hide the row id that a delete needs; rename one of them",
		p.Target.Name, strings.Join(names, ", "))
}

// locatorSlots are those that [engine.Grammar.RowIDs] lists.
func (p *Plan) locatorSlots() engine.Slots {
	var locator, parts, located []engine.SQL
	for i, c := range p.Target.Locator {
		// A name of our own, or in a table that is called "new" a column would be compared with itself.
		column, part := p.dialect.Quote(c.Name), "__dw_part"+engine.Int(i+1)
		var collate engine.SQL
		if c.Type.Collation != "" {
			collate = " COLLATE " + p.dialect.Quote(c.Type.Collation)
		}
		locator, parts = append(locator, "t."+column+collate), append(parts, part)
		located = append(located, column+collate+" = NEW."+part)
	}
	return engine.Slots{"locator": list(locator), "parts": list(parts), "located": engine.And(located...)}
}
