package events

import "encoding/json"

// AllTables, as a request's only table, stands for every enabled one.
const AllTables = "*"

// Request is the data of load.requested.
type Request struct {
	RunID    string  `json:"runId,omitempty"`
	Pipeline string  `json:"pipeline,omitempty"`
	Tables   []Table `json:"tables"`
	// Connection and Database choose among the configured connections.
	Connection string `json:"connection,omitempty"`
	Database   string `json:"database,omitempty"`
	// Force lifts the delete guard for every table.
	Force bool `json:"force,omitempty"`
	// Atomic loads the tables in one transaction.
	Atomic bool `json:"atomic,omitempty"`
}

// Table is one entry of a request's list of tables.
type Table struct {
	// Name may be empty when there is a Definition.
	Name string
	// File is relative to the definition's copy.path.
	File string
	// ExpectRows, if set, is the exact number of rows that the source must have.
	ExpectRows *int64
	// Force lifts the delete guard.
	Force bool
	// Definition is a JSON object with the fields of a table definition, or
	// nil. On the wire those fields stand beside the ones above.
	Definition json.RawMessage
}
