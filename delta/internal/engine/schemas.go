package engine

import "context"

// SchemaLister is an [Engine] whose tables can be found without knowing a name.
type SchemaLister interface {
	// Schemas lists those that may have users' tables.
	Schemas(ctx context.Context) ([]string, error)
}
