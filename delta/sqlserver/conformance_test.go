package sqlserver_test

import (
	"testing"

	"github.com/deltaworker/deltaworker/delta"
	"github.com/deltaworker/deltaworker/delta/deltatest"
	"github.com/deltaworker/deltaworker/delta/internal/conformance"
	"github.com/deltaworker/deltaworker/delta/sqlserver"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, deltatest.SQLServer, func(url string) (delta.Engine, error) { return sqlserver.Open(url, "") })
}
