// Package sqlserver is the engine for SQL Server 2016 and later, and Azure SQL.
package sqlserver

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/azuread"
	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/deltaworker/deltaworker/delta"
	"github.com/deltaworker/deltaworker/delta/internal/engine"
	"github.com/deltaworker/deltaworker/delta/internal/fault"
	"github.com/deltaworker/deltaworker/events"
)

// sessionSettings run on each connection as it leaves the pool. Without
// XACT_ABORT, a statement that times out would leave its transaction open.
const sessionSettings = "SET XACT_ABORT ON; SET NOCOUNT ON; SET ARITHABORT ON; SET LOCK_TIMEOUT -1; SET TRANSACTION ISOLATION LEVEL READ COMMITTED"

type server struct {
	pool           *sql.DB
	batchedInserts bool
	// babelfish is set by Identify, for the few catalogue views that differ there.
	babelfish atomic.Bool
}

// Option changes how [Open] sets the engine up.
type Option func(*server)

// BatchedInserts fills staging with INSERT statements, for servers that do not take TDS bulk copy.
func BatchedInserts() Option { return func(s *server) { s.batchedInserts = true } }

// Open returns the engine for a sqlserver:// URL or an ADO.NET connection
// string. A database, if given, replaces the one that they name. It does not connect.
func Open(url, database string, options ...Option) (delta.Engine, error) {
	dsn, err := connectionString(url, database)
	if err != nil {
		return nil, err
	}
	connector, err := azuread.NewConnector(dsn) // which is the plain one unless fedauth is set
	if err != nil {
		return nil, fault.New(events.CodeInvalidDefinition,
			"the SQL Server connection's Entra ID settings are wrong or incomplete; check fedauth, and the user id and password that it needs")
	}
	connector.SessionInitSQL = sessionSettings
	s := &server{pool: engine.Pool(sql.OpenDB(connector))}
	for _, option := range options {
		option(s)
	}
	return s, nil
}

// connectionString writes any form again in the ODBC one, which can quote every value.
func connectionString(url, database string) (string, error) {
	config, err := msdsn.Parse(url)
	if err != nil {
		// The driver's message may quote the password.
		return "", fault.New(events.CodeInvalidDefinition,
			"the SQL Server connection cannot be read; write sqlserver://user:password@host:1433?database=name, with special characters percent-encoded")
	}
	settings := maps.Clone(config.Parameters)
	if database != "" {
		settings[msdsn.Database] = database
	}
	if settings[msdsn.AppName] == "" {
		settings[msdsn.AppName] = "deltaworker"
	}
	// The driver makes this a deadline on every read, which would end each long statement.
	delete(settings, msdsn.ConnectionTimeout)
	// Its own retry could run a statement twice.
	settings[msdsn.DisableRetry] = "true"

	dsn := "odbc:"
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		dsn += key + "={" + strings.ReplaceAll(settings[key], "}", "}}") + "};"
	}
	return dsn, nil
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
	err = begin(ctx, tx)
	for _, name := range intent.Locks {
		if err == nil {
			err = lock(ctx, tx, name, intent)
		}
	}
	if err == nil && len(intent.Steady) > 0 {
		err = steady(ctx, tx, intent)
	}
	if err == nil && (len(intent.Steady) > 0 || intent.Patience > 0) {
		err = tx.Exec(ctx, "SET LOCK_TIMEOUT "+milliseconds(intent.Patience))
	}
	if err != nil {
		tx.Rollback(ctx)
		return nil, err
	}
	return tx, nil
}

// begin goes through the driver, since a BEGIN TRAN in a statement with
// parameters would have to end in that statement.
func begin(ctx context.Context, tx *engine.Tx) error {
	// The driver commits under the context that began, so that one follows
	// whichever call is waiting for it, and nothing in between.
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, cancel)
	inner, err := tx.Conn.BeginTx(lasting, nil)
	stop()
	if err != nil {
		cancel()
		return tx.Explain(ctx, err)
	}
	tx.Finish = func(ctx context.Context, commit bool) error {
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		if commit {
			return inner.Commit()
		}
		return inner.Rollback()
	}
	return nil
}

func lock(ctx context.Context, tx *engine.Tx, name string, intent engine.Intent) error {
	const timedOut, deadlocked = -1, -3
	// sp_getapplock raises nothing when it fails, and cuts names at 255 characters.
	result := 0
	err := tx.WithTimeout(0).Query(engine.Fill(`
		DECLARE @result int;
		EXEC @result = sp_getapplock @Resource = @p1, @LockMode = 'Exclusive', @LockOwner = 'Transaction', @LockTimeout = {wait};
		SELECT @result`, engine.Slots{"wait": milliseconds(intent.Wait)}), engine.Shorten("deltaworker:"+name, 255)).Scan(ctx, &result)
	tx.Spent = result < 0 // Babelfish crashes when one session has failed to get a lock five times
	switch {
	case err != nil:
		return err
	case result == timedOut || result == deadlocked:
		return fault.ErrBusy
	case result < 0:
		return fault.Unavailable(fmt.Errorf("sp_getapplock returned %d", result))
	}
	return nil
}

// steady takes the shared table locks that the comparison will ask for, so
// that a job which is still writing makes the load busy instead of failing it.
func steady(ctx context.Context, tx *engine.Tx, intent engine.Intent) error {
	d := dialect{}
	statements := []engine.SQL{"DECLARE @row int"}
	for _, name := range intent.Steady {
		statements = append(statements, engine.Fill("IF OBJECT_ID({tableText}, 'U') IS NOT NULL SET @row = (SELECT TOP (1) 1 FROM {table} {steady})",
			engine.Slots{"tableText": d.Literal(string(d.Table(name))), "table": d.Table(name), "steady": grammar.Steady}))
	}
	// In a batch of its own, since compiling the next may already have to wait.
	err := tx.WithTimeout(0).ExecAll(ctx, "SET LOCK_TIMEOUT "+milliseconds(intent.Wait), engine.Join(statements, ";\n"))
	if server, ok := errors.AsType[mssql.Error](err); ok && server.Number == lockTimeout {
		return fault.ErrBusy
	}
	return err
}

// milliseconds is a wait as T-SQL has it, where -1 is for ever.
func milliseconds(d time.Duration) engine.SQL {
	if d == 0 {
		return "-1"
	}
	return engine.Int(min(d.Milliseconds(), math.MaxInt32))
}
