package deltatest

import (
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
)

// Null stands for SQL's NULL in a [Row].
const Null = "<null>"

// Row is a row as text. A bit is 0 or 1, bytes are 0x01FF, a GUID is lower case,
// and times are 2026-03-01, 08:15:00 or 2026-03-01 08:15:00.5+01:00, as the type has it.
type Row = []string

// Exec runs each statement, after [Database.Translate].
func (db Database) Exec(t testing.TB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if _, err := db.SQL.ExecContext(t.Context(), db.Translate(statement)); err != nil {
			t.Fatalf("%v\nin: %.2000s", err, statement)
		}
	}
}

// RunScript runs a script in the engine's own SQL on one connection, as sqlcmd, psql or sqlite3 would.
func (db Database) RunScript(t testing.TB, script string) {
	t.Helper()
	conn, err := db.SQL.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for batch := range strings.SplitSeq(script, "\nGO\n") {
		if strings.TrimSpace(batch) == "" {
			continue
		}
		if _, err := conn.ExecContext(t.Context(), batch); err != nil {
			_, _ = conn.ExecContext(t.Context(), "ROLLBACK") // The connection goes back to the pool.
			t.Fatalf("%v\nin: %s", err, batch)
		}
	}
}

// Create makes a table from T-SQL columns and constraints: "Id int NOT NULL", "PRIMARY KEY (Id)".
func (db Database) Create(t testing.TB, table string, columns ...string) {
	t.Helper()
	db.Exec(t, "CREATE TABLE "+table+" ("+strings.Join(columns, ", ")+")")
}

// Insert adds rows to a table, given as "dbo.T" or "dbo.T (Id, Name)". The
// server converts each value from text, so bytes need [Database.Exec].
func (db Database) Insert(t testing.TB, table string, rows ...Row) {
	t.Helper()
	const mostInOneStatement = 1000 // SQL Server's limit
	for chunk := range slices.Chunk(rows, mostInOneStatement) {
		tuples := make([]string, len(chunk))
		for i, row := range chunk {
			values := make([]string, len(row))
			for j, value := range row {
				values[j] = "NULL"
				if value != Null {
					values[j] = "N'" + strings.ReplaceAll(value, "'", "''") + "'"
				}
			}
			tuples[i] = "(" + strings.Join(values, ", ") + ")"
		}
		db.Exec(t, "INSERT INTO "+table+" VALUES "+strings.Join(tuples, ", "))
	}
}

// Replace makes rows all that a table holds.
func (db Database) Replace(t testing.TB, table string, rows ...Row) {
	t.Helper()
	db.Exec(t, "DELETE FROM "+table)
	db.Insert(t, table, rows...)
}

// Rows runs a query, after [Database.Translate]. Unless the query has ORDER BY,
// the rows are sorted as text. No rows is nil.
func (db Database) Rows(t testing.TB, query string) []Row {
	t.Helper()
	rows, err := db.SQL.QueryContext(t.Context(), db.Translate(query))
	if err != nil {
		t.Fatalf("%v\nin: %s", err, query)
	}
	defer rows.Close()
	all, err := read(rows)
	if err != nil {
		t.Fatalf("%v\nin: %s", err, query)
	}
	if !strings.Contains(query, "ORDER BY") {
		slices.SortFunc(all, slices.Compare)
	}
	return all
}

// Value runs a query that has one row and one column.
func (db Database) Value(t testing.TB, query string) string {
	t.Helper()
	rows := db.Rows(t, query)
	if len(rows) != 1 || len(rows[0]) != 1 {
		t.Fatalf("got %q, want one value\nin: %s", rows, query)
	}
	return rows[0][0]
}

func read(rows *sql.Rows) ([]Row, error) {
	columns, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	var all []Row
	for rows.Next() {
		row, cells := make(Row, len(columns)), make([]any, len(columns))
		for i, column := range columns {
			cells[i] = cell{text: &row[i], typeName: column.DatabaseTypeName()}
		}
		if err := rows.Scan(cells...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// cell scans whatever a driver returns into the text of a [Row].
type cell struct {
	text     *string
	typeName string
}

var timeLayouts = map[string]string{
	"DATE": time.DateOnly, "TIME": "15:04:05.999999999",
	"DATETIMEOFFSET": "2006-01-02 15:04:05.999999999-07:00", "TIMESTAMPTZ": "2006-01-02 15:04:05.999999999-07:00",
}

func (c cell) Scan(value any) error {
	switch v := value.(type) {
	case nil:
		*c.text = Null
	case bool:
		*c.text = map[bool]string{false: "0", true: "1"}[v]
	case float64:
		*c.text = strconv.FormatFloat(v, 'g', -1, 64)
	case time.Time:
		layout, ok := timeLayouts[c.typeName]
		if !ok {
			layout = "2006-01-02 15:04:05.999999999"
		}
		if c.typeName == "TIMESTAMPTZ" {
			v = v.UTC() // pgx gives the local zone; the server has kept none.
		}
		*c.text = v.Format(layout)
	case []byte:
		return c.scanBytes(v)
	default:
		*c.text = fmt.Sprint(v)
	}
	return nil
}

func (c cell) scanBytes(value []byte) error {
	switch c.typeName {
	case "DECIMAL", "MONEY", "SMALLMONEY", "JSON", "JSONB", "XML":
		*c.text = string(value)
	case "UNIQUEIDENTIFIER":
		var id mssql.UniqueIdentifier
		if err := id.Scan(value); err != nil {
			return err
		}
		*c.text = strings.ToLower(id.String())
	default:
		*c.text = fmt.Sprintf("0x%X", value)
	}
	return nil
}
