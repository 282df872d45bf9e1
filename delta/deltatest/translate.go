package deltatest

import (
	"regexp"
	"strings"
)

const (
	textPattern = `\bN'(?:[^']|'')*'|'(?:[^']|'')*'|"(?:[^"]|"")*"`
	namePattern = `\[(?:[^\]]|\]\])+\]|\w+`
	wordPattern = `\w+(?:\((?:max|\d+)\))?`
)

var (
	tablePattern = regexp.MustCompile(`(?i)^(dbo|stg|etl|\[(?:[^\]]|\]\])+\])\.(` + namePattern + `)$`)
	tokenPattern = regexp.MustCompile(`(?i)` + textPattern +
		`|(?:dbo|stg|etl|\[(?:[^\]]|\]\])+\])\.(?:` + namePattern + `)|` + wordPattern + `|` + namePattern)
	ddlPattern = regexp.MustCompile(`(?i)^\s*(CREATE|ALTER) TABLE`)
)

// types has what each engine calls a T-SQL type, where that differs. A type is
// looked up with its size first; otherwise it keeps its size.
var types = map[string]map[string]string{
	Postgres: {
		"nvarchar": "varchar", "nchar": "char", "nvarchar(max)": "text", "varchar(max)": "text", "sysname": "varchar(128)",
		"bit": "boolean", "tinyint": "smallint", "money": "numeric(19,4)", "uniqueidentifier": "uuid", "varbinary(max)": "bytea",
		"datetime": "timestamp(3)", "datetime2": "timestamp", "datetimeoffset": "timestamptz",
		"identity": "GENERATED ALWAYS AS IDENTITY",
	},
	SQLite: {
		"nvarchar(max)": "text", "varchar(max)": "text", "sysname": "text", "uniqueidentifier": "text", "varbinary(max)": "blob",
		"bit": "boolean", "datetime2": "datetime", "datetimeoffset": "text",
	},
}

// Translate turns plain T-SQL into the engine's SQL: N'text', [names], tables
// written as dbo.T, stg.T, etl.T or [a].[b], and in CREATE TABLE and ALTER TABLE
// the common types. PostgreSQL folds a name without brackets to lower case.
func (db Database) Translate(statement string) string {
	if db.Engine == SQLServer {
		return statement
	}
	ddl := ddlPattern.MatchString(statement)
	return tokenPattern.ReplaceAllStringFunc(statement, func(token string) string {
		switch table := tablePattern.FindStringSubmatch(token); {
		case table != nil && db.Engine == SQLite:
			return doubleQuote(unbracket(table[1]) + "." + unbracket(table[2]))
		case table != nil:
			return requote(table[1]) + "." + requote(table[2])
		case strings.HasPrefix(token, "N'"):
			return token[1:]
		case ddl && !strings.ContainsAny(token[:1], `['"`):
			return db.typeName(token)
		}
		return requote(token)
	})
}

// Quote puts a name in brackets, for a statement that will be translated.
func Quote(name string) string { return "[" + strings.ReplaceAll(name, "]", "]]") + "]" }

func (db Database) typeName(word string) string {
	lower := strings.ToLower(word)
	if name, ok := types[db.Engine][lower]; ok {
		return name
	}
	base, size, _ := strings.Cut(lower, "(")
	if name, ok := types[db.Engine][base]; ok {
		return name + "(" + size
	}
	return word
}

func requote(name string) string {
	if strings.HasPrefix(name, "[") {
		return doubleQuote(unbracket(name))
	}
	return name
}

func unbracket(name string) string {
	if strings.HasPrefix(name, "[") {
		return strings.ReplaceAll(name[1:len(name)-1], "]]", "]")
	}
	return name
}

func doubleQuote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
