package yamlfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest file. Whoever reads from a stream can stop one byte past it.
const MaxBytes = 16 << 20

const (
	maxDepth  = 64
	maxIndent = 512
	// maxValues and maxText bound a file with its aliases written out.
	maxValues = 2_000_000
	maxText   = 64 << 20
)

var (
	tooDeep = fmt.Sprintf("values are nested more than %d deep", maxDepth)
	tooMany = fmt.Sprintf("the file holds more than %d values or %d MiB of text, counting each use of an alias; split it", maxValues, maxText>>20)
)

func parse(data []byte) ([]*yaml.Node, *Error) {
	if len(data) > MaxBytes {
		return nil, &Error{Cause: fmt.Sprintf("the file is larger than %d MiB; split it", MaxBytes>>20), TooLarge: true}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, &Error{Cause: "the file is not text: " + err.Error()}
	}
	if fault := checkText(text); fault != nil {
		return nil, fault
	}
	// YAML parsers refuse or alter some valid JSON: "\/", surrogate pairs, U+2028.
	read := parseYAML
	if json.Valid(text) {
		read = parseJSON
	}
	roots, fault := read(text)
	if fault != nil {
		return nil, fault
	}
	m := measurer{anchors: map[*yaml.Node]*extent{}}
	for _, root := range roots {
		if _, fault := m.measure(root, 0); fault != nil {
			return nil, fault
		}
	}
	return roots, nil
}

// checkText runs before the parser, which needs a hundred times the size of
// "[1,1,1,…]" to hold it and does not say where a bad byte is.
func checkText(text []byte) *Error {
	line, marks := 1, 0
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		text = text[size:]
		switch r {
		case '\n':
			line++
		case '\t', '\r':
		case ',', ':', '-', '?', '[', '{', '#':
			marks++
		default:
			if r == utf8.RuneError && size == 1 {
				return &Error{Line: line, Cause: "the text is not UTF-8; save the file as UTF-8"}
			}
			if r < ' ' {
				return &Error{Line: line, Cause: fmt.Sprintf("the control character %U is not allowed; save the file as UTF-8 text", r)}
			}
		}
	}
	if marks > maxValues {
		return &Error{Cause: fmt.Sprintf("the file holds more than %d of the marks that start a value or a comment (, : - ? [ { #); split it", maxValues), TooLarge: true}
	}
	return nil
}

// checkLines refuses the two things that take the YAML parser quadratic time:
// many %TAG directives, and many comments after very deep blocks.
func checkLines(text []byte) *Error {
	isBreak := func(r rune) bool { return r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029' }
	number := 0
	for whole := range bytes.Lines(text) {
		number++
		for line := range bytes.FieldsFuncSeq(whole, isBreak) {
			if bytes.HasPrefix(line, []byte("%TAG")) {
				return &Error{Line: number, Cause: "%TAG directives are not supported"}
			}
			if len(line) > maxIndent && indentation.Match(line[:maxIndent+1]) {
				return &Error{Line: number, Cause: fmt.Sprintf("the line is indented by more than %d columns", maxIndent)}
			}
		}
	}
	return nil
}

var indentation = regexp.MustCompile(`^([-?:]?[ \t])*[-?:]?$`)

func parseYAML(text []byte) ([]*yaml.Node, *Error) {
	if fault := checkLines(text); fault != nil {
		return nil, fault
	}
	roots, read, err := yamlDocuments(text)
	if err != nil {
		return nil, syntaxError(text[:read], err)
	}
	return roots, nil
}

// yamlDocuments also returns how many bytes the parser took.
func yamlDocuments(text []byte) (roots []*yaml.Node, read int, err error) {
	lines := &lineReader{text: text}
	// The parser cannot name the first line in an error, so it gets one more.
	decoder := yaml.NewDecoder(io.MultiReader(strings.NewReader("\n"), lines))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, lines.read, nil
		} else if err != nil {
			return nil, lines.read, err
		}
		moveUp(document.Content[0])
		roots = append(roots, document.Content[0])
	}
}

func moveUp(n *yaml.Node) {
	n.Line--
	for _, child := range n.Content {
		moveUp(child)
	}
}

// lineReader hands out a line at a time, so that it knows how far its reader came.
type lineReader struct {
	text []byte
	read int
}

func (r *lineReader) Read(p []byte) (int, error) {
	rest := r.text[r.read:]
	if len(rest) == 0 {
		return 0, io.EOF
	}
	rest = rest[:min(len(rest), len(p))]
	if end := bytes.IndexByte(rest, '\n'); end >= 0 {
		rest = rest[:end+1]
	}
	r.read += copy(p, rest)
	return len(rest), nil
}

var (
	yamlError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	// The library counts lines from 0 in these errors and from 1 in all others.
	grammarError = regexp.MustCompile(`^did not find expected ('[,-]'|key|node content|<)`)
)

var advice = map[string]string{
	"did not find expected alphabetic or numeric character": "quote text that starts with * or &, such as a schedule",
	"found character that cannot start any token":           "indent with spaces, not tabs, and quote text that starts with @, ` or %",
	"mapping values are not allowed in this context":        `check the indentation, and quote text that holds ": "`,
	"did not find expected key":                             "check the indentation and the quotes",
	"did not find expected '-' indicator":                   "check the indentation",
	"could not find expected ':'":                           "write key: value, with a space after the colon",
	"found unexpected end of stream":                        "a quote is not closed",
	"found unknown escape character":                        `inside double quotes write \\ for a backslash, or use single quotes`,
}

// lookahead is how many lines the parser may have read from the one at fault.
const lookahead = 5

// syntaxError finds the line at fault in the text that the parser took. The
// library names the line where the enclosing block starts, which can be far above.
func syntaxError(text []byte, err error) *Error {
	parts := yamlError.FindStringSubmatch(err.Error())
	if parts == nil {
		return &Error{Cause: "not valid YAML or JSON: " + err.Error()}
	}
	problem := parts[2]
	fault := &Error{Cause: fmt.Sprintf("not valid YAML or JSON: %.120s", problem)}
	if strings.HasPrefix(problem, "exceeded max depth") {
		fault.Cause = tooDeep
	} else if hint := cmp.Or(strayAdvice(text), advice[problem]); hint != "" {
		fault.Cause += "; " + hint
	}
	// Drop lines from the end until the error goes away.
	for range lookahead {
		start := lastContentLine(text)
		if _, _, shorter := yamlDocuments(text[:start]); shorter == nil || shorter.Error() != err.Error() {
			fault.Line = 1 + bytes.Count(text[:start], []byte("\n"))
			return fault
		}
		text = text[:start]
	}
	// Something was left open further up, and that is the line that the library names.
	if line, err := strconv.Atoi(parts[1]); err == nil {
		fault.Line = line - 1
		if grammarError.MatchString(problem) {
			fault.Line = line
		}
	}
	return fault
}

// strayAdvice names what YAML takes for text in the last lines, and stumbles over only later.
func strayAdvice(text []byte) string {
	for range lookahead {
		start := lastContentLine(text)
		line := bytes.TrimLeft(text[start:], " \t")
		if bytes.HasPrefix(line, []byte("//")) {
			return "a comment starts with #, not //"
		}
		if bytes.HasPrefix(line, []byte("\u00a0")) || bytes.Contains(line, []byte(":\u00a0")) {
			return "there is a no-break space (U+00A0) here or just above; type a plain one"
		}
		text = text[:start]
	}
	return ""
}

// lastContentLine returns the offset of the last line that is neither blank nor a comment.
func lastContentLine(text []byte) int {
	for {
		text = bytes.TrimRight(text, " \t\r\n")
		start := bytes.LastIndexByte(text, '\n') + 1
		if start == 0 || bytes.TrimLeft(text[start:], " \t\r")[0] != '#' {
			return start
		}
		text = text[:start]
	}
}

// parseJSON builds the same tree from valid JSON.
func parseJSON(text []byte) ([]*yaml.Node, *Error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	open := []*yaml.Node{{}}
	line, counted := 1, int64(0)
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return open[0].Content, nil
		} else if err != nil {
			return nil, &Error{Line: line, Cause: "not valid JSON: " + err.Error()}
		}
		line += bytes.Count(text[counted:decoder.InputOffset()], []byte("\n"))
		counted = decoder.InputOffset()
		if token == json.Delim('}') || token == json.Delim(']') {
			open = open[:len(open)-1]
			continue
		}
		node, parent := jsonNode(token), open[len(open)-1]
		node.Line = line
		parent.Content = append(parent.Content, node)
		if node.Kind != yaml.ScalarNode {
			open = append(open, node)
		}
	}
}

func jsonNode(token json.Token) *yaml.Node {
	switch token {
	case json.Delim('{'):
		return &yaml.Node{Kind: yaml.MappingNode}
	case json.Delim('['):
		return &yaml.Node{Kind: yaml.SequenceNode}
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: fmt.Sprint(token)}
}

// extent is the size of a value with its aliases written out.
type extent struct{ values, text, depth int }

// measurer adds up a file's extent without following an alias twice.
type measurer struct {
	total extent
	// anchors lacks a value that is still being measured.
	anchors map[*yaml.Node]*extent
}

var plainTags = regexp.MustCompile(`^!!(str|int|float|bool|null|map|seq|merge)$`)

// measure returns the depth of n, which is itself at the given level.
func (m *measurer) measure(n *yaml.Node, level int) (int, *Error) {
	if n.Style&yaml.TaggedStyle != 0 && !plainTags.MatchString(n.Tag) {
		return 0, &Error{Line: n.Line, Cause: fmt.Sprintf("the YAML tag %.40q is not supported; quote text that starts with !", n.Tag)}
	}
	before, own := m.total, extent{values: 1, text: len(n.Value)}
	if n.Kind == yaml.AliasNode {
		target := m.anchors[n.Alias]
		if target == nil {
			return 0, &Error{Line: n.Line, Cause: fmt.Sprintf("the alias *%.40s is inside the value that it names", n.Value)}
		}
		own = *target
	}
	m.total.values += own.values
	m.total.text += own.text
	if level+own.depth > maxDepth {
		return 0, &Error{Line: n.Line, Cause: tooDeep}
	}
	if m.total.values > maxValues || m.total.text > maxText {
		return 0, &Error{Line: n.Line, Cause: tooMany, TooLarge: true}
	}
	for _, child := range n.Content {
		depth, fault := m.measure(child, level+1)
		if fault != nil {
			return 0, fault
		}
		own.depth = max(own.depth, depth+1)
	}
	if n.Anchor != "" {
		m.anchors[n] = &extent{m.total.values - before.values, m.total.text - before.text, own.depth}
	}
	return own.depth, nil
}
