package engine

import (
	"slices"
	"strings"
	"testing"
)

func TestFillLaysOutAndNeverReadsAValueAsATemplate(t *testing.T) {
	got := Fill(`
		SELECT
		  {columns}
		FROM {table}
		{where}`, Slots{"columns": "a,\nb", "table": "[{columns}]", "where": ""})
	if want := SQL("SELECT\n  a,\n  b\nFROM [{columns}]"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestParseName(t *testing.T) {
	for text, want := range map[string]Name{
		"Customer":         {Table: "Customer"},
		" dbo . Customer ": {"dbo", "Customer"},
		"dbo.Order Lines":  {"dbo", "Order Lines"},
		"[a b].[c.d]":      {"a b", "c.d"},
		`"a""b"."c"`:       {`a"b`, "c"},
		"dbo.[x]]; --]":    {"dbo", "x]; --"},
	} {
		got, err := ParseName(text)
		if err != nil || got != want {
			t.Errorf("ParseName(%q) = %#v, %v; want %#v", text, got, err, want)
		}
		if again, err := ParseName(got.String()); err != nil || again != want {
			t.Errorf("%q reads back as %#v, %v", got, again, err)
		}
	}
	for _, text := range []string{"", ".", "a.", ".a", "a..b", "a.b.c", "[a", "[a]b", "[]", "a\nGO\n", "a\xff"} {
		if got, err := ParseName(text); err == nil {
			t.Errorf("ParseName(%q) = %#v, want an error", text, got)
		}
	}
}

func TestPickPrefersTheExactNameAndNeverGuesses(t *testing.T) {
	names := []string{"id", "ID", "Name"}
	for name, want := range map[string]int{"ID": 1, "NAME": 2, "Id": -1, "other": -1} {
		if got := Pick(names, func(s string) string { return s }, name); got != want {
			t.Errorf("Pick(%q) = %d, want %d", name, got, want)
		}
	}
}

func TestShortenKeepsLongNamesApart(t *testing.T) {
	stem := strings.Repeat("ø", 40)
	a, b := Shorten(stem+"a", 63), Shorten(stem+"b", 63)
	if a == b || len(a) > 63 || CheckIdentifier(a) != nil {
		t.Errorf("got %q and %q", a, b)
	}
}

func TestParentsFirst(t *testing.T) {
	table := func(name string, children ...string) *Table {
		t := &Table{Name: Name{Table: name}}
		for _, child := range children {
			t.Referrers = append(t.Referrers, ForeignKey{Child: Name{Table: child}})
		}
		return t
	}
	tables := []*Table{table("line"), table("a", "b"), table("order", "line"), table("b", "a"), table("customer", "order", "customer")}
	var got []string
	for _, t := range ParentsFirst(tables, func(t *Table) *Table { return t }) {
		got = append(got, t.Name.Table)
	}
	if want := []string{"customer", "order", "line", "b", "a"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
