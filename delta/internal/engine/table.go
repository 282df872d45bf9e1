package engine

import (
	"slices"

	"github.com/deltaworker/deltaworker/delta/internal/record"
)

// Table is a table or view as the catalogue has it.
type Table struct {
	Name Name
	// Missing is true when there is no such table, and SchemaMissing when
	// there is no such schema either.
	Missing, SchemaMissing bool
	View                   bool
	// Work is true for a temporary table; see [Ref].
	Work bool
	// CanTruncate is true when the login may empty the table the quick way.
	CanTruncate bool

	Columns []Column
	// Indexes leaves out those that are filtered or on expressions.
	Indexes []Index
	// Referrers are the foreign keys that point at this table.
	Referrers []ForeignKey
	// Locator is the columns that identify a row, on engines whose DELETE needs them.
	Locator []string
}

// Column is a column of a [Table].
type Column struct {
	Name       string
	Type       Type
	Nullable   bool
	HasDefault bool
	Identity   bool
	// Generated is true when only the server writes the column: computed,
	// rowversion and period columns.
	Generated bool
	// CodePage is that of a text column's collation, on engines that have them.
	CodePage int
	// Refusal, if set, says why the column cannot take part in a load.
	Refusal string
}

// Type is a column's type. Only engines make one, so Declared is safe to run.
type Type struct {
	// Name is the engine's name for the base type, in lower case and with no size.
	Name string
	// Declared is how to declare a column that holds the same values, collation aside.
	Declared SQL
	Kind     record.Kind
	// Length is in characters for text and bytes for binary; 0 is no limit.
	Length           int
	Precision, Scale int
	// Collation is empty for the default, and for types that have none.
	Collation string
}

// Index is an index or key constraint.
type Index struct {
	Name    string
	Columns []string
	// Unique is true only if the index tells values apart as its columns do.
	Unique  bool
	Primary bool
}

// ForeignKey is a reference from Child's ChildColumns to a table's Columns.
type ForeignKey struct {
	Child        Name
	ChildColumns []string
	Columns      []string
	// Cascades is true when deleting a parent deletes or changes its children.
	Cascades bool
}

// Column finds a column by name, or returns nil.
func (t *Table) Column(name string) *Column {
	if i := Pick(t.Columns, func(c Column) string { return c.Name }, name); i >= 0 {
		return &t.Columns[i]
	}
	return nil
}

// ColumnNames lists the columns in order.
func (t *Table) ColumnNames() []string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	return names
}

// PrimaryKey returns the primary key's columns, or nil.
func (t *Table) PrimaryKey() []string {
	if i := slices.IndexFunc(t.Indexes, func(x Index) bool { return x.Primary }); i >= 0 {
		return t.Indexes[i].Columns
	}
	return nil
}

// Clone returns a copy whose columns can be changed.
func (t *Table) Clone() *Table {
	clone := *t
	clone.Columns = slices.Clone(t.Columns)
	return &clone
}

// PickName is [Pick] for tables: it chooses among those that a catalogue found
// for name when ignoring case.
func PickName(found []Name, name Name) int {
	return Pick(found, Name.String, name.String())
}

// ParentsFirst orders items so that a table comes before those that refer to
// it. Otherwise, and within a cycle, the order stays as given.
func ParentsFirst[Item any](items []Item, tableOf func(Item) *Table) []Item {
	ordered := make([]Item, 0, len(items))
	seen := make([]bool, len(items))
	var place func(child int)
	place = func(child int) {
		if seen[child] {
			return
		}
		seen[child] = true
		name := tableOf(items[child]).Name.Key()
		for parent, item := range items {
			if slices.ContainsFunc(tableOf(item).Referrers, func(k ForeignKey) bool { return k.Child.Key() == name }) {
				place(parent)
			}
		}
		ordered = append(ordered, items[child])
	}
	for i := range items {
		place(i)
	}
	return ordered
}
