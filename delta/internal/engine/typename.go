package engine

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// TypeName is a type as a user wrote it, taken apart. Whether the engine has
// such a type is for its dialect to say.
type TypeName struct {
	// Name is in lower case, with single spaces: "timestamp with time zone".
	Name string
	// Sizes are the numbers in brackets. (max) gives none, and sets Max.
	Sizes []int
	Max   bool
}

var typeName = regexp.MustCompile(`^([a-z][a-z0-9_ ]*?) ?(?:\( ?(?:(max)|(\d{1,8})(?: ?, ?(\d{1,4}))?) ?\)( [a-z ]+)?)?$`)

// ParseTypeName reads name, name(n), name(p,s) or name(max).
func ParseTypeName(text string) (TypeName, error) {
	m := typeName.FindStringSubmatch(strings.ToLower(strings.Join(strings.Fields(text), " ")))
	if m == nil {
		return TypeName{}, UnknownType(text)
	}
	t := TypeName{Name: m[1] + m[5], Max: m[2] != ""}
	for _, digits := range m[3:5] {
		if size, err := strconv.Atoi(digits); err == nil {
			t.Sizes = append(t.Sizes, size)
		}
	}
	return t, nil
}

// Size returns the ith number in brackets, or fallback if there is none.
func (t TypeName) Size(i, fallback int) int {
	if i < len(t.Sizes) {
		return t.Sizes[i]
	}
	return fallback
}

// UnknownType is the error for a type that the engine does not have.
func UnknownType(text string) error {
	return fmt.Errorf("%q is not a built-in type; write one such as int, decimal(9,2), nvarchar(50) or date", text)
}

// Sized is a declaration: name, or name(sizes).
func Sized(name SQL, sizes ...int) SQL {
	if len(sizes) == 0 {
		return name
	}
	parts := make([]SQL, len(sizes))
	for i, size := range sizes {
		parts[i] = Int(size)
	}
	return name + "(" + Join(parts, ",") + ")"
}

// LongerOf returns the greater of two lengths, where 0 is no limit.
func LongerOf(a, b int) int {
	if a == 0 || b == 0 {
		return 0
	}
	return max(a, b)
}

// Nines is the greatest decimal of a precision and scale, such as 999.99.
func Nines(precision, scale int) SQL {
	nines := "0" + strings.Repeat("9", precision-scale)
	if precision > scale {
		nines = nines[1:]
	}
	if scale > 0 {
		nines += "." + strings.Repeat("9", scale)
	}
	return SQL(nines)
}

// When is value if the condition holds, and otherwise NULL.
func When(condition, value SQL) SQL { return "CASE WHEN " + condition + " THEN " + value + " END" }

// Cast is CAST(x AS t).
func Cast(x, t SQL) SQL { return "CAST(" + x + " AS " + t + ")" }

// MatchThrough is [Values.MatchNull] as two equalities, with any value of the
// type standing in for NULL. "a = b OR both are NULL" cannot be hashed by every
// planner, and then takes quadratic time.
func MatchThrough(a, b, standIn SQL) SQL {
	isNull := func(x SQL) SQL { return "CASE WHEN " + x + " IS NULL THEN 1 ELSE 0 END" }
	return And("COALESCE("+a+", "+standIn+") = COALESCE("+b+", "+standIn+")", isNull(a)+" = "+isNull(b))
}
