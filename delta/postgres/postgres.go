// Package postgres is the engine for PostgreSQL 14 and later.
package postgres

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/deltaworker/deltaworker/delta"
	"github.com/deltaworker/deltaworker/delta/internal/engine"
	"github.com/deltaworker/deltaworker/delta/internal/fault"
	"github.com/deltaworker/deltaworker/events"
)

// sessionSettings are the defaults of each connection; the URL can override them.
var sessionSettings = map[string]string{
	"application_name": "deltaworker",
	// A load is a few large joins, which need room and run too briefly to repay compiling.
	"work_mem":     "64MB",
	"temp_buffers": "64MB",
	"jit":          "off",
	// With the default of 4, the planner scans a whole target to update one row in 200.
	"random_page_cost": "1.1",
}

// fixedSettings are those that decide how values are read and written.
var fixedSettings = map[string]string{
	"timezone": "UTC", "datestyle": "ISO, YMD", "extra_float_digits": "1", "standard_conforming_strings": "on", "client_encoding": "UTF8",
}

type server struct{ pool *sql.DB }

// Open returns the engine for a postgres:// URL. A database, if given, replaces
// the one that the URL names. It does not connect.
func Open(url, database string) (delta.Engine, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// The driver's message may quote the password.
		return nil, fault.New(events.CodeInvalidDefinition,
			"the PostgreSQL connection cannot be read; write postgres://user:password@host:5432/database, with special characters percent-encoded, and check any certificate files")
	}
	if database != "" {
		config.Database = database
	}
	for name, value := range sessionSettings {
		if _, set := config.RuntimeParams[name]; !set {
			config.RuntimeParams[name] = value
		}
	}
	for name, value := range fixedSettings {
		config.RuntimeParams[name] = value
	}
	// Most statements run once, on tables that are about to be dropped: nothing to prepare.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	return &server{engine.Pool(stdlib.OpenDB(*config, stdlib.OptionAfterConnect(watchClient)))}, nil
}

// watchClient has the server end the statement of a worker that was killed,
// and so free its locks. Servers that cannot, such as on Windows, do without.
func watchClient(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, "SET client_connection_check_interval = '2s'")
	if _, refused := errors.AsType[*pgconn.PgError](err); refused {
		return nil
	}
	return err
}

func (s *server) Dialect() engine.Dialect { return dialect{} }

func (s *server) Session() engine.Session {
	return engine.Session{Runner: s.pool, Classify: classify, Timeout: engine.DefaultTimeout}
}

func (s *server) Close() error { return s.pool.Close() }

func (s *server) Begin(ctx context.Context, intent engine.Intent) (*engine.Tx, error) {
	tx, err := engine.Pin(ctx, s.pool, classify)
	if err != nil {
		return nil, err
	}
	if err = lock(ctx, tx, intent); err == nil {
		err = begin(ctx, tx, intent)
	}
	if err != nil {
		tx.Rollback(ctx)
		return nil, err
	}
	return tx, nil
}

// lock takes the locks for the session, before the transaction: one taken
// inside it would come after the snapshot, which would miss what the last holder wrote.
func lock(ctx context.Context, tx *engine.Tx, intent engine.Intent) error {
	if len(intent.Locks) == 0 {
		return nil
	}
	tx.Unlock = func(ctx context.Context) error { return tx.Exec(ctx, "SELECT pg_advisory_unlock_all()") }
	for _, name := range intent.Locks {
		err := tx.WithTimeout(0).Exec(ctx, "SELECT pg_advisory_lock(hashtextextended($1, 0)) FROM set_config('lock_timeout', "+milliseconds(intent.Wait)+", true)", "deltaworker:"+name)
		if err != nil {
			return busy(err)
		}
	}
	return nil
}

func begin(ctx context.Context, tx *engine.Tx, intent engine.Intent) error {
	tx.Finish = tx.FinishBySQL
	if len(intent.Steady) == 0 {
		return tx.Exec(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED")
	}
	// To an earlier snapshot, a table that has been truncated and filled again looks
	// empty. LOCK takes no snapshot, and makes TRUNCATE come wholly before or after.
	args := engine.Args{Dialect: dialect{}}
	var names []engine.SQL
	for _, name := range intent.Steady {
		names = append(names, "("+args.Bind(name.Schema)+", "+args.Bind(name.Table)+")")
	}
	tables, err := tx.Query(engine.Fill(`
		SELECT c.oid::regclass::text
		FROM (VALUES {names}) AS wanted (schema, name)
		JOIN pg_namespace AS n ON lower(n.nspname::text COLLATE "default") = lower(wanted.schema)
		JOIN pg_class AS c ON c.relnamespace = n.oid AND lower(c.relname::text COLLATE "default") = lower(wanted.name)
		WHERE c.relkind IN ('r', 'p', 'v')`, engine.Slots{"names": engine.Join(names, ", ")}), args.Values...).Strings(ctx)
	if err != nil {
		return err
	}
	start := engine.SQL("BEGIN ISOLATION LEVEL REPEATABLE READ")
	if len(tables) > 0 {
		start += "; SET LOCAL lock_timeout = " + milliseconds(intent.Wait) +
			"; LOCK TABLE " + engine.SQL(strings.Join(tables, ", ")) + " IN ACCESS SHARE MODE" // the server has quoted them
	}
	start += "; SET LOCAL lock_timeout = " + milliseconds(intent.Patience)
	return busy(tx.WithTimeout(0).Exec(ctx, start))
}

// milliseconds is a lock_timeout, where 0 is none.
func milliseconds(d time.Duration) engine.SQL {
	return "'" + engine.Int(min((d+time.Millisecond-1).Milliseconds(), math.MaxInt32)) + "ms'"
}
