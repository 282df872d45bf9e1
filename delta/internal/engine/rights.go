package engine

import "context"

// Right is something that a login may do to a table, as GRANT spells it.
type Right = SQL

// The rights that every engine with logins has.
const (
	Select Right = "SELECT"
	Insert Right = "INSERT"
	Update Right = "UPDATE"
	Delete Right = "DELETE"
)

// Need is the rights that loads need on one table, which may not exist yet.
type Need struct {
	Table  Name
	Rights []Right
	// Numbered is true when inserts bring their own values for an identity column.
	Numbered bool
}

// Warden is what an [Engine] that has logins knows of their rights.
type Warden interface {
	// Grants is the least that lets a login meet the needs. Statements may repeat.
	Grants(ctx context.Context, login string, needs []Need) ([]SQL, error)
	// Lacking is the part of Grants that the engine's own login has yet to be given.
	Lacking(ctx context.Context, needs []Need) ([]SQL, error)
	// MayCreate reports whether the engine's own login can make tables in a schema, or make the schema.
	MayCreate(ctx context.Context, schema string) (bool, error)
}

// Grant is the statement that gives a login rights on an object, or nothing if there are no rights.
func Grant(d Dialect, rights []Right, object SQL, login string) SQL {
	if len(rights) == 0 {
		return ""
	}
	return "GRANT " + Join(rights, ", ") + " ON " + object + " TO " + d.Quote(login)
}
