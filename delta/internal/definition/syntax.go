package definition

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// toUTF8 reads text in the encodings that editors and PowerShell save it in.
func toUTF8(data []byte) ([]byte, error) {
	starts := func(mark string) bool { return bytes.HasPrefix(data, []byte(mark)) }
	switch {
	case starts("\xff\xfe"), len(data) > 1 && data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	case starts("\xfe\xff"), len(data) > 1 && data[0] == 0 && data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	}
	data = bytes.TrimPrefix(data, []byte("\xef\xbb\xbf"))
	if utf8.Valid(data) {
		return data, nil
	}
	return charmap.Windows1252.NewDecoder().Bytes(data)
}

// parseYAML returns the file's one document, or nil if it is empty. A syntax
// error comes with its line, and never quotes it: it may hold a password.
func parseYAML(text []byte) (root *yaml.Node, line int, err error) {
	documents := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, 0, nil
		case err != nil:
			line, err := explainYAML(text, err)
			return nil, line, err
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, document.Line, errors.New("a second document starts here; remove the --- and keep all tables in one")
		default:
			root = document.Content[0]
		}
	}
}

var yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)

// yamlSlips are the usual causes of syntax errors, by the look of their lines.
var yamlSlips = []struct {
	looks *regexp.Regexp
	mend  string
}{
	{regexp.MustCompile(`^ *\t\s*[^\s#]`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`^( *|[^#:]*:)\x{a0}`), "replace the no-break spaces, which come with text copied from a web page"},
	{regexp.MustCompile("^```"), "remove the lines of backticks"},
	{regexp.MustCompile(`^[^#]*: +(\[[^\]]*\]|"[^"]*")\.`), "put single quotes around a quoted name, as in '[dbo].[Order Lines]'"},
	{regexp.MustCompile(`^[^#]*: +"[^"]*\\[^"tu]`), `put a path with \ in single quotes, not double`},
	{regexp.MustCompile(`^[^#]*: +[*%@]`), "put quotes around a value that starts with *, % or @"},
	{regexp.MustCompile(`^[^#"']*\{[^"']*\$\{`), `put quotes around a variable inside { }, as in "${URL}"`},
}

func explainYAML(text []byte, err error) (int, error) {
	line, cause := 1, err.Error()
	if m := yamlError.FindStringSubmatch(cause); m != nil {
		cause = m[2]
		if n, err := strconv.Atoi(m[1]); err == nil {
			line = n
		}
	}
	// The parser names the line after the slip, or the start of the block that has it.
	for i, content := range strings.Split(string(text), "\n") {
		for _, slip := range yamlSlips {
			if i+1 >= line-1 && slip.looks.MatchString(content) {
				return i + 1, fmt.Errorf("not valid YAML (%s); %s", cause, slip.mend)
			}
		}
	}
	return line, fmt.Errorf("not valid YAML (%s); check the indentation, brackets and quotes from this line on", cause)
}

// parseJSON reads JSON into the tree that YAML has, so that one decoder serves
// both. The YAML parser itself refuses some JSON, such as \/ and surrogate pairs.
func parseJSON(text []byte) (*yaml.Node, error) {
	// Unmarshal also finds text after the value, and limits the nesting.
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("%w, at byte %d", err, syntax.Offset)
		}
		return nil, fmt.Errorf(`not valid JSON (%w); write an object such as {"keys": ["Id"]}`, err)
	}
	tokens := json.NewDecoder(bytes.NewReader(text))
	tokens.UseNumber()
	return jsonNode(tokens)
}

func jsonNode(tokens *json.Decoder) (*yaml.Node, error) {
	token, err := tokens.Token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.SequenceNode}
	switch token {
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"}, nil
	case json.Delim('{'):
		node.Kind = yaml.MappingNode
	case json.Delim('['):
	default:
		return scalar(fmt.Sprint(token)), nil
	}
	for tokens.More() {
		child, err := jsonNode(tokens)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	_, err = tokens.Token()
	return node, err
}

func scalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }
