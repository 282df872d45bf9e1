package stage

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/deltaworker/deltaworker/delta/internal/record"
	"github.com/deltaworker/deltaworker/delta/stage/internal/format"
)

// pick finds the columns that have a name: exactly, else ignoring case, else
// ignoring spaces, hyphens, underscores and colons too.
func pick(columns []record.Field, name string) (found []int) {
	folded := format.Fold(name)
	for _, same := range []func(string) bool{
		func(other string) bool { return other == name },
		func(other string) bool { return strings.EqualFold(other, name) },
		func(other string) bool { return format.Fold(other) == folded },
	} {
		for i, column := range columns {
			if column.Name != "" && same(column.Name) {
				found = append(found, i)
			}
		}
		if found != nil {
			break
		}
	}
	return found
}

// pickOne is pick for a name that must not be in doubt. It gives -1 if there is no such column.
func pickOne(columns []record.Field, name string) (int, error) {
	switch found := pick(columns, name); len(found) {
	case 0:
		return -1, nil
	case 1:
		return found[0], nil
	default:
		return -1, fmt.Errorf("columns %d and %d could both be %q; rename one, or choose with copy.map", found[0]+1, found[1]+1, name)
	}
}

// rename applies copy.map. A column whose own name another has taken loses it.
// It also returns the first mapped column that is missing, if any.
func rename(columns []record.Field, mapping map[string]string) (renamed []record.Field, missing string, err error) {
	renamed = slices.Clone(columns)
	for _, to := range mapping {
		for _, i := range pick(columns, to) {
			renamed[i].Name = ""
		}
	}
	for _, from := range slices.Sorted(maps.Keys(mapping)) {
		i, err := pickOne(columns, from)
		switch {
		case err != nil:
			return nil, "", err
		case i >= 0:
			renamed[i].Name = mapping[from]
		case missing == "":
			missing = from
		}
	}
	return renamed, missing, nil
}

func listNames(columns []record.Field) string {
	const most = 20
	var names []string
	for _, column := range columns[:min(len(columns), most)] {
		names = append(names, show(column.Name))
	}
	if len(columns) > most {
		names = append(names, "…")
	}
	return strings.Join(names, ", ")
}

// show quotes a file's text for a message, cut to a length that a log can take.
func show(text string) string {
	const most = 80
	if len(text) <= most {
		return strconv.Quote(text)
	}
	return strconv.Quote(strings.ToValidUTF8(text[:most], "")) + "…"
}
