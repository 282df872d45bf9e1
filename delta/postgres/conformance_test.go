package postgres_test

import (
	"testing"

	"github.com/deltaworker/deltaworker/delta"
	"github.com/deltaworker/deltaworker/delta/deltatest"
	"github.com/deltaworker/deltaworker/delta/internal/conformance"
	"github.com/deltaworker/deltaworker/delta/postgres"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, deltatest.Postgres, func(url string) (delta.Engine, error) { return postgres.Open(url, "") })
}
