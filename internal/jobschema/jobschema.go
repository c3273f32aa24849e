// Package jobschema describes the job file to editors, as a JSON Schema that follows jobs.Spec and its tags.
//
// The schema knows the keys and the forms of their values. Limits, and most rules between keys, are left to jobs.Read.
package jobschema

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/jobs"
)

// schema has the keywords that are needed, all of draft 7, which editors know best.
type schema struct {
	Dialect     string            `json:"$schema,omitempty"`
	Ref         string            `json:"$ref,omitempty"`
	Title       string            `json:"title,omitempty"`
	Description string            `json:"description,omitempty"`
	Type        []string          `json:"type,omitempty"`
	Enum        []string          `json:"enum,omitempty"`
	Pattern     string            `json:"pattern,omitempty"`
	Items       *schema           `json:"items,omitempty"`
	Required    []string          `json:"required,omitempty"`
	Properties  map[string]schema `json:"properties,omitempty"`
	// Others is a schema, or false.
	Others      json.RawMessage   `json:"additionalProperties,omitempty"`
	AnyOf       []schema          `json:"anyOf,omitempty"`
	AllOf       []schema          `json:"allOf,omitempty"`
	If          *schema           `json:"if,omitempty"`
	Then        *schema           `json:"then,omitempty"`
	Definitions map[string]schema `json:"definitions,omitempty"`
}

// JSON returns the schema of a file that holds one job or a list of jobs.
func JSON() []byte {
	job := of(reflect.TypeFor[jobs.Spec](), "")
	job.Required = []string{"name"}
	job.AnyOf = []schema{{Required: []string{"command"}}, {Required: []string{"args"}}, {Required: []string{"image"}}}
	job.AllOf = []schema{keysOf(jobs.Service), keysOf(jobs.Batch)}
	ref := schema{Ref: "#/definitions/job"}
	return schema{
		Dialect:     "http://json-schema.org/draft-07/schema#",
		Title:       "Tender job file",
		AnyOf:       []schema{ref, {Type: []string{"array"}, Items: &ref}},
		Definitions: map[string]schema{"job": job},
	}.encode()
}

func (s schema) encode() []byte {
	text, _ := json.MarshalIndent(s, "", "  ") // the type holds nothing that could fail
	return append(text, '\n')
}

// keysOf says that a job of this kind has no keys of the other.
func keysOf(kind jobs.Kind) schema {
	foreign := map[string]schema{}
	for field := range reflect.TypeFor[jobs.Spec]().Fields() {
		if only := field.Tag.Get("only"); only != "" && only != string(kind) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			foreign[name] = schema{Type: []string{"null"}}
		}
	}
	return schema{
		If:   &schema{Required: []string{"kind"}, Properties: map[string]schema{"kind": spelled(anyCase(string(kind)))}},
		Then: &schema{Properties: foreign},
	}
}

const decimal = `(\d+\.?\d*|\.\d+)`

// The forms of single values. The reader takes any of them in quotes too.
var (
	text     = schema{Type: []string{"string", "number", "boolean"}}
	boolean  = spelled(anyCase("true", "false", "yes", "no", "on", "off"), "boolean")
	whole    = spelled(`[-+]?\d+`, "integer")
	number   = spelled(decimal, "number")
	size     = spelled(decimal+` ?([kKmMgGtTpP][iI]?[bB]?|[bB])?`, "number")
	duration = spelled(`0|(` + decimal + ` *(` + anyCase("ns", "us", "ms", "s", "secs?", "seconds?", "m", "mins?", "minutes?", "h", "hrs?", "hours?", "d", "days?") + `) *)+`)

	ownForms = map[reflect.Type]schema{
		reflect.TypeFor[jobs.Duration](): duration,
		reflect.TypeFor[jobs.Count]():    spelled(`\d+ ?%?`, "integer"),
		reflect.TypeFor[time.Time]():     spelled(`\d{4}-\d\d-\d\d([Tt ]\d\d?:\d\d(:\d\d(\.\d+)?)? ?([Zz]|[-+]\d\d:?\d\d)?)?`),
	}
)

// spelled allows text that matches the pattern, and values of the other types.
func spelled(pattern string, others ...string) schema {
	return schema{Type: append(others, "string"), Pattern: "^(" + pattern + ")$"}
}

var letter = regexp.MustCompile(`[a-z]`)

// anyCase matches each of the patterns in any letter case, for which a schema has no flag.
func anyCase(patterns ...string) string {
	return letter.ReplaceAllStringFunc(strings.Join(patterns, "|"), func(l string) string { return "[" + l + strings.ToUpper(l) + "]" })
}

// of describes a type as yamlfile decodes it under a field with that tag.
func of(t reflect.Type, tag reflect.StructTag) schema {
	if form, ok := ownForms[t]; ok {
		return form
	}
	switch t.Kind() {
	case reflect.Pointer:
		return of(t.Elem(), tag)
	case reflect.Struct:
		return object(t)
	case reflect.Slice:
		return schema{Type: []string{"array"}, Items: new(of(t.Elem(), tag))}
	case reflect.Map:
		s := schema{Type: []string{"object"}, Others: of(t.Elem(), tag).orEmpty().encode()}
		if tag.Get("amounts") == "yes" {
			s.Properties = map[string]schema{"cpus": number, "mem": size, "disk": size, "gpus": whole}
		}
		return s
	case reflect.String:
		if values := tag.Get("enum"); values != "" {
			// The list is what an editor offers.
			pattern := spelled(anyCase(strings.Split(regexp.QuoteMeta(values), ",")...)).Pattern
			return schema{Type: []string{"string"}, AnyOf: []schema{{Enum: strings.Split(values, ",")}, {Pattern: pattern}}}
		}
		return text
	case reflect.Bool:
		return boolean
	case reflect.Float64:
		if tag.Get("size") == "yes" {
			return size
		}
		return number
	}
	return whole
}

func object(t reflect.Type) schema {
	s := schema{Type: []string{"object"}, Properties: map[string]schema{}, Others: json.RawMessage("false")}
	for field := range t.Fields() {
		name, optional, _ := strings.Cut(field.Tag.Get("json"), ",")
		value := of(field.Type, field.Tag)
		value.Description = field.Tag.Get("doc")
		if only := field.Tag.Get("only"); only != "" {
			value.Description += " Only for jobs of kind " + only + "."
		}
		if optional == "" {
			s.Required = append(s.Required, name)
		} else {
			value = value.orEmpty()
		}
		s.Properties[name] = value
	}
	return s
}

// orEmpty also allows a key without a value.
func (s schema) orEmpty() schema {
	s.Type = slices.Concat(s.Type, []string{"null"})
	return s
}
