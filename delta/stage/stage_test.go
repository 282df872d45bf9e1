package stage_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/deltaworker/deltaworker/delta/deltatest"
	"github.com/deltaworker/deltaworker/delta/internal/fault"
	"github.com/deltaworker/deltaworker/delta/internal/record"
	"github.com/deltaworker/deltaworker/delta/stage"
	"github.com/deltaworker/deltaworker/events"
)

const null = deltatest.Null

// folder is files by name.
type folder map[string]string

func (f folder) write(t testing.TB) string {
	t.Helper()
	root := t.TempDir()
	for name, content := range f {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return root
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text) // a buffer takes everything
	_ = w.Close()
	return packed.String()
}

// fields reads "id:int name", where no type is text.
func fields(list string) []record.Field {
	types := map[string]record.Field{
		"":          {},
		"int":       {Kind: record.Integer, Min: math.MinInt64, Max: math.MaxInt64},
		"money":     {Kind: record.Decimal, Precision: 12, Scale: 2},
		"decimal":   {Kind: record.Decimal},
		"float":     {Kind: record.Float, Precision: 53},
		"bool":      {Kind: record.Bool},
		"date":      {Kind: record.Date},
		"time":      {Kind: record.Time, Scale: 9},
		"timestamp": {Kind: record.Timestamp, Scale: 9},
		"uuid":      {Kind: record.UUID},
		"binary":    {Kind: record.Binary},
	}
	var all []record.Field
	for entry := range strings.FieldsSeq(list) {
		name, kind, _ := strings.Cut(entry, ":")
		field := types[kind]
		field.Name, field.Type = name, kind
		all = append(all, field)
	}
	return all
}

func spell(kind record.Kind, v record.Value) string {
	if v.Null {
		return null
	}
	switch kind {
	case record.Bool, record.Integer:
		return strconv.FormatInt(v.Int, 10)
	case record.Float:
		return strconv.FormatFloat(v.Float, 'g', -1, 64)
	case record.Date:
		return v.Time.Format(time.DateOnly)
	case record.Time:
		return v.Time.Format("15:04:05.999999999")
	case record.Timestamp:
		return v.Time.Format("2006-01-02 15:04:05.999999999")
	case record.Binary:
		return fmt.Sprintf("0x%X", v.Bytes)
	default:
		return v.Text
	}
}

// reading is a copy as far as the rows that would go to the database.
type reading struct {
	options stage.Options
	copy    record.Copy
	file    string
	// fields is nil for the files' own columns.
	fields []record.Field
	reject func(record.BadRow) error
}

// run gives each row as its cells with | between them.
func (r reading) run(t testing.TB) (rows, warnings []string, err error) {
	t.Helper()
	dataset, err := stage.New(r.options).Open(t.Context(), r.copy, r.file)
	if err != nil {
		return nil, nil, err
	}
	defer dataset.Close()
	if r.fields == nil {
		r.fields = dataset.Columns()
	} else {
		var names []string
		for _, field := range r.fields {
			names = append(names, field.Name)
		}
		if err := dataset.Expect(t.Context(), names); err != nil {
			return nil, nil, err
		}
	}
	reader, err := dataset.Read(t.Context(), r.fields, r.reject)
	must(t, err)
	defer reader.Close()
	for {
		values, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return rows, reader.Warnings(), nil
		}
		if err != nil {
			return rows, nil, err
		}
		cells := make([]string, len(values))
		for i, v := range values {
			cells[i] = spell(r.fields[i].Kind, v)
		}
		rows = append(rows, strings.Join(cells, "|"))
	}
}

// gives checks the rows, and returns the warnings.
func (r reading) gives(t testing.TB, want ...string) string {
	t.Helper()
	rows, warnings, err := r.run(t)
	must(t, err)
	if diff := cmp.Diff(want, rows); diff != "" {
		t.Errorf("rows (-want +got):\n%s", diff)
	}
	return strings.Join(warnings, "\n")
}

func (r reading) fails(t testing.TB, code events.Code, parts ...string) {
	t.Helper()
	rows, _, err := r.run(t)
	if err == nil {
		t.Fatalf("got the rows %.100q, want %s", rows, code)
	}
	if got := fault.Of(err).Code; got != code {
		t.Errorf("got %s, want %s: %v", got, code, err)
	}
	contains(t, err.Error(), parts...)
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from: %s", part, text)
		}
	}
}

// oneFile is a reading of a single file.
func oneFile(t testing.TB, name, content, columns string, settings record.Copy) reading {
	t.Helper()
	settings.Path = filepath.Join(folder{name: content}.write(t), name)
	return reading{copy: settings, fields: fields(columns)}
}
