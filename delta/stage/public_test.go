package stage_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/deltaworker/deltaworker/delta"
	"github.com/deltaworker/deltaworker/delta/deltatest"
	"github.com/deltaworker/deltaworker/events"
)

// public finds a folder of the public data sets, which are kept beside the checkout.
func public(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join("..", "..", "..", "shared", "public", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("skipped without the public data: %v", err)
	}
	return path
}

// creating copies a file into a new table with the file's own columns.
func creating(path string) delta.Job {
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	job := jobFor("t_"+name, path)
	job.Definition.CreateTarget = true
	return job
}

func testSP500(t *testing.T, db loader) {
	root := public(t, "sp500")
	for _, day := range []struct {
		file    string
		changes [3]int64
	}{
		{"2023-04-13.csv", [3]int64{503, 0, 0}},
		{"2024-04-18.csv", [3]int64{22, 82, 22}},
		{"2025-04-03.csv", [3]int64{16, 58, 16}},
		{"2026-04-20.csv", [3]int64{23, 14, 23}},
		{"2026-08-08.csv", [3]int64{8, 8, 8}},
	} {
		job := creating(root)
		job.Definition.Keys, job.File = []string{"Symbol"}, day.file
		counts := db.loads(t, job)
		equal(t, [3]int64{counts.Inserted, counts.Updated, counts.Deleted}, day.changes)
		equal(t, counts.Source, 503)
	}

	db.Create(t, "dbo.Added", "Symbol varchar(10) NOT NULL PRIMARY KEY", "DateAdded date")
	job := jobFor("Added", filepath.Join(root, "2023-04-13.csv"))
	db.refuses(t, job, events.CodeBadFile, "line 188", `"2009"`)
	job.Definition.Copy.MaxErrors = 1
	db.refuses(t, job, events.CodeBadFile, "line 418", `"2001?"`)
	job.Definition.Copy.MaxErrors = 2
	equal(t, db.loads(t, job), events.Counts{Source: 503, Inserted: 501, Rejected: 2, Delta: 501})
}

func testCSVSpectrum(t *testing.T, db loader) {
	files, err := filepath.Glob(filepath.Join(public(t, "csv-spectrum"), "*.csv"))
	must(t, err)
	equal(t, len(files), 11)
	for _, file := range files {
		expected, err := os.ReadFile(strings.TrimSuffix(file, "csv") + "json")
		must(t, err)
		content, err := os.ReadFile(file)
		must(t, err)
		// A copy of newlines_crlf.csv may have had its line ends changed on the way.
		if !bytes.Contains(content, []byte("\r")) {
			expected = bytes.ReplaceAll(expected, []byte(`\r`), nil)
		}
		var objects []map[string]string
		must(t, json.Unmarshal(expected, &objects))
		names := slices.Sorted(maps.Keys(objects[0]))
		want := make([]deltatest.Row, len(objects))
		for i, object := range objects {
			for _, name := range names {
				want[i] = append(want[i], object[name])
			}
		}
		slices.SortFunc(want, slices.Compare)

		job := creating(file)
		db.loads(t, job)
		db.holds(t, "SELECT ["+strings.Join(names, "], [")+"] FROM "+job.Definition.Target, want...)
	}
}

func testParquetTesting(t *testing.T, db loader) {
	root := public(t, "parquet-testing")
	into := func(name string, columns ...string) delta.Job {
		table := strings.ReplaceAll(name, ".", "_")
		db.Create(t, "dbo."+table, columns...)
		return jobFor(table, filepath.Join(root, name+".parquet"))
	}

	for _, name := range []string{"delta_encoding_optional_column", "delta_encoding_required_column"} {
		expected, err := os.ReadFile(filepath.Join(root, name+"_expect.csv"))
		must(t, err)
		want, err := csv.NewReader(bytes.NewReader(expected)).ReadAll()
		must(t, err)
		for _, row := range want {
			for i := range row {
				if row[i] == "" {
					row[i] = null
				}
			}
		}
		want = want[1:]
		slices.SortFunc(want, slices.Compare)
		job := creating(filepath.Join(root, name+".parquet"))
		db.loads(t, job)
		db.holds(t, "SELECT * FROM "+job.Definition.Target, want...)
	}

	for _, name := range []string{"byte_array_decimal", "fixed_length_decimal", "int32_decimal", "int64_decimal"} {
		db.loads(t, into(name, "[value] decimal(10,2)"))
		db.holds(t, "SELECT COUNT(*), CAST(SUM([value]) * 100 AS int) FROM dbo."+name, deltatest.Row{"24", "30000"})
	}

	for name, rows := range map[string]int{"alltypes_plain": 8, "alltypes_plain.snappy": 2, "alltypes_dictionary": 2} {
		job := into(name, "id int", "bool_col bit", "bigint_col bigint", "double_col float", "string_col nvarchar(9)", "timestamp_col datetime2")
		db.loads(t, job)
		db.holds(t, "SELECT bool_col, bigint_col, double_col, string_col, COUNT(*) FROM "+job.Definition.Target+" GROUP BY bool_col, bigint_col, double_col, string_col",
			deltatest.Row{"0", "10", "10.1", "1", fmt.Sprint(rows / 2)}, deltatest.Row{"1", "0", "0", "0", fmt.Sprint(rows / 2)})
	}

	for name, rows := range map[string]int64{"byte_stream_split.zstd": 300, "int32_with_null_pages": 1000, "lz4_raw_compressed": 4} {
		equal(t, db.loads(t, creating(filepath.Join(root, name+".parquet"))).Inserted, rows)
	}
	db.holds(t, "SELECT COUNT(int32_field) FROM dbo.t_int32_with_null_pages", deltatest.Row{"725"})

	job := into("int96_from_spark", "a datetime2")
	db.refuses(t, job, events.CodeBadFile, "row 6", "outside the years")
	job.Definition.Keys, job.Definition.Copy.MaxErrors = []string{"a"}, 1
	db.loads(t, job)
	db.holds(t, "SELECT a FROM dbo.int96_from_spark", deltatest.Row{"2024-01-01 01:00:00"}, deltatest.Row{"2024-01-01 20:34:56.123456"},
		deltatest.Row{"2024-12-30 23:00:00"}, deltatest.Row{"9999-12-31 03:00:00"}, deltatest.Row{null})

	equal(t, db.loads(t, into("datapage_v2.snappy", "a nvarchar(9)", "b int")).Inserted, 5)
	job = into("nested_lists.snappy", "b int")
	equal(t, db.loads(t, job).Inserted, 3)
	db.Exec(t, "ALTER TABLE "+job.Definition.Target+" ADD a nvarchar(max)")
	db.refuses(t, job, events.CodeBadFile, `"a" is nested`)
}
