package engine

import "context"

// Right is something that a login may do to a table, as GRANT spells it.
type Right SQL

// The rights. Alter is asked for only where [Warden.IdentityRights] has it.
const (
	Select Right = "SELECT"
	Insert Right = "INSERT"
	Update Right = "UPDATE"
	Delete Right = "DELETE"
	Alter  Right = "ALTER"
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
	// Login is who the engine is connected as.
	Login(ctx context.Context) (string, error)
	// Grants is the least that lets a login connect and meet the needs.
	Grants(ctx context.Context, login string, needs []Need) ([]SQL, error)
	// Lacking is the part of Grants that the engine's own login has yet to be
	// given. The tables must exist.
	Lacking(ctx context.Context, needs []Need) ([]SQL, error)
	// MayCreate reports whether the engine's own login can make tables in a schema, or make the schema.
	MayCreate(ctx context.Context, schema string) (bool, error)
}
