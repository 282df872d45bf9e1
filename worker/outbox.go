package worker

import (
	"context"
	"errors"
	"time"

	"github.com/deltaworker/deltaworker/delta"
	"github.com/deltaworker/deltaworker/events"
)

const (
	pruneInterval = time.Hour
	// choreTimeout keeps one database from holding up the sweep of the others.
	choreTimeout = 5 * time.Minute
)

// drain relays a table's unsent events, and says which side failed.
func (s *service) drain(ctx context.Context, connection, database, table string) (databaseErr, brokerErr error) {
	db, err := s.catalog.Database(ctx, connection, database)
	if err != nil {
		return err, nil
	}
	err = db.Drain(ctx, table, func(ctx context.Context, messages []events.Message) error {
		brokerErr = s.queue.announce(ctx, messages)
		return brokerErr
	})
	if brokerErr != nil {
		return nil, brokerErr
	}
	return err, nil
}

// sweep relays what no request is going to: the events of a worker that
// crashed, of a run without a broker, and of a replay.
func (s *service) sweep(ctx context.Context, connected <-chan struct{}) {
	ticker := time.NewTicker(s.options.SweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-connected:
		case <-ticker.C:
		}
		s.inEachDatabase(ctx, "sweep the outbox", s.sweepOne)
	}
}

func (s *service) sweepOne(ctx context.Context, db *delta.Database) error {
	tables, oldest, err := db.Unsent(ctx)
	if err != nil {
		return err
	}
	s.metrics.unsent.set(db, oldest)
	if len(tables) == 0 || !s.consuming.Load() {
		return nil
	}
	var failures []error
	for _, table := range tables {
		// A busy table has a relay at work already.
		if err := db.Drain(ctx, table, s.queue.announce); err != nil && !errors.Is(err, delta.ErrBusy) {
			failures = append(failures, err)
		}
	}
	if len(failures) > 0 {
		return failures[0]
	}
	if _, oldest, err = db.Unsent(ctx); err == nil {
		s.metrics.unsent.set(db, oldest)
	}
	return err
}

func (s *service) prune(ctx context.Context) {
	for again := true; again; again = sleep(ctx, pruneInterval) {
		s.inEachDatabase(ctx, "prune", func(ctx context.Context, db *delta.Database) error { return db.Prune(ctx) })
	}
}

func (s *service) inEachDatabase(ctx context.Context, name string, chore func(context.Context, *delta.Database) error) {
	databases, err := s.catalog.Databases(ctx)
	if err != nil && ctx.Err() == nil {
		s.log.Warn("cannot "+name+" in every database", "error", delta.Explain(err).Message)
	}
	for _, db := range databases {
		err := safely(s.log, events.StepPrepare, func() error {
			ctx, cancel := context.WithTimeout(ctx, choreTimeout)
			defer cancel()
			return chore(ctx, db)
		})
		if err != nil && ctx.Err() == nil && !errors.Is(err, delta.ErrBusy) {
			s.log.Warn("cannot "+name, "connection", db.Connection(), "database", db.Name(), "error", delta.Explain(err).Message)
		}
	}
}
