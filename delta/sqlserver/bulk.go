package sqlserver

import (
	"context"
	"errors"

	"github.com/deltaworker/deltaworker/delta/internal/engine"
	"github.com/deltaworker/deltaworker/delta/internal/record"
)

func (*server) Field(engine.Column) (record.Field, error) {
	return record.Field{}, errors.ErrUnsupported
}

func (*server) Bulk(context.Context, *engine.Tx, *engine.Table, record.Rows) (int64, error) {
	return 0, errors.ErrUnsupported
}
