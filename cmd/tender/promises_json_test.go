package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/tender/tender/framework"
)

// shape is the part of a JSON Schema that a program depends on.
type shape struct {
	Ref                  string          `json:"$ref"`
	Type                 json.RawMessage // a word or a list of them
	Enum                 []json.RawMessage
	Properties           map[string]shape
	Required             []string
	Items                *shape
	AdditionalProperties json.RawMessage // a boolean or a shape
	OneOf, AnyOf         []shape
}

// lines gives one for each type and value that may stand at a place. A key that
// is optional is a promise too, as is one that is always there.
func (s shape) lines(at string) (lines []string) {
	if s.Ref != "" {
		lines = append(lines, at+" is "+path.Base(s.Ref))
	}
	for kind := range strings.FieldsFuncSeq(string(s.Type), func(r rune) bool { return r < 'a' || r > 'z' }) {
		lines = append(lines, at+" is "+kind)
	}
	for _, value := range s.Enum {
		lines = append(lines, fmt.Sprintf("%s may be %s", at, value))
	}
	for key, inner := range s.Properties {
		lines = append(lines, inner.lines(at+"."+key+optionalUnless(slices.Contains(s.Required, key)))...)
	}
	if s.Items != nil {
		lines = append(lines, s.Items.lines(at+"[]")...)
	}
	if values := (shape{}); json.Unmarshal(s.AdditionalProperties, &values) == nil {
		lines = append(lines, values.lines(at+".*")...)
	}
	for _, choice := range slices.Concat(s.OneOf, s.AnyOf) {
		lines = append(lines, choice.lines(at)...)
	}
	return lines
}

func optionalUnless(required bool) string {
	if required {
		return ""
	}
	return "?"
}

type body struct {
	Required bool
	Content  map[string]struct{ Schema shape }
}

func (b body) lines(at string) (lines []string) {
	for mediaType, content := range b.Content {
		lines = append(lines, content.Schema.lines(at+" "+mediaType)...)
	}
	return append(lines, at)
}

type openAPI struct {
	Components struct{ Schemas map[string]shape }
	Paths      map[string]map[string]struct {
		OperationID string
		Parameters  []struct {
			Name, In string
			Required bool
			Schema   shape
		}
		RequestBody *body
		Responses   map[string]body
	}
}

func routesAndFields(t *testing.T) []string {
	f, err := framework.Open(framework.Config{Masters: []string{"127.0.0.1:1"}, DataDir: t.TempDir()}) // never run
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	reply := httptest.NewRecorder()
	f.Handler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "http://localhost/openapi.json", nil))
	var api openAPI
	if err := json.Unmarshal(reply.Body.Bytes(), &api); err != nil {
		t.Fatal(err)
	}
	var lines []string
	for name, schema := range api.Components.Schemas {
		lines = append(lines, schema.lines(name)...)
	}
	for route, methods := range api.Paths {
		for method, op := range methods {
			at := strings.ToUpper(method) + " " + route
			lines = append(lines, at+" is called "+op.OperationID)
			for _, p := range op.Parameters {
				lines = append(lines, p.Schema.lines(at+" "+p.In+" "+p.Name+optionalUnless(p.Required))...)
			}
			if op.RequestBody != nil {
				lines = append(lines, op.RequestBody.lines(at+" body"+optionalUnless(op.RequestBody.Required))...)
			}
			for status, response := range op.Responses {
				lines = append(lines, response.lines(at+" gives "+status)...)
			}
		}
	}
	return lines
}
