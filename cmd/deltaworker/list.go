package main

import (
	"github.com/deltaworker/deltaworker/cmd/deltaworker/internal/display"
)

// list prints items as JSON lines, or as a table unless there are none. A
// column whose header is empty is left out.
func list[Item any](a *app, items []Item, header []string, cells func(Item) []string) error {
	if a.json || len(items) == 0 {
		for _, item := range items {
			if err := display.JSON(a.stdout, item); err != nil {
				return err
			}
		}
		return nil
	}
	shown := func(row []string) (kept []string) {
		for i, cell := range row {
			if header[i] != "" {
				kept = append(kept, cell)
			}
		}
		return kept
	}
	table := display.NewTable(a.stdout, shown(header)...)
	for _, item := range items {
		table.Row(shown(cells(item))...)
	}
	return table.Flush()
}

// headerIf is the header of a column that is not always worth its room.
func headerIf(shown bool, header string) string {
	if shown {
		return header
	}
	return ""
}
