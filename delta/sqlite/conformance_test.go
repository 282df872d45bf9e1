package sqlite_test

import (
	"testing"

	"github.com/deltaworker/deltaworker/delta"
	"github.com/deltaworker/deltaworker/delta/deltatest"
	"github.com/deltaworker/deltaworker/delta/internal/conformance"
	"github.com/deltaworker/deltaworker/delta/sqlite"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, deltatest.SQLite, func(url string) (delta.Engine, error) { return sqlite.Open(url, "") })
}
