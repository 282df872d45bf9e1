package deltatest_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/deltaworker/deltaworker/delta/deltatest"
)

func TestRowsComeBackAsWrittenOnEveryEngine(t *testing.T) {
	deltatest.Each(t, func(t *testing.T, db deltatest.Database) {
		const null = deltatest.Null
		db.Create(t, "dbo.T", "Id int NOT NULL", "[it's dbo.T] nvarchar(20)", "Flag bit", "Born date", "Seen datetime2",
			"Price decimal(9,2)", "Ref uniqueidentifier", "Note nvarchar(max)", "PRIMARY KEY (Id)")
		want := []deltatest.Row{
			{"1", "N'dbo.T' [日本] ", "1", "2026-03-01", "2026-03-01 08:15:00.5", "1.25", "6f9619ff-8b86-d011-b42d-00c04fc964ff", ""},
			{"2", null, null, null, null, null, null, null},
		}
		db.Insert(t, "dbo.T", want[1])
		db.Replace(t, "dbo.T", want[1], want[0])
		if diff := cmp.Diff(want, db.Rows(t, "SELECT * FROM dbo.T")); diff != "" {
			t.Errorf("(-want +got)\n%s", diff)
		}
		if got := db.Value(t, "SELECT [it's dbo.T] FROM dbo.T WHERE Id = 1"); got != want[0][1] {
			t.Errorf("got %q, want %q", got, want[0][1])
		}
	})
}
