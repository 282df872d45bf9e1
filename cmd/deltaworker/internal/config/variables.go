package config

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/kelseyhightower/envconfig"
)

func describe(template string) string {
	var text strings.Builder
	if err := envconfig.Usagef(prefix, &Config{}, &text, template); err != nil {
		panic(err) // The struct and the templates are constants.
	}
	return text.String()
}

func variables() []string {
	return strings.Fields(describe("{{range .}}{{usage_key .}} {{end}}"))
}

// Markdown is the table of all settings.
func Markdown() string {
	table := describe("| Variable | Default | Meaning |\n| --- | --- | --- |\n" +
		"{{range .}}| '{{usage_key .}}' | {{with usage_default .}}'{{.}}' {{end}}| {{usage_description .}} |\n{{end}}")
	// A struct tag cannot hold a backquote.
	return regexp.MustCompile(`\B'([^']+)'\B`).ReplaceAllString(table, "`$1`")
}

// foreign matches the test suite's variables, and those that Kubernetes injects
// for a Service whose name starts with deltaworker.
var foreign = regexp.MustCompile(`^` + prefix + `_(TEST_.*|(.*_)?(SERVICE_HOST|SERVICE_PORT(_.*)?|PORT(_\d+_.*)?))$`)

// Unknown returns a warning for each variable that looks like a setting and is none.
func Unknown() []string {
	known := variables()
	var warnings []string
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, prefix+"_") || slices.Contains(known, name) || foreign.MatchString(name) {
			continue
		}
		distance := func(other string) int { return levenshtein.ComputeDistance(strings.ToUpper(name), other) }
		warning := name + " is not a setting"
		if nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) }); distance(nearest) <= 3 {
			warning += "; did you mean " + nearest + "?"
		}
		warnings = append(warnings, warning)
	}
	slices.Sort(warnings)
	return warnings
}
