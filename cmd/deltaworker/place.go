package main

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/deltaworker/deltaworker/cmd/deltaworker/internal/config"
	"github.com/deltaworker/deltaworker/delta"
)

// place is the flags that choose among the configured databases.
type place struct{ connection, database string }

func (p *place) register(command *cobra.Command) {
	command.Flags().StringVar(&p.connection, "connection", "", "use the configured connection of this `NAME`")
	command.Flags().StringVar(&p.database, "database", "", "use the database of this `NAME`, which the connection must allow")
}

// table finds a definition and its database.
func (p *place) table(ctx context.Context, catalog *delta.Catalog, name string) (delta.Definition, *delta.Database, error) {
	definition, err := catalog.Definition(ctx, name)
	if err != nil {
		return definition, nil, err
	}
	db, err := catalog.Database(ctx, cmp.Or(p.connection, definition.Connection), p.database)
	return definition, db, err
}

// databases returns the chosen database, or without a choice all that can be
// opened, beside an error for the rest.
func (p *place) databases(ctx context.Context, catalog *delta.Catalog) ([]*delta.Database, error) {
	if *p == (place{}) {
		return catalog.Databases(ctx)
	}
	db, err := catalog.Database(ctx, p.connection, p.database)
	if err != nil {
		return nil, err
	}
	return []*delta.Database{db}, nil
}

// where names a database for people.
func where(connection, database string) string { return connection + "/" + database }

// configureToRead is [app.configure] for a command that reads what is in a
// database. It must not report that all is quiet in a default file that is not there.
func (a *app) configureToRead() error {
	if err := a.configure(); err != nil {
		return err
	}
	if _, err := os.Stat(config.DefaultSQLiteFile); a.config.DB.URL == "" && errors.Is(err, os.ErrNotExist) {
		return badCall(errors.New("set DELTAWORKER_DB_URL: this folder has no " + config.DefaultSQLiteFile + " to read instead"))
	}
	return nil
}

// existingCatalog is [app.catalog] for such a command.
func (a *app) existingCatalog() (*delta.Catalog, error) {
	if err := a.configureToRead(); err != nil {
		return nil, err
	}
	return a.openCatalog(a.catalogConfig())
}

// lenientCatalog is [app.existingCatalog] for a command that needs no
// definitions, and should work while the tables file is broken.
func (a *app) lenientCatalog() (*delta.Catalog, error) {
	if err := a.configureToRead(); err != nil {
		return nil, err
	}
	settings := a.catalogConfig()
	catalog, problem := a.openCatalog(settings)
	if problem == nil {
		return catalog, nil
	}
	settings.Tables = ""
	catalog, err := a.openCatalog(settings)
	if err == nil {
		a.note("Only the default connection is used, since the tables file is wrong:\n%v", problem)
	}
	return catalog, err
}
