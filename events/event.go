package events

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Event is a CloudEvent from a worker, decoded.
type Event struct {
	ID      string
	Type    string
	Source  string
	Subject string
	Time    time.Time
	Trace   Trace

	// The one that goes with Type is set; none is for a type that this version
	// of the package does not know.
	Batch      *Batch
	Failure    *Failure
	Completion *Completion

	// JSON is the whole event as it was sent.
	JSON json.RawMessage
}

// DecodeEvent reads an event in structured mode. It ignores fields that it does
// not know, since later versions may add some.
func DecodeEvent(body []byte) (Event, error) {
	var wire struct {
		ID          string          `json:"id"`
		Type        string          `json:"type"`
		Source      string          `json:"source"`
		Subject     string          `json:"subject"`
		Time        time.Time       `json:"time"`
		TraceParent string          `json:"traceparent"`
		TraceState  string          `json:"tracestate"`
		Data        json.RawMessage `json:"data"`
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return Event{}, fmt.Errorf("decode event: %w", err)
	}
	if wire.ID == "" || wire.Type == "" {
		return Event{}, errors.New("decode event: it has no id or no type")
	}
	e := Event{
		ID: wire.ID, Type: wire.Type, Source: wire.Source, Subject: wire.Subject, Time: wire.Time,
		Trace: Trace{Parent: wire.TraceParent, State: wire.TraceState}, JSON: body,
	}
	var err error
	switch e.Type {
	case TypeTableChanged, TypeTableUnchanged:
		e.Batch = new(Batch)
		err = json.Unmarshal(wire.Data, e.Batch)
	case TypeTableFailed:
		e.Failure = new(Failure)
		err = json.Unmarshal(wire.Data, e.Failure)
	case TypeLoadCompleted:
		e.Completion = new(Completion)
		err = json.Unmarshal(wire.Data, e.Completion)
	}
	if err != nil {
		return Event{}, fmt.Errorf("decode the data of event %q: %w", e.ID, err)
	}
	return e, nil
}
