package delta

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"unicode"

	"github.com/deltaworker/deltaworker/delta/internal/engine"
)

// MigrationScript returns the SQL that a DBA runs so that the worker needs data
// rights alone: what is missing of its own tables and of those of defs, then the
// least grants for login, by default deltaworker. It changes nothing.
//
// A definition that cannot be planned is left out with a comment. The error
// then tells of it, and the script beside it is good for the rest.
func (db *Database) MigrationScript(ctx context.Context, defs []Definition, login string) (string, error) {
	login = cmp.Or(login, "deltaworker")
	if err := engine.CheckIdentifier(login); err != nil {
		return "", refuse("login: %w", err)
	}
	own, err := db.ownPending(ctx)
	if err != nil {
		return "", err
	}
	needs, err := db.ownNeeds(ctx)
	if err != nil {
		return "", err
	}

	s := &script{terminator: db.dialect.Grammar().Terminator, written: map[engine.SQL]bool{}}
	s.comment("For the database " + db.Name() + ", as it is now. Print it again after an upgrade, or when a table's columns change.")
	s.write(db.dialect.Grammar().Begin)
	s.section("The worker's own tables", own)
	var problems []error
	for _, def := range defs {
		found, err := db.survey(ctx, def)
		if Passing(err) || ctx.Err() != nil {
			return "", cmp.Or(err, ctx.Err())
		}
		if err != nil {
			problems = append(problems, err)
			s.comment("Table " + def.Name + " is left out: " + err.Error())
			continue
		}
		s.section("Table "+def.Name, found.pending)
		needs = append(needs, found.needs()...)
	}
	s.write("COMMIT")

	if warden, ok := db.engine.(engine.Warden); ok {
		grants, err := warden.Grants(ctx, login, needs)
		if err != nil {
			return "", err
		}
		s.section("The least that "+login+" needs, which must exist already", grants)
	}
	return strings.TrimLeft(s.text.String(), "\n"), errors.Join(problems...)
}

// script is SQL laid out for a person to read and run.
type script struct {
	text       strings.Builder
	terminator engine.SQL
	// written keeps definitions that share a table from making it twice.
	written map[engine.SQL]bool
}

func (s *script) comment(text string) {
	// A line break would end the comment, and sqlcmd expands $(name) even inside one.
	oneLine := strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }), " ")
	s.text.WriteString("\n-- " + strings.ReplaceAll(oneLine, "$(", "$ (") + "\n")
}

func (s *script) section(title string, statements []engine.SQL) {
	if len(statements) == 0 {
		title += ": up to date"
	}
	s.comment(title + ".")
	for _, statement := range statements {
		s.write(statement)
	}
}

func (s *script) write(statement engine.SQL) {
	if statement != "" && !s.written[statement] {
		s.written[statement] = true
		s.text.WriteString("\n" + string(statement+s.terminator) + "\n")
	}
}
