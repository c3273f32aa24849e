package convert

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tender/tender/internal/yamlfile"
)

// element is one of an XML file.
type element struct {
	name       string
	line       int
	attributes map[string]string
	text       []byte
	children   []*element
}

const maxDepth, maxElements = 64, 500_000

// parseXML returns the root. It expands no entity but XML's own five, and reads no other file.
func parseXML(f File) (*element, *Note) {
	if len(f.Data) > yamlfile.MaxBytes {
		return nil, &Note{File: f.Name, Cause: fmt.Sprintf("the file is larger than %d MiB", yamlfile.MaxBytes>>20)}
	}
	decoder := xml.NewDecoder(transform.NewReader(bytes.NewReader(f.Data), unicode.BOMOverride(transform.Nop)))
	// Whatever the file declares, the decoder names the line of text that is not UTF-8.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	open := []*element{{}}
	for count := 0; ; {
		line, _ := decoder.InputPos()
		fault := func(format string, args ...any) (*element, *Note) {
			return nil, &Note{File: f.Name, Line: line, Cause: fmt.Sprintf(format, args...)}
		}
		token, err := decoder.Token()
		top := open[len(open)-1]
		switch syntax, isSyntax := errors.AsType[*xml.SyntaxError](err); {
		case isSyntax:
			line = syntax.Line
			return fault("not valid XML: %.120s", syntax.Msg)
		case errors.Is(err, io.EOF) && len(top.children) == 1:
			return top.children[0], nil
		case errors.Is(err, io.EOF):
			return fault("not valid XML: there must be one element that holds all others")
		case err != nil:
			return fault("not valid XML: %.120v", err)
		}
		switch token := token.(type) {
		case xml.Directive:
			if bytes.Contains(token, []byte("ENTITY")) {
				return fault("the file declares entities, which are not read; write their text in their place")
			}
		case xml.StartElement:
			if count++; count > maxElements || len(open) > maxDepth {
				return fault("the file has more than %d elements, or nests them more than %d deep", maxElements, maxDepth)
			}
			if token.Name.Local == "include" {
				return fault("the file includes another, which is not read; put its elements in this place")
			}
			e := &element{name: token.Name.Local, line: line, attributes: map[string]string{}}
			for _, attribute := range token.Attr {
				if attribute.Name.Space == "" && attribute.Name.Local != "xmlns" {
					e.attributes[attribute.Name.Local] = attribute.Value
				}
			}
			top.children, open = append(top.children, e), append(open, e)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			top.text = append(top.text, token...)
		}
	}
}
