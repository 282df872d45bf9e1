package plan

import (
	"slices"

	"github.com/deltaworker/deltaworker/delta/internal/definition"
	"github.com/deltaworker/deltaworker/delta/internal/engine"
	"github.com/deltaworker/deltaworker/delta/internal/record"
)

// assignRoles finds the columns that the definition names for a purpose.
func (p *Plan) assignRoles() error {
	def := p.Definition
	if err := p.chooseKeys(); err != nil {
		return err
	}
	if err := p.chooseCompared(); err != nil {
		return err
	}
	var err error
	if p.within, err = p.mapped("deleteWithin", def.DeleteWithin); err != nil {
		return err
	}
	if def.NewestBy != "" {
		newest, err := p.mapped("newestBy", []string{def.NewestBy})
		if err != nil {
			return err
		}
		p.newest = newest[0]
	}
	if err := p.chooseSoftDelete(); err != nil {
		return err
	}
	return p.chooseJoin()
}

func (p *Plan) chooseKeys() (err error) {
	def := p.Definition
	if def.Keys == nil && def.Columns == nil {
		p.Keys, _ = p.mapped("keys", p.Target.PrimaryKey()) // none, if the source lacks a part of it
	} else if p.Keys, err = p.mapped("keys", namedKeys(def)); err != nil {
		return err
	}
	for _, c := range p.Keys {
		c.key = true
	}
	return nil
}

func (p *Plan) chooseCompared() error {
	def := p.Definition
	chosen, err := p.mapped("compare", def.Compare)
	if err != nil {
		return err
	}
	chosen = append(chosen, only(p.Columns, func(c *Column) bool { return c.listed.Compare != nil && *c.listed.Compare })...)

	// Ignoring a column that only the source has is how its warning is silenced.
	ignore := slices.DeleteFunc(slices.Clone(def.Ignore), func(name string) bool {
		return p.Target.Column(name) == nil && (p.Source.Column(name) != nil || def.Copy != nil)
	})
	ignored, err := p.mapped("ignore", ignore)
	if err != nil {
		return err
	}
	for _, c := range p.Columns {
		declined := slices.Contains(ignored, c) || c.listed.Compare != nil && !*c.listed.Compare
		// An identity is never updated, so a difference in it would never settle.
		c.compared = (len(chosen) == 0 || slices.Contains(chosen, c)) && !declined && !c.target.Identity
	}
	return nil
}

func (p *Plan) chooseSoftDelete() error {
	def := p.Definition
	if def.SoftDelete == "" {
		return nil
	}
	if p.softDelete = p.Target.Column(def.SoftDelete); p.softDelete == nil {
		return p.noSuchColumn("softDelete", def.SoftDelete, p.Target)
	}
	c := p.softDelete
	switch {
	case c.Generated || c.Identity:
		return def.Invalid("softDelete", "the server writes %s itself; name another column", c.Name)
	case isFlag(c.Type):
	case !slices.Contains([]record.Kind{record.Date, record.Timestamp, record.Instant}, c.Type.Kind):
		return def.Invalid("softDelete", "%s is %s; name a bit, integer, date or timestamp column", c.Name, c.Type.Declared)
	case !c.Nullable:
		return def.Invalid("softDelete", "%s is NOT NULL, but a timestamp is NULL while its row lives; allow NULL, or use a flag", c.Name)
	}
	return nil
}

func isFlag(t engine.Type) bool { return t.Kind == record.Bool || t.Kind == record.Integer }

// chooseJoin settles what rows are matched by, and what indexes promise of that.
func (p *Plan) chooseJoin() error {
	def := p.Definition
	if len(p.Keys) == 0 {
		for _, field := range []struct {
			name string
			set  bool
		}{{"newestBy", p.newest != nil}, {"deletes", !def.Deletes}, {"softDelete", p.softDelete != nil}} {
			if field.set {
				return def.Invalid(field.name, "needs keys, and %s has no primary key that the source fills; list them in keys", p.Target.Name)
			}
		}
		if p.joined = only(p.Columns, func(c *Column) bool { return c.compared }); len(p.joined) == 0 {
			return def.Invalid("keys", "there are no keys and no columns to compare; list the keys")
		}
		return nil
	}

	p.joined = p.Keys
	isKey := func(name string) bool { return slices.Contains(NamesOfColumns(p.Keys), name) }
	// Some engines let NULL repeat in a unique index, so only one without NULL is proof.
	p.TargetUnique = hasUnique(p.Target, func(c *engine.Column) bool { return isKey(c.Name) && !c.Nullable })
	p.OneRowAKey = p.newest != nil || hasUnique(p.Target, func(c *engine.Column) bool { return isKey(c.Name) })
	p.SourceUnique = hasUnique(p.Staging(), func(c *engine.Column) bool {
		return !c.Nullable && slices.ContainsFunc(p.Keys, func(k *Column) bool {
			return k.source.Name == c.Name && k.source.Type == k.target.Type && k.listed.Type == ""
		})
	})
	return nil
}

// hasUnique reports whether t has a unique index whose columns all qualify.
func hasUnique(t *engine.Table, qualifies func(*engine.Column) bool) bool {
	return slices.ContainsFunc(t.Indexes, func(index engine.Index) bool {
		return index.Unique && !slices.ContainsFunc(index.Columns, func(name string) bool { return !qualifies(t.Column(name)) })
	})
}

// mapped looks up a field's names among the mapped columns.
func (p *Plan) mapped(field string, names []string) ([]*Column, error) {
	var found []*Column
	for _, name := range names {
		i := definition.Find(NamesOfColumns(p.Columns), name)
		switch {
		case i >= 0 && !slices.Contains(found, p.Columns[i]):
			found = append(found, p.Columns[i])
		case i >= 0:
		case p.Target.Column(name) == nil:
			return nil, p.noSuchColumn(field, name, p.Target)
		case p.Source.Column(name) == nil:
			return nil, p.noSuchColumn(field, name, p.Source)
		default:
			return nil, p.Definition.Invalid(field, "%s is not among the columns that are loaded; add it to columns, or name another", definition.Quote(name))
		}
	}
	return found, nil
}
