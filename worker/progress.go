package worker

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/deltaworker/deltaworker/delta"
	"github.com/deltaworker/deltaworker/events"
)

// progress is what the earlier attempts at a request have done. It travels with
// the request, since the database may be the very thing that is down. Losing it
// is safe: receipts still keep a table from being applied twice.
type progress struct {
	// Retries counts passing faults since a table last succeeded.
	Retries int `json:"retries,omitempty"`
	// Interruptions counts deliveries that no worker settled. The broker does
	// not say whether that was a crash, a lost connection or its own timeout.
	Interruptions int         `json:"interruptions,omitempty"`
	Tables        []*finished `json:"tables,omitempty"`
	// Completed is the load.completed of a request that has only that left to send.
	Completed *events.Message `json:"completed,omitempty"`
}

const (
	// A request interrupted this often may be what kills its workers. It runs
	// beside no other suspect, so that the blame finds the right request, and
	// saves its progress after each table, so that it finds the right table.
	suspectAfter = 2
	// After this many, the table that it has reached fails without being tried.
	guiltyAfter = 5
)

// finished is a table that will not be loaded again for this request.
type finished struct {
	Key      string        `json:"key"`
	Position int           `json:"position"`
	Result   events.Result `json:"result"`
	// InOutbox says that the table's outbox has still to be drained.
	InOutbox bool `json:"inOutbox,omitempty"`
	// Event is the table's event, until it has been announced.
	Event *events.Message `json:"event,omitempty"`
}

// readProgress starts afresh from what it cannot read.
func readProgress(data []byte) *progress {
	var p progress
	if json.Unmarshal(data, &p) != nil || min(p.Retries, p.Interruptions) < 0 || slices.Contains(p.Tables, nil) {
		return &progress{}
	}
	return &p
}

func (p *progress) has(key string) bool {
	return slices.ContainsFunc(p.Tables, func(table *finished) bool { return table.Key == key })
}

func (p *progress) add(table *finished) {
	p.Tables = append(p.Tables, table)
	p.Interruptions = min(p.Interruptions, suspectAfter)
	if table.Result.Outcome != events.OutcomeFailed {
		p.Retries = 0
	}
}

// task is a table of a request.
type task struct {
	delta.Task
	// key stays the same between attempts. The position may not, if the request
	// is for "*" and the control table changes.
	key      string
	position int
}

// remaining returns the tasks that have not finished, in groups that each load
// in one transaction.
func (p *progress) remaining(tasks []delta.Task, atomic bool) [][]task {
	var groups [][]task
	repeats := map[string]int{}
	for position, t := range tasks {
		key := fmt.Sprintf("%q %q", t.Definition.Name, t.File)
		repeats[key]++
		next := task{Task: t, key: fmt.Sprintf("%s %d", key, repeats[key]), position: position}
		switch {
		case p.has(next.key):
		case atomic && len(groups) > 0:
			groups[0] = append(groups[0], next)
		default:
			groups = append(groups, []task{next})
		}
	}
	return groups
}
