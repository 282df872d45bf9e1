package compare

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/deltaworker/deltaworker/delta/internal/engine"
	"github.com/deltaworker/deltaworker/delta/internal/plan"
	"github.com/deltaworker/deltaworker/delta/internal/record"
)

const (
	// MaxRejects is how many of a load's rejected rows are kept.
	MaxRejects = 10_000
	// rowBudget bounds a kept row's bytes. Rejects wait in memory, since they
	// are stored even when the transaction is rolled back.
	rowBudget = 1000
	// maxHeldKeys is how many keys of a copy's rejected rows wait in memory.
	maxHeldKeys = 50_000
)

// Reject is a rejected row.
type Reject struct {
	// Column and Value are to blame; they are empty for a row rejected with a sibling.
	Column string `json:"column,omitempty"`
	Value  string `json:"value,omitempty"`
	Reason string `json:"reason"`
	// Row is a JSON object of the row's values as text, keys first, as far as they fit.
	Row json.RawMessage `json:"row,omitempty"`
}

func (c *Comparison) readRejects(ctx context.Context, query func(limit int) engine.SQL) error {
	room := MaxRejects - len(c.Rejects)
	if room == 0 {
		return nil
	}
	p := c.Plan
	return c.Session.Query(query(room)).Cells(ctx, make([]engine.Type, 2+len(p.Columns)), func(cells []engine.Cell) error {
		number, err := strconv.Atoi(cells[0].Text)
		if err != nil {
			return fmt.Errorf("read a reject's fault: %w", err)
		}
		culprit, row := cells[1], cells[2:]
		reject := Reject{Reason: "another row with this key was rejected"}
		if number > 0 {
			f := p.Fault(number)
			reject = Reject{Column: f.Column.Name, Reason: f.Reason()}
			if f.Unfit {
				reject.Value, row[slices.Index(p.Columns, f.Column)] = culprit.Text, culprit
			}
		}
		reject.Row = rowJSON(p, row)
		c.Rejects = append(c.Rejects, reject)
		return nil
	})
}

func rowJSON(p *plan.Plan, row []engine.Cell) json.RawMessage {
	var members []string
	size := 0
	for _, keys := range []bool{true, false} {
		for i, column := range p.Columns {
			if slices.Contains(p.Keys, column) != keys || !keys && size > rowBudget {
				continue
			}
			member := string(engine.Cell{Text: column.Name}.JSON()) + ":" + string(row[i].JSON())
			members, size = append(members, member), size+len(member)
		}
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}

func (c *Comparison) describeRejects() string {
	text := fmt.Sprintf("%d of %d rows are rejected", c.Counts.Rejected, c.Counts.Source)
	if i := slices.IndexFunc(c.Rejects, func(r Reject) bool { return r.Column != "" }); i >= 0 {
		text += " (the first: " + c.Rejects[i].Reason + ")"
	}
	return text
}

// copyRejects are the rows that never reached the source, because a copy rejected them.
type copyRejects struct {
	rows int64
	keys [][]record.Value
}

// RejectCopied notes a row that a copy could not convert. It counts as a reject
// of the source: its key is held, and if that cannot be, nothing is deleted.
func (c *Comparison) RejectCopied(row record.BadRow) {
	c.copied.rows++
	if len(c.Rejects) < MaxRejects {
		c.Rejects = append(c.Rejects, Reject{Column: row.Column, Value: fmt.Sprintf("%.*s", engine.ExcerptLength, row.Value), Reason: row.Err.Error()})
	}
	places := c.Plan.KeyPlaces()
	unreadable := len(row.Values) == 0 || slices.ContainsFunc(places, func(i int) bool { return row.Unreadable[i] })
	if places == nil || unreadable || len(c.copied.keys) == maxHeldKeys {
		c.suspended = "the key of a row that the copy rejected is not known"
		return
	}
	key := make([]record.Value, len(places))
	for i, place := range places {
		// The reader may reuse, or be kept from freeing, what the value points into.
		key[i] = row.Values[place]
		key[i].Text, key[i].Bytes = strings.Clone(key[i].Text), slices.Clone(key[i].Bytes)
	}
	c.copied.keys = append(c.copied.keys, key)
}

// HoldKeys hands the keys of a copy's rejected rows to the database. It must
// follow the copy, and come before Run.
func (c *Comparison) HoldKeys(ctx context.Context, bulk func(*engine.Table, record.Rows) error) error {
	if len(c.copied.keys) == 0 {
		return nil
	}
	odd := c.Plan.OddKeys()
	if err := c.Create(ctx, odd); err != nil {
		return err
	}
	keysOnly := odd.Clone()
	keysOnly.Columns = keysOnly.Columns[:len(c.Plan.Keys)]
	return bulk(keysOnly, &heldRows{c.copied.keys})
}

type heldRows struct{ rest [][]record.Value }

func (h *heldRows) Next() ([]record.Value, error) {
	if len(h.rest) == 0 {
		return nil, io.EOF
	}
	row := h.rest[0]
	h.rest = h.rest[1:]
	return row, nil
}
