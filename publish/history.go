package publish

import (
	"context"
	"fmt"
	"time"

	"github.com/deltaworker/deltaworker/events"
)

// history tells repeats and gaps from what a subscriber has been given. Batches
// are known by their numbers, other events by their ids.
type history struct {
	stored func(context.Context, *events.Batch) (int64, error)
	latest map[string]position
	// When ids is full it becomes olderIDs, which bounds the memory.
	ids, olderIDs map[string]bool
}

type position struct {
	batchNo int64
	date    time.Time
}

const rememberedIDs = 10_000

func newHistory(stored func(context.Context, *events.Batch) (int64, error)) *history {
	return &history{stored: stored, latest: map[string]position{}, ids: map[string]bool{}}
}

func (h *history) judge(ctx context.Context, e events.Event) (repeat bool, gap *Gap, err error) {
	batch := e.Batch
	if batch == nil {
		return h.ids[e.ID] || h.olderIDs[e.ID], nil, nil
	}
	last, known := h.latest[e.Source]
	// A repeat has the date of the original, so a later date is a new batch.
	if known && batch.BatchNo <= last.batchNo && batch.BatchDate.After(last.date) {
		return false, &Gap{After: last.batchNo, Through: batch.PreviousBatchNo, Rewound: true}, nil
	}
	if h.stored != nil {
		if last.batchNo, err = h.stored(ctx, batch); err != nil {
			return false, nil, fmt.Errorf("find the last batch of %s: %w", batch.Table, err)
		}
	} else if !known {
		return false, nil, nil
	}
	if batch.PreviousBatchNo > last.batchNo {
		return false, &Gap{After: last.batchNo, Through: batch.PreviousBatchNo}, nil
	}
	return batch.BatchNo <= last.batchNo, nil, nil
}

func (h *history) add(e events.Event) {
	if e.Batch != nil {
		h.latest[e.Source] = position{e.Batch.BatchNo, e.Batch.BatchDate}
		return
	}
	if len(h.ids) == rememberedIDs {
		h.ids, h.olderIDs = map[string]bool{}, h.ids
	}
	h.ids[e.ID] = true
}
