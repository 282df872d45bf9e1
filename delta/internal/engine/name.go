package engine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Name is a table's name, unquoted.
type Name struct {
	Schema string
	Table  string
}

var (
	namePart  = regexp.MustCompile(`^\s*(?:\[((?:[^\]]|\]\])+)\]|"((?:[^"]|"")+)"|([^.\["\s](?:[^.]*[^.\s])?))\s*(\.|$)`)
	plainName = regexp.MustCompile(`^[\pL\pN_$#@-]+$`)
)

// ParseName reads table, schema.table, [a b].[c] or "a b"."c".
func ParseName(text string) (Name, error) {
	if err := CheckIdentifier(text); err != nil {
		return Name{}, err
	}
	var parts []string
	for rest, more := text, true; more; {
		m := namePart.FindStringSubmatch(rest)
		if m == nil {
			return Name{}, fmt.Errorf("%q is not a table name; write schema.table, with [ ] around a part that has a dot or a quote", text)
		}
		parts = append(parts, strings.ReplaceAll(m[1], "]]", "]")+strings.ReplaceAll(m[2], `""`, `"`)+m[3])
		rest, more = rest[len(m[0]):], m[4] == "."
	}
	switch len(parts) {
	case 1:
		return Name{Table: parts[0]}, nil
	case 2:
		return Name{Schema: parts[0], Table: parts[1]}, nil
	}
	return Name{}, fmt.Errorf("%q names a database; write schema.table, and reach another database through a connection or a view", text)
}

// CheckIdentifier refuses a name that quoting cannot make safe everywhere: a
// line break in it could start a sqlcmd or psql command in a printed script.
func CheckIdentifier(name string) error {
	switch {
	case name == "":
		return errors.New("the name is empty")
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("the name %q has a control character; rename it, or read it through a view", name)
	}
	return nil
}

// String is the name for people, in a form that [ParseName] reads back.
func (n Name) String() string {
	show := func(part string) string {
		if plainName.MatchString(part) {
			return part
		}
		return string(Enclose("[", part, "]"))
	}
	if n.Schema == "" {
		return show(n.Table)
	}
	return show(n.Schema) + "." + show(n.Table)
}

// Key is the same for all spellings that may find one table.
func (n Name) Key() string { return strings.ToLower(n.String()) }

// Pick finds the item of a name: exactly first, then ignoring case if that
// leaves only one. It returns -1 when there is none.
func Pick[Item any](items []Item, nameOf func(Item) string, name string) int {
	found, loose := -1, 0
	for i, item := range items {
		switch candidate := nameOf(item); {
		case candidate == name:
			return i
		case strings.EqualFold(candidate, name):
			found = i
			loose++
		}
	}
	if loose > 1 {
		return -1
	}
	return found
}

// Shorten keeps a name within limit bytes. The end of a longer one gives way
// to a hash, so that names stay apart.
func Shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	sum := sha256.Sum256([]byte(strings.ToLower(name)))
	suffix := fmt.Sprintf("_%x", sum[:4])
	return strings.ToValidUTF8(name[:limit-len(suffix)], "") + suffix
}

// PickName is [Pick] for tables' names.
func PickName(found []Name, name Name) int { return Pick(found, Name.String, name.String()) }
