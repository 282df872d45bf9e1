package sqlite

import (
	"context"
	"slices"
)

func (f *file) Schemas(ctx context.Context) ([]string, error) {
	names, err := f.Session().Query(tablesQuery).Strings(ctx)
	for i, name := range names {
		names[i] = split(name).Schema
	}
	slices.Sort(names)
	return slices.Compact(names), err
}
