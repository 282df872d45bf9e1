package sqlserver

import (
	"slices"
	"testing"

	"github.com/deltaworker/deltaworker/delta/internal/engine"
)

func TestGrantsQuoteNamesAndAllowIdentityInsert(t *testing.T) {
	rights := []engine.Right{engine.Select, engine.Insert}
	got, err := new(server).Grants(t.Context(), `CORP\etl]`, []engine.Need{
		{Table: engine.Name{Schema: "dbo", Table: "a]b"}, Rights: rights},
		{Table: engine.Name{Schema: "dbo", Table: "T"}, Rights: rights, Numbered: true},
	})
	want := []engine.SQL{`GRANT SELECT, INSERT ON [dbo].[a]]b] TO [CORP\etl]]]`, `GRANT SELECT, INSERT, ALTER ON [dbo].[T] TO [CORP\etl]]]`}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
