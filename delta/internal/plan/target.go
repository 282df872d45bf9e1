package plan

import (
	"slices"
	"strings"

	"github.com/deltaworker/deltaworker/delta/internal/definition"
	"github.com/deltaworker/deltaworker/delta/internal/engine"
	"github.com/deltaworker/deltaworker/delta/internal/record"
)

// planTarget creates the target or adds to it, where the definition allows.
func (p *Plan) planTarget() error {
	for _, c := range p.Source.Columns {
		if p.Target.Column(c.Name) != nil || p.isSoftDelete(c.Name) || isReserved(c.Name) {
			continue
		}
		add, err := p.wantsNewColumn(c.Name, p.Source.Name.String(), p.Target)
		if err != nil {
			return err
		}
		if !add {
			continue
		}
		if err := p.checkUsable(p.Source, c); err != nil {
			return err
		}
		kind, err := p.newColumnType(c.Name, c.Type)
		if err != nil {
			return err
		}
		p.addColumn(p.Target, c.Name, kind)
	}
	if p.Target.Missing {
		return p.createTarget()
	}
	return nil
}

// wantsNewColumn decides about a column that one table has and the next lacks.
func (p *Plan) wantsNewColumn(name, has string, lacks *engine.Table) (add bool, err error) {
	def := p.Definition
	wanted := def.Columns == nil || definition.Find(listedNames(def), name) >= 0
	switch {
	case p.Target.Missing || def.OnNewColumn == definition.AddNewColumn:
		return wanted, nil
	case definition.Find(def.Ignore, name) >= 0:
	case def.OnNewColumn == definition.FailOnNewColumn:
		return false, def.Invalid("onNewColumn", "%s has a column %s that %s lacks; add it there, list it in ignore, or set onNewColumn to add or warn",
			has, definition.Quote(name), lacks.Name)
	case def.Columns == nil:
		p.warn("%s has a column %s that %s lacks, so it is not loaded; add it there, list it in ignore, or set onNewColumn: add",
			has, definition.Quote(name), lacks.Name)
	}
	return false, nil
}

// newColumnType is the type for a column that the worker creates: the one in
// the definition, or else the one that it came with.
func (p *Plan) newColumnType(name string, came engine.Type) (engine.Type, error) {
	kind, err := p.ownType(p.listed(name), came)
	if err == nil && kind.Kind == record.Text && kind.Length == 0 && p.Target.Missing && definition.Find(namedKeys(p.Definition), name) >= 0 {
		// 450 characters are the 900 bytes at which SQL Server's clustered keys stop.
		key := engine.MustType(p.dialect, "nvarchar(450)")
		key.Collation = kind.Collation
		return key, nil
	}
	return kind, err
}

func (p *Plan) createTarget() error {
	def := p.Definition
	if def.SoftDelete != "" {
		p.addColumn(p.Target, def.SoftDelete, engine.MustType(p.dialect, "bit"))
	}
	var keys []string
	for _, name := range namedKeys(def) {
		c := p.Target.Column(name)
		if c == nil {
			return p.noSuchColumn("keys", name, p.Source)
		}
		if !slices.Contains(keys, c.Name) {
			c.Nullable, keys = false, append(keys, c.Name)
		}
	}
	if keys == nil {
		p.create(p.Target)
		return nil
	}
	p.Target.Indexes = []engine.Index{{Columns: keys, Unique: true, Primary: true}}
	p.create(p.Target, "PRIMARY KEY ("+engine.List(engine.QuoteAll(p.dialect, keys)...)+")")
	return nil
}

func (p *Plan) isSoftDelete(name string) bool {
	return strings.EqualFold(name, p.Definition.SoftDelete)
}
