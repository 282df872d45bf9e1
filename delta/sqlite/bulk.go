package sqlite

import (
	"context"
	"errors"

	"github.com/deltaworker/deltaworker/delta/internal/engine"
	"github.com/deltaworker/deltaworker/delta/internal/record"
)

func (*file) Field(engine.Column) (record.Field, error) {
	return record.Field{}, errors.ErrUnsupported
}

func (*file) Bulk(context.Context, *engine.Tx, *engine.Table, record.Rows) (int64, error) {
	return 0, errors.ErrUnsupported
}
