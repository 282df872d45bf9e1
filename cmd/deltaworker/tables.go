package main

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

func tablesCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "tables",
		Short:   "List the table definitions",
		Long:    "Lists the definitions of the tables file, then those of the control table.",
		Example: "  deltaworker tables\n  deltaworker tables --json",
		Args:    cobra.NoArgs,
		RunE:    action(func(ctx context.Context, _ []string) error { return a.tables(ctx) }),
	}
}

type listedTable struct {
	Name        string `json:"name"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	Enabled     bool   `json:"enabled"`
	Connection  string `json:"connection"`
	Source      string `json:"source,omitempty"`
	Path        string `json:"path,omitempty"`
	Target      string `json:"target"`
	DefinedIn   string `json:"definedIn"`
}

func (a *app) tables(ctx context.Context) error {
	catalog, err := a.catalog()
	if err != nil {
		return err
	}
	definitions, unread := catalog.Definitions(ctx)
	var tables []listedTable
	var titled, elsewhere, disabled bool
	for _, d := range definitions {
		t := listedTable{d.Name, d.Title, d.Description, d.Enabled, d.Connection, d.Source, "", d.Target, d.Place()}
		if d.Copy != nil {
			t.Path = withoutSecrets(d.Copy.Path)
		}
		tables = append(tables, t)
		titled, elsewhere, disabled = titled || d.Title+d.Description != "", elsewhere || d.Connection != "default", disabled || !d.Enabled
	}
	if len(tables) == 0 && unread == nil {
		a.note("No table is defined. To draft some: deltaworker init")
	}
	header := []string{"NAME", "FROM", "TARGET", headerIf(elsewhere, "CONNECTION"), headerIf(disabled, "ENABLED"), "DEFINED IN", headerIf(titled, "TITLE")}
	return cmp.Or(list(a, tables, header, func(t listedTable) []string {
		return []string{t.Name, cmp.Or(t.Path, t.Source), t.Target, t.Connection, strconv.FormatBool(t.Enabled), t.DefinedIn, cmp.Or(t.Title, t.Description)}
	}), unread)
}

// withoutSecrets drops the query of a URL, where a shared access signature stands.
func withoutSecrets(path string) string {
	if strings.Contains(path, "://") {
		path, _, _ = strings.Cut(path, "?")
	}
	return path
}
