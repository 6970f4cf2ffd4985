package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// Limits on what is read.
const (
	// MaxFileBytes is the size of one file.
	MaxFileBytes = 32 << 20
	// MaxDocumentBytes is the size of one YAML document. Parsing takes many times as much memory.
	MaxDocumentBytes = 8 << 20
	// MaxAliasBytes is how much YAML aliases may add to one file.
	MaxAliasBytes = 4 << 20
	// MaxDepth is the nesting of maps and lists in one object.
	MaxDepth = 100
)

// MaxObjectBytes is the most JSON that an object may take to be applied. It leaves room for the server's own
// fields below etcd's default limit of 1.5 MiB, and fits the largest Secret.
const MaxObjectBytes = 1400 << 10

// Document is an object, and where it was read.
type Document struct {
	Object map[string]any
	File   string
	Line   int
}

// Position is "file:line".
func (d Document) Position() string { return d.File + ":" + strconv.Itoa(d.Line) }

// Read reads Kubernetes objects from multi-document YAML or from JSON, as kubectl does: the last of two equal keys
// wins, yes and no are booleans, and Lists are flattened. Each object has an apiVersion and a kind.
// Numbers are int64 or float64.
func Read(r io.Reader, file string) ([]Document, error) {
	data, err := ReadText(r, file)
	if err != nil {
		return nil, err
	}
	return Parse(data, file)
}

// ReadText is the first half of Read. It returns UTF-8 in which each line but the last ends in a line feed.
func ReadText(r io.Reader, file string) ([]byte, error) {
	text := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(text, MaxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if len(data) > MaxFileBytes {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB; split it", file, MaxFileBytes>>20)
	}
	// In YAML a lone carriage return ends a line too.
	for i, c := range data {
		if c == '\r' && (i+1 == len(data) || data[i+1] != '\n') {
			data[i] = '\n'
		}
	}
	return data, nil
}

// Parse is the second half of Read.
func Parse(data []byte, file string) ([]Document, error) {
	rd := reader{file: file}
	for _, c := range split(data) {
		if err := rd.read(c); err != nil {
			return nil, err
		}
	}
	return rd.documents, nil
}

// ParseValue parses one YAML value of any type, by the rules and within the limits of Read.
func ParseValue(text []byte) (value any, err error) {
	data, err := new(reader).toJSON(text)
	if err == nil {
		err = kjson.Unmarshal(data, &value)
	}
	return value, err
}

// WriteYAML writes the objects as one YAML document each.
func WriteYAML(w io.Writer, objects ...map[string]any) error {
	for i, object := range objects {
		data, err := yaml.Marshal(object)
		if err != nil {
			return fmt.Errorf("encode %s: %w", RefOf(object), err)
		}
		if i > 0 {
			data = append([]byte("---\n"), data...)
		}
		if _, err := w.Write(data); err != nil {
			return err
		}
	}
	return nil
}

// chunk is the text of one document, and the line of the file on which it starts.
type chunk struct {
	text []byte
	line int
}

// split cuts a file at YAML's document markers. A document that is a run of JSON values is cut into those.
func split(data []byte) []chunk {
	var chunks []chunk
	start, startLine, offset, number := 0, 1, 0, 0
	cut := func(end int) {
		chunks = append(chunks, splitJSON(chunk{data[start:end], startLine})...)
	}
	for line := range bytes.Lines(data) {
		number++
		// Files that were joined with cat have a byte order mark in the middle.
		bare := bytes.TrimPrefix(line, []byte("\ufeff"))
		skip := len(line) - len(bare)
		switch {
		case isMarker(bare):
			cut(offset)
			start, startLine = offset+skip+len("---"), number
		case bytes.HasPrefix(bare, []byte("%YAML ")):
			cut(offset)
			start, startLine = offset+len(line), number+1
		}
		offset += len(line)
	}
	cut(len(data))
	return chunks
}

func isMarker(line []byte) bool {
	return (bytes.HasPrefix(line, []byte("---")) || bytes.HasPrefix(line, []byte("..."))) &&
		(len(line) == 3 || strings.IndexByte(" \t\r\n#", line[3]) >= 0)
}

func splitJSON(c chunk) []chunk {
	if !bytes.HasPrefix(bytes.TrimSpace(c.text), []byte("{")) {
		return []chunk{c}
	}
	var chunks []chunk
	decoder := json.NewDecoder(bytes.NewReader(c.text))
	for start, line := 0, c.line; ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return append(chunks, chunk{c.text[start:], line})
		}
		end := int(decoder.InputOffset())
		chunks = append(chunks, chunk{c.text[start:end], line})
		start, line = end, line+bytes.Count(c.text[start:end], []byte("\n"))
	}
}

type reader struct {
	file      string
	documents []Document
	// aliased is how many bytes aliases have added so far.
	aliased int
}

func (r *reader) read(c chunk) error {
	line := c.line
	for text := range bytes.Lines(c.text) {
		if text = bytes.TrimSpace(text); len(text) > 0 && text[0] != '#' {
			break
		}
		line++
	}
	data := bytes.TrimSpace(c.text)
	if len(data) == 0 {
		return nil
	}
	if !json.Valid(data) {
		var err error
		if data, err = r.toJSON(c.text); err != nil {
			return r.syntaxError(err, c, line)
		}
	}
	var value any
	if err := kjson.Unmarshal(data, &value); err != nil {
		return fmt.Errorf("%s:%d: %w", r.file, line, err)
	}
	if value == nil {
		return nil
	}
	return r.add(value, line, func() []int { return itemLines(c) })
}

func (r *reader) toJSON(text []byte) ([]byte, error) {
	if len(text) > MaxDocumentBytes {
		return nil, fmt.Errorf("the document is larger than the limit of %d MiB; split it", MaxDocumentBytes>>20)
	}
	if bytes.ContainsRune(text, '&') && bytes.ContainsRune(text, '*') {
		var root yamlv3.Node
		if err := yamlv3.Unmarshal(text, &root); err != nil {
			return nil, err
		}
		if r.weigh(&root, map[*yamlv3.Node]int{}); r.aliased > MaxAliasBytes {
			return nil, fmt.Errorf("YAML aliases expand to more than the limit of %d MiB", MaxAliasBytes>>20)
		}
	}
	return yaml.YAMLToJSON(text)
}

// weigh returns the size of a node with its aliases expanded, without expanding them.
func (r *reader) weigh(node *yamlv3.Node, anchors map[*yamlv3.Node]int) int {
	const perNode = 8
	if r.aliased > MaxAliasBytes {
		return 0
	}
	if node.Kind == yamlv3.AliasNode {
		r.aliased += anchors[node.Alias]
		return anchors[node.Alias]
	}
	size := perNode + len(node.Value)
	for _, child := range node.Content {
		size += r.weigh(child, anchors)
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size
}

var yamlLine = regexp.MustCompile(`^yaml: line (\d+): `)

// syntaxError turns the parser's line, which counts from the start of the document, into that of the file.
func (r *reader) syntaxError(err error, c chunk, line int) error {
	message := err.Error()
	var unsupported *json.UnsupportedValueError
	switch match := yamlLine.FindStringSubmatch(message); {
	case match != nil:
		n, _ := strconv.Atoi(match[1])
		line, message = c.line+n-1, message[len(match[0]):]
	case errors.As(err, &unsupported):
		message = "the number " + unsupported.Str + " cannot be stored; put it in quotes"
	case strings.Contains(message, "map key"):
		// The parser's own message prints the value.
		message = "a map key is not a string; put text such as {{ x }} in quotes"
	}
	return fmt.Errorf("%s:%d: %s%s", r.file, line, strings.TrimPrefix(message, "yaml: "), hint(c))
}

// slips are the usual causes of a syntax error that the parser does not name.
var slips = []struct{ pattern, cause string }{
	{"^```", "is a Markdown fence"},
	{`^ *\t`, "is indented with a tab"},
	{`^[ \t-]*([\w./-]+:)?\x{a0}`, "has a no-break space"},
	{`^\s*//`, "is a // comment"},
}

// hint points to a slip in a document that cannot be parsed. It quotes nothing, since the document may be a Secret.
func hint(c chunk) string {
	for _, slip := range slips {
		if at := regexp.MustCompile("(?m)" + slip.pattern).FindIndex(c.text); at != nil {
			return fmt.Sprintf(" (line %d %s)", c.line+bytes.Count(c.text[:at[0]], []byte("\n")), slip.cause)
		}
	}
	return ""
}

// add adds an object, or the items of a List. lines gives the lines of those.
func (r *reader) add(value any, line int, lines func() []int) error {
	object, isObject := value.(map[string]any)
	items, isList := value.([]any)
	kind, _ := object["kind"].(string)
	if list, ok := object["items"]; ok && strings.HasSuffix(kind, "List") {
		items, isList = list.([]any)
		isList = isList || list == nil
	}
	switch apiVersion, _ := object["apiVersion"].(string); {
	case Deeper(value, MaxDepth):
		return fmt.Errorf("%s:%d: nested deeper than the limit of %d levels", r.file, line, MaxDepth)
	case isList:
		return r.addItems(items, apiVersion, strings.TrimSuffix(kind, "List"), line, lines())
	case !isObject:
		return fmt.Errorf("%s:%d: not a Kubernetes object: expected a map with apiVersion and kind", r.file, line)
	case apiVersion == "" || kind == "":
		return fmt.Errorf("%s:%d: not a Kubernetes object: apiVersion and kind are required", r.file, line)
	}
	r.documents = append(r.documents, Document{Object: object, File: r.file, Line: line})
	return nil
}

func (r *reader) addItems(items []any, apiVersion, kind string, line int, lines []int) error {
	for i, item := range items {
		// The API server leaves the type out of the items of a list such as ConfigMapList.
		if object, ok := item.(map[string]any); ok && kind != "" && object["kind"] == nil {
			object["apiVersion"], object["kind"] = apiVersion, kind
		}
		if len(lines) == len(items) {
			line = lines[i]
		}
		if err := r.add(item, line, func() []int { return nil }); err != nil {
			return err
		}
	}
	return nil
}

// itemLines returns the line of each item of a List, or nil if they are not known.
func itemLines(c chunk) []int {
	var root yamlv3.Node
	if len(c.text) > MaxDocumentBytes || yamlv3.Unmarshal(c.text, &root) != nil || len(root.Content) == 0 {
		return nil
	}
	list := root.Content[0]
	for i := 0; list.Kind == yamlv3.MappingNode && i+1 < len(list.Content); i += 2 {
		if list.Content[i].Value == "items" {
			list = list.Content[i+1]
		}
	}
	var lines []int
	for _, item := range list.Content {
		lines = append(lines, c.line+item.Line-1)
	}
	return lines
}

// Deeper says whether maps and lists are nested in the value to more than so many levels.
func Deeper(value any, levels int) bool {
	switch v := value.(type) {
	case map[string]any:
		for _, child := range v {
			if levels == 0 || Deeper(child, levels-1) {
				return true
			}
		}
	case []any:
		for _, child := range v {
			if levels == 0 || Deeper(child, levels-1) {
				return true
			}
		}
	}
	return false
}
