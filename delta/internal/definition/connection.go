package definition

import (
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Connection is a server that definitions and requests may name.
type Connection struct {
	Name string
	// URL is empty for the default connection, whose URL is a setting of the worker.
	URL string
	// Databases has the patterns of the databases that a request may choose.
	Databases []string
}

// Allows reports whether a database's name matches a pattern, ignoring case.
// In a pattern, * is any text and ? is one character.
func (c Connection) Allows(database string) bool {
	wildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".")
	for _, pattern := range c.Databases {
		// Text that QuoteMeta has escaped fails to compile only if it is not UTF-8.
		if ok, err := regexp.MatchString("(?i)^"+wildcards.Replace(regexp.QuoteMeta(pattern))+"$", database); ok && err == nil {
			return true
		}
	}
	return false
}

var connectionFields = fields[Connection]{
	"url": func(c *Connection, v value) { c.URL = strings.TrimSpace(v.expand(v.filled())) },
	"databases": func(c *Connection, v value) {
		for _, pattern := range v.identifiers() {
			c.Databases = append(c.Databases, v.expand(pattern))
		}
	},
}

func readConnection(e entry, origin Origin) (Connection, error) {
	c := Connection{Name: e.key}
	r := newReader(origin, "connection "+e.key)
	r.secret = true
	if !isName(e.key) {
		r.subject = "connections"
		r.report(e.line, "", "each must have %s", nameRule)
		return Connection{}, r.err()
	}
	if strings.EqualFold(c.Name, DefaultConnection) {
		c.Name = DefaultConnection
	}
	r.origin.Lines[""] = e.line
	connectionFields.read(&c, r.at(e.node, "", e.line), `a set of fields, as in {url: "${TENANTS_URL}"}`)
	switch {
	case e.node.Kind != yaml.MappingNode:
	case c.Name == DefaultConnection && c.URL != "":
		r.object("url", "that of default is the setting DELTAWORKER_DB_URL; remove it here, or give this connection another name")
	case c.Name != DefaultConnection && c.URL == "":
		r.object("url", `is missing; write url: "${SOME_URL}" and set that variable`)
	}
	return c, r.err()
}

var variable = regexp.MustCompile(`\$\{([A-Za-z_]\w*)\}`)

// expand replaces ${VAR} by that variable, or by the file that VAR_FILE names.
// A bare $ stays, since passwords have them.
func (v value) expand(text string) string {
	return variable.ReplaceAllStringFunc(text, func(reference string) string {
		name := variable.FindStringSubmatch(reference)[1]
		if setting := os.Getenv(name); setting != "" {
			return setting
		}
		path := os.Getenv(name + "_FILE")
		if path == "" {
			v.fail("the variable %[1]s is not set; set it, or set %[1]s_FILE to a file that holds the value", name)
			return ""
		}
		content, err := readText(path)
		if err != nil {
			v.fail("the file that %s_FILE names cannot be read: %v", name, err)
		}
		return strings.TrimSpace(string(content))
	})
}
