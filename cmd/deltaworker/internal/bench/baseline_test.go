package bench

import (
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/deltaworker/deltaworker/delta/deltatest"
)

// each spells a pattern for each column but the key, with the name for every @.
func (t *tables) each(pattern, separator string) string {
	var parts []string
	for _, c := range t.columns()[1:] {
		parts = append(parts, strings.ReplaceAll(pattern, "@", c.name))
	}
	return strings.Join(parts, separator)
}

// handWritten is the load that deltaworker replaces: the statements that set
// it up, and those that write the target.
func (t *tables) handWritten(onlyNewer bool) (prepare, write []string) {
	if t.key == noKey {
		return nil, []string{"DELETE FROM dbo.Customer", "INSERT INTO dbo.Customer SELECT * FROM stg.Customer"}
	}
	columns, set, newer := "CustomerID, "+t.each("@", ", "), t.each("@ = s.@", ", "), ""
	if onlyNewer {
		newer = "AND s.ModifiedDate > t.ModifiedDate"
	}
	const ranked = `(SELECT *, ROW_NUMBER() OVER (PARTITION BY CustomerID ORDER BY ModifiedDate DESC) AS rn
		FROM stg.Customer WHERE CustomerID IS NOT NULL) AS ranked WHERE rn = 1`
	const missing = "NOT EXISTS (SELECT 1 FROM stg.Customer AS s WHERE s.CustomerID = t.CustomerID)"
	remove := t.on("DELETE t FROM dbo.Customer AS t WHERE "+missing, "DELETE FROM dbo.Customer AS t WHERE "+missing,
		"DELETE FROM dbo.Customer WHERE CustomerID NOT IN (SELECT CustomerID FROM newest)")

	if t.db.Engine != deltatest.SQLite && !t.babelfish {
		return nil, []string{fmt.Sprintf(`MERGE INTO dbo.Customer AS t USING (SELECT %s FROM %s) AS s ON s.CustomerID = t.CustomerID
			WHEN MATCHED %s THEN UPDATE SET %s
			WHEN NOT MATCHED THEN INSERT (%[1]s) VALUES (s.CustomerID, %[5]s);`, columns, ranked, newer, set, t.each("s.@", ", ")), remove}
	}
	// With no MERGE, the newest rows are kept in a table so that they are ranked only once.
	newest := t.on("#newest", "", "newest")
	keep := t.on("SELECT "+columns+" INTO #newest FROM "+ranked, "", "CREATE TEMP TABLE newest AS SELECT "+columns+" FROM "+ranked)
	return []string{"DROP TABLE IF EXISTS " + newest, keep},
		[]string{
			t.on("UPDATE t SET "+set+" FROM dbo.Customer AS t JOIN #newest AS s ON s.CustomerID = t.CustomerID "+newer, "",
				"UPDATE dbo.Customer AS t SET "+set+" FROM newest AS s WHERE s.CustomerID = t.CustomerID "+newer),
			"INSERT INTO dbo.Customer SELECT * FROM " + newest + " AS s WHERE NOT EXISTS (SELECT 1 FROM dbo.Customer AS t WHERE t.CustomerID = s.CustomerID)",
			remove,
		}
}

// connect opens a connection that, like the worker's, commits durably.
func (t *tables) connect() *sql.DB {
	address := t.db.URL
	if path, ok := strings.CutPrefix(address, "sqlite:"); ok {
		address = path + "?_pragma=cache_size(-16000)&_pragma=busy_timeout(60000)&_txlock=immediate"
	}
	pool, err := sql.Open(t.on("sqlserver", "pgx", "sqlite"), address)
	t.must(err)
	t.must(pool.PingContext(t.Context()))
	return pool
}

// cold runs a baseline on a connection that has done nothing but log in.
func (t *tables) cold(baseline func(*sql.DB) sample) func() sample {
	return func() sample {
		pool := t.connect()
		defer func() { t.must(pool.Close()) }()
		return baseline(pool)
	}
}

// kept runs a baseline on one connection every time.
func (t *tables) kept(baseline func(*sql.DB) sample) func() sample {
	pool := t.connect()
	t.Cleanup(func() { t.must(pool.Close()) })
	return func() sample { return baseline(pool) }
}

func (t *tables) runByHand(pool *sql.DB) sample     { return t.runHandWritten(pool, true) }
func (t *tables) runRewriteAll(pool *sql.DB) sample { return t.runHandWritten(pool, false) }

func (t *tables) runHandWritten(pool *sql.DB, onlyNewer bool) sample {
	t.restore()
	prepare, write := t.handWritten(onlyNewer)
	if t.db.Engine == deltatest.Postgres { // The worker's settings. The floor is faster without them.
		prepare = append(prepare, "SET LOCAL work_mem = '64MB'; SET LOCAL jit = off; SET LOCAL random_page_cost = 1.1")
	}

	var s sample
	start := time.Now()
	tx, err := pool.BeginTx(t.Context(), nil)
	t.must(err)
	for i, statement := range append(prepare, write...) {
		result, err := tx.ExecContext(t.Context(), t.db.Translate(statement))
		if err != nil {
			t.Fatalf("%v (rolled back: %v)\nin: %s", err, tx.Rollback(), statement)
		}
		if i >= len(prepare) {
			written, err := result.RowsAffected()
			t.must(err)
			s.written += written
		}
	}
	t.must(tx.Commit())
	s.took = time.Since(start)
	t.expectLoaded("the hand-written load", s.written)
	return s
}

// runFloor times one join that compares every column and writes nothing.
func (t *tables) runFloor(pool *sql.DB) sample {
	t.restore()
	query := t.db.Translate("SELECT COUNT(*) FROM stg.Customer AS s LEFT JOIN dbo.Customer AS t ON t.CustomerID = s.CustomerID " +
		"WHERE t.CustomerID IS NULL OR " + t.each("s.@ <> t.@", " OR "))

	var got string
	start := time.Now()
	t.must(pool.QueryRowContext(t.Context(), query).Scan(&got))
	took := time.Since(start)
	if c := t.counts(t.rows); got != strconv.FormatInt(c.Inserted+c.Updated+c.Duplicates, 10) {
		t.Fatalf("the floor found %s rows that differ; the load has %+v", got, c)
	}
	return sample{took: took}
}
