package stage

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/deltaworker/deltaworker/delta/internal/record"
	"github.com/deltaworker/deltaworker/delta/stage/internal/format"
	"github.com/deltaworker/deltaworker/delta/stage/internal/store"
)

// dataset is the files of one copy.
type dataset struct {
	*store.Set
	settings settings
	progress func(Progress)

	columns []record.Field
	// first is the first file that is not empty, and found how it is written.
	first string
	found format.Found
	// expected is the names given to Expect.
	expected []string
}

// findColumns reads the first file's header; for JSON Lines, which has none, all its rows.
func (d *dataset) findColumns(ctx context.Context, expected []string) error {
	d.expected = expected
	c := d.newCursor(ctx, nil)
	defer c.close()
	for {
		if err := c.openNext(); err != nil {
			return err
		}
		for d.found = c.table.Found(); d.found.Format == format.JSONLines; {
			_, err := c.table.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			if _, bad := errors.AsType[format.RowError](err); err != nil && (!bad || d.settings.MaxErrors == 0) {
				return c.failAt(err)
			}
		}
		if len(c.table.Columns()) > 0 {
			break
		}
		if err := c.emptyFile(); err != nil {
			return err
		}
	}
	if err := errors.Join(c.bind(), c.checkComplete()); err != nil {
		return err
	}
	d.first = store.Printable(c.file.Name)
	d.columns = slices.DeleteFunc(c.columns, func(column record.Field) bool { return column.Name == "" })
	return nil
}

func (d *dataset) Expect(ctx context.Context, names []string) error {
	if d.found.Format != format.CSV {
		d.expected = names
		return nil
	}
	return d.findColumns(ctx, names)
}

func (d *dataset) First() string { return d.first }

func (d *dataset) Columns() []record.Field { return d.columns }

func (d *dataset) Match(name string) (record.Field, bool) {
	// If several match, Read says so.
	found := pick(d.columns, name)
	if found == nil {
		return record.Field{}, false
	}
	// With staging columns a_b and ab, a file's a_b fills only the first.
	column := d.columns[found[0]]
	return column, column.Name == name || !slices.Contains(d.expected, column.Name)
}
