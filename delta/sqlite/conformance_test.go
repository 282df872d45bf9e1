package sqlite_test

import (
	"testing"

	"github.com/deltaworker/deltaworker/delta/deltatest"
	"github.com/deltaworker/deltaworker/delta/internal/conformance"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, deltatest.SQLite)
}
