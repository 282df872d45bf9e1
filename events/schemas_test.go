package events_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/deltaworker/deltaworker/events"
)

func validate(t *testing.T, schemaName string, body []byte) error {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile("schemas/" + schemaName + ".schema.json")
	if err != nil {
		t.Fatal(err)
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	return schema.Validate(document)
}

// The worker's tests validate the events of real loads. These have every field set.
func TestMessagesFitTheirSchemasAndDecode(t *testing.T) {
	trace := events.Trace{Parent: parent, State: "a=b"}
	why := events.Error{Code: events.CodeDeleteGuard, Step: events.StepCompare, Message: "too many"}
	changed := events.Batch{
		Table: "customer", Connection: "default", Database: "Sales EU", Target: "dbo.Customer", DeltaTable: "etl.dbo_Customer_Delta",
		Keys: []string{"ID"}, History: true, BatchNo: 42, BatchDate: time.Date(2026, 3, 1, 2, 0, 6, 0, time.UTC), PreviousBatchNo: 39,
		Applied: true, RunLogID: 7, RunID: "r", Pipeline: "p", Warnings: []string{"w"}, Counts: events.Counts{Source: 1, Inserted: 1, Delta: 1},
		Location: events.Location{Delta: []string{"etl", "d"}, State: []string{"etl", "s"}}, Rows: []events.Row{{"__rowState": json.RawMessage("1")}},
	}
	unchanged := changed
	unchanged.Counts, unchanged.Rows = events.Counts{}, nil
	failure := events.Failure{Table: "customer", Connection: "default", Target: "dbo.Customer", RunLogID: 8, RunID: "r", Pipeline: "p", Error: why}
	completion := events.Completion{RunID: "r", Pipeline: "p", Status: events.StatusFailed, Error: &why, Tables: []events.Result{
		{Table: "a", Connection: "c", Database: "d", File: "f", Outcome: events.OutcomeLoaded, BatchNo: 1, RunLogID: 1, Counts: &changed.Counts, Warnings: []string{"w"}},
		{Table: "b", Outcome: events.OutcomeFailed, Error: &why},
	}}
	cases := map[string]struct {
		message    func(events.Trace) (events.Message, error)
		routingKey string
		want       events.Event
	}{
		"table.changed":   {changed.Message, "table.changed.customer.default.Sales_EU", events.Event{Batch: &changed}},
		"table.unchanged": {unchanged.Message, "table.unchanged.customer.default.Sales_EU", events.Event{Batch: &unchanged}},
		"table.failed":    {failure.Message, "table.failed.customer.default._", events.Event{Failure: &failure}},
		"load.completed":  {completion.Message, "load.completed", events.Event{Completion: &completion}},
	}
	for name, c := range cases {
		message, err := c.message(trace)
		if err != nil || message.RoutingKey != c.routingKey {
			t.Fatalf("%s: routing key %q, %v", name, message.RoutingKey, err)
		}
		for schema := range cases {
			if err := validate(t, schema, message.Body); (err == nil) != (schema == name) {
				t.Errorf("%s against the schema of %s: %v", name, schema, err)
			}
		}
		var standard event.Event
		if err := json.Unmarshal(message.Body, &standard); err != nil || standard.Validate() != nil {
			t.Errorf("%s is not a CloudEvent: %s", name, message.Body)
		}
		want := c.want
		want.ID, want.Type, want.Trace, want.JSON = message.ID, "io.deltaworker."+name+".v1", trace, message.Body
		want.Source, want.Subject, want.Time = standard.Source(), standard.Subject(), standard.Time()
		got, err := events.DecodeEvent(message.Body)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Error(name, err, diff)
		}
	}
}

func TestRequestSchemaAgreesWithTheDecoder(t *testing.T) {
	message, err := accepted["every field"].want.Message()
	if err != nil {
		t.Fatal(err)
	}
	if err := validate(t, "load.requested", message.Body); err != nil {
		t.Error(err)
	}
	for _, body := range []string{
		customer, tables(1000), tables(1001), `{}`, `{"tables": []}`, `{"tables": [""]}`, `{"tables": ["a"], "forced": true}`,
		`{"tables": ["*"], "force": false}`, `{"tables": ["*"], "force": true}`, `{"tables": ["*", "a"]}`,
		`{"tables": [{"file": "a"}]}`, `{"tables": [{"name": "a", "keys": []}]}`, `{"tables": [{"target": "a", "keys": []}]}`,
		`{"tables": [{"name": "a", "expectRows": -1}]}`, `{"tables": ["a"], "runId": "` + strings.Repeat("r", 65) + `"}`,
	} {
		_, decoded := events.DecodeRequest(events.Delivery{Body: []byte(body)})
		if valid := validate(t, "request", []byte(body)); (valid == nil) != (decoded == nil) {
			t.Errorf("%.80s: the schema says %v, the decoder %v", body, valid, decoded)
		}
	}
}

func TestRoutingKeysFitTheBrokersLimit(t *testing.T) {
	long := strings.Repeat("é", 128)
	message, err := events.Batch{Table: long, Connection: long, Database: long, Target: "t"}.Message(events.Trace{})
	if err != nil || len(message.RoutingKey) > 255 || events.RoutingWord(long+"a") == events.RoutingWord(long+"b") {
		t.Errorf("got %q, %v", message.RoutingKey, err)
	}
}
