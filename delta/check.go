package delta

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/deltaworker/deltaworker/delta/internal/definition"
	"github.com/deltaworker/deltaworker/delta/internal/engine"
	"github.com/deltaworker/deltaworker/delta/internal/fault"
	"github.com/deltaworker/deltaworker/delta/internal/plan"
	"github.com/deltaworker/deltaworker/events"
)

// Finding is one result of a [Check].
type Finding struct {
	Level Level `json:"level"`
	// Subject is the tables file, a connection or a table.
	Subject string `json:"subject"`
	// Message has the cause of a problem, and its mend.
	Message string `json:"message"`
}

// Level is how much a [Finding] matters.
type Level string

// The levels. After an error, a load would fail.
const (
	LevelOK      Level = "ok"
	LevelWarning Level = "warning"
	LevelError   Level = "error"
)

// Check tests the tables file, the connections, the login's rights and the named
// definitions, or all that are enabled. It goes on after a problem, reads no
// table's rows and creates nothing.
func Check(ctx context.Context, config Config, tables ...string) []Finding {
	var found findings
	catalog, err := readCatalog(config)
	defer func() { _ = catalog.Close() }() // they were only read
	if found.fail(config.Tables, err); err == nil && config.Tables != "" {
		found.add(LevelOK, config.Tables, "defines %s", counted(len(catalog.file.Tables), "table"))
	}

	databases := map[string][]*Database{}
	for _, conn := range catalog.file.Connections {
		subject := "connection " + conn.Name
		databases[conn.Name], err = catalog.databasesOf(ctx, conn)
		found.fail(subject, err)
		for _, db := range databases[conn.Name] {
			found = append(found, db.checkOwn(ctx, subject)...)
		}
		allowed := func(db *Database) bool { return conn.Allows(db.Name()) }
		if err == nil && len(conn.Databases) > 0 && !slices.ContainsFunc(databases[conn.Name], allowed) {
			found.add(LevelWarning, subject, "this login sees no database that matches %s; check the pattern", strings.Join(conn.Databases, ", "))
		}
	}

	l := catalog.fileListing()
	if len(databases[definition.DefaultConnection]) > 0 {
		l, err = catalog.list(ctx)
		found.fail("connection "+definition.DefaultConnection, err)
	}
	return append(found, l.check(ctx, databases, tables)...)
}

func (l *listing) check(ctx context.Context, databases map[string][]*Database, tables []string) findings {
	var found findings
	var chosen []entry
	for _, name := range tables {
		chosen = append(chosen, l.find(name))
	}
	if len(tables) == 0 {
		for _, e := range l.entries {
			chosen = append(chosen, *e)
		}
	}
	deltas := map[*Database]claims{}
	for _, some := range databases {
		for _, db := range some {
			deltas[db] = l.claimsIn(db)
		}
	}
	for _, e := range chosen {
		switch subject := "table " + e.table.Name; {
		case !e.table.Enabled && len(tables) == 0:
			found.add(LevelOK, subject, "disabled, so not checked")
		case e.err != nil:
			found.fail(subject, e.err)
		case len(databases[e.table.Connection]) == 0:
			found.add(LevelWarning, subject, "not checked, since connection %s has no database that could be opened", e.table.Connection)
		default:
			found = append(found, checkTable(ctx, e.table, databases[e.table.Connection], deltas)...)
		}
	}
	return found
}

// checkTable checks a definition in each database of its connection. It need
// not be in all of them, since a request chooses one.
func checkTable(ctx context.Context, def Definition, databases []*Database, deltas map[*Database]claims) findings {
	var found, absent findings
	for _, db := range databases {
		subject := "table " + def.Name
		if len(databases) > 1 {
			subject += " in " + db.Name()
		}
		s, err := db.survey(ctx, def)
		if err == nil {
			err = deltas[db].claim(&def)
		}
		switch {
		case err == nil:
			found = append(found, db.checkSurvey(ctx, subject, s)...)
		case fault.Of(err).Code == events.CodeMissingObject:
			absent.fail(subject, err)
		default:
			found.fail(subject, err)
		}
	}
	if len(found) > 0 {
		for i := range absent {
			absent[i].Level = LevelWarning
		}
	}
	return append(found, absent...)
}

func (db *Database) checkOwn(ctx context.Context, subject string) findings {
	var found findings
	pending, err := db.ownPending(ctx)
	found.fail(subject, err)
	needs, err := db.ownNeeds(ctx)
	if err == nil {
		err = db.checkRights(ctx, needs, pending, db.schema)
	}
	found.fail(subject, err)
	state := "are up to date"
	if len(pending) > 0 {
		state = "will be created or upgraded by the first load"
	}
	if len(found) == 0 {
		found.add(LevelOK, subject, "reached %s; the worker's tables in %s %s", db.Name(), db.schema, state)
	}
	return found
}

func (db *Database) checkSurvey(ctx context.Context, subject string, s *survey) findings {
	var found findings
	found.fail(subject, db.checkRights(ctx, s.needs(), s.pending, s.Delta.Name.Schema))
	if len(found) == 0 {
		found.add(LevelOK, subject, "%s", s.summary())
	}
	for _, warning := range s.warnings() {
		found.add(LevelWarning, subject, "%s", warning)
	}
	return found
}

// checkRights reports the grants that the login lacks, and pending DDL that it cannot run.
func (db *Database) checkRights(ctx context.Context, needs []engine.Need, pending []engine.SQL, schema string) error {
	warden, ok := db.engine.(engine.Warden)
	if !ok {
		return nil
	}
	var problems []error
	if len(pending) > 0 {
		may, err := warden.MayCreate(ctx, schema)
		if err == nil && !may {
			err = fmt.Errorf("tables in %s must be created or altered, which this login may not do; have a DBA run what `deltaworker migrate --sql` prints", schema)
		}
		problems = append(problems, err)
		if needs, err = db.existing(ctx, needs); err != nil {
			return err
		}
	}
	lacking, err := warden.Lacking(ctx, needs)
	if grants := engine.Join(lacking, "; "); err == nil && grants != "" {
		err = fmt.Errorf("the login lacks rights in %s; have a DBA run: %s", db.Name(), grants)
	}
	return errors.Join(append(problems, err)...)
}

// existing leaves out the needs on tables that have yet to be created.
func (db *Database) existing(ctx context.Context, needs []engine.Need) ([]engine.Need, error) {
	var kept []engine.Need
	for _, need := range needs {
		table, err := db.engine.Find(ctx, db.engine.Session(), need.Table)
		if err != nil {
			return nil, err
		}
		if !table.Missing {
			kept = append(kept, need)
		}
	}
	return kept, nil
}

func (s *survey) summary() string {
	keys := "no keys"
	if len(s.Keys) > 0 {
		keys = "by " + strings.Join(plan.NamesOfColumns(s.Keys), ", ")
	}
	summary := fmt.Sprintf("%s to %s, %s, %s", s.Source.Name, s.Target.Name, counted(len(s.Columns), "column"), keys)
	if len(s.pending) > 0 {
		summary += "; its next load creates or alters tables"
	}
	return summary
}

func (s *survey) warnings() []string {
	def, warnings := s.Definition, slices.Clone(s.Warnings)
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	if s.unread != nil {
		warn("its files cannot be loaded as they are now: %v", s.unread)
	}
	if len(s.Keys) == 0 && def.Keys == nil {
		warn("it has no keys, so a changed row is deleted and inserted again; list them in keys, or write keys: [] if that is meant")
	}
	if !def.Deletes && len(def.DeleteWithin) > 0 {
		warn("deleteWithin does nothing with deletes: false; remove one of the two")
	}
	for _, c := range s.Target.Columns {
		filled := c.Nullable || c.HasDefault || c.Identity || c.Generated || strings.EqualFold(c.Name, def.SoftDelete)
		if !filled && def.UpdateTarget && definition.Find(plan.NamesOfColumns(s.Columns), c.Name) < 0 {
			warn("%s requires a value for %s, which is not loaded, so an insert will fail; add the column to the source, or give it a default", s.Target.Name, c.Name)
		}
	}
	for _, key := range s.Target.Referrers {
		if key.Cascades && s.deletesRows() {
			warn("a delete from %s cascades to %s, whose changed rows reach no DeltaTable and no event; "+
				"use softDelete or deletes: false, or load both in one atomic request", s.Target.Name, key.Child)
		}
	}
	return warnings
}

type findings []Finding

func (f *findings) add(level Level, subject, format string, args ...any) {
	*f = append(*f, Finding{Level: level, Subject: subject, Message: strings.TrimPrefix(fmt.Sprintf(format, args...), subject+": ")})
}

// fail adds an error for each line of err, which is how errors.Join lays several out.
func (f *findings) fail(subject string, err error) {
	if err == nil {
		return
	}
	for line := range strings.Lines(err.Error()) {
		f.add(LevelError, subject, "%s", strings.TrimSpace(line))
	}
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
