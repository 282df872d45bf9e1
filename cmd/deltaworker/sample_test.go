package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltaworker/deltaworker/delta/deltatest"
	"github.com/deltaworker/deltaworker/publish/rabbit/rabbittest"
)

// TestTheLocalStack runs the compose file's script, definitions and commands, without Docker.
func TestTheLocalStack(t *testing.T) {
	t.Parallel()
	db := deltatest.New(t, deltatest.SQLServer)
	sample, err := filepath.Abs("../../deploy/local")
	must(t, err)
	script, err := os.ReadFile(filepath.Join(sample, "sample.sql"))
	must(t, err)
	// The scratch database stands in for Sales.
	_, body, _ := strings.Cut(strings.ReplaceAll(string(script), "\r", ""), "USE Sales;\nGO\n")
	for range 2 {
		db.Exec(t, strings.Split(strings.TrimSuffix(body, "\nGO\n"), "\nGO\n")...)
	}

	sh := newShell(t).on(rabbittest.New(t)).with("DELTAWORKER_DB_URL", db.URL).with("DELTAWORKER_TABLES", filepath.Join(sample, "tables.yaml"))
	subscriber := sh.start("tail", "--json", "--limit", "4").await("Listening")
	sh.serve()
	sh.run(0, "check")
	sh.run(0, "request", "customer", "--wait").prints("customer loaded 1 5 3 0 0 0 1 1")
	sh.run(0, "request", "product", "--wait").prints("product loaded 1 4 4 0 0 0 0 0")
	subscriber.exits(0).events(changed, completed, changed, completed)
	equal(t, db.Rows(t, "SELECT Name, ListPrice FROM dbo.Product WHERE ProductID IN (2, 3)"), []row{{"Crème brûlée", "6.25"}, {`Inner tube 28"`, "7.90"}})
}
