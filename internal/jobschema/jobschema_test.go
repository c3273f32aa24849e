package jobschema_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/tender/tender/internal/jobschema"
	"github.com/tender/tender/jobs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var repository = os.DirFS("../..")

// compiled is the schema as a validator of others reads it, which also checks it against draft 7.
func compiled(t *testing.T) *jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("job.schema.json", must(jsonschema.UnmarshalJSON(bytes.NewReader(jobschema.JSON())))); err != nil {
		t.Fatal(err)
	}
	return must(compiler.Compile("job.schema.json"))
}

// validate checks each document of a YAML file, as an editor does.
func validate(schema *jsonschema.Schema, text string) error {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document any
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(must(json.Marshal(document)))))); err != nil {
			return err
		}
	}
}

func TestThePublishedSchemaIsCurrent(t *testing.T) {
	if !bytes.Equal(must(fs.ReadFile(repository, "docs/job.schema.json")), jobschema.JSON()) {
		t.Error("it is not; run: go run ./cmd/tender schema > docs/job.schema.json")
	}
}

// TestEveryKey walks the schema, and puts each key with a list of values to the reader, which must name the same.
func TestEveryKey(t *testing.T) {
	listed := 0
	var walk func(s *jsonschema.Schema, around string)
	walk = func(s *jsonschema.Schema, around string) {
		if items, ok := s.Items.(*jsonschema.Schema); ok {
			walk(items, fmt.Sprintf(around, "[%s]"))
		}
		if s.AdditionalProperties != false {
			return
		}
		for name, value := range s.Properties {
			place := fmt.Sprintf(around, "{"+name+": %s}")
			if value.Description == "" || value.Description[0] == ' ' {
				t.Errorf("the field of %s needs a doc tag", place)
			}
			_, err := jobs.Read("f", fmt.Appendf(nil, place, "other"))
			_, want, _ := strings.Cut(fmt.Sprint(err), `"other" is not one of `)
			want, _, _ = strings.Cut(want, "\n")
			got := ""
			if len(value.AnyOf) > 0 {
				got = fmt.Sprintf("%q", value.AnyOf[0].Enum.Values)
				listed++
			}
			if got != want {
				t.Errorf("the enum tag of %s has %s, and the reader takes %s", place, got, want)
			}
			walk(value, place)
		}
	}
	walk(compiled(t).AnyOf[0].Ref, "%s")
	if listed == 0 {
		t.Error("no key has a list of values")
	}
}

func TestTheJobsOfTheExamplesAndTheManual(t *testing.T) {
	schema, count := compiled(t), 0
	block := regexp.MustCompile("(?s)```yaml\n(.*?)```")
	// The other kinds of file have no name at the top.
	isJob := regexp.MustCompile(`(?m)^(- )?\{?(name:|&)`)
	for _, pattern := range []string{"examples/*.yaml", "examples/*/*.yaml", "compose/*.yaml", "jobs/testdata/*.yaml", "docs/*.md", "README.md"} {
		for _, name := range must(fs.Glob(repository, pattern)) {
			texts := []string{string(must(fs.ReadFile(repository, name)))}
			if path.Ext(name) == ".md" {
				blocks := block.FindAllStringSubmatch(texts[0], -1)
				texts = nil
				for _, parts := range blocks {
					texts = append(texts, parts[1])
				}
			}
			for _, text := range texts {
				if !isJob.MatchString(text) {
					continue
				}
				count++
				specs, err := jobs.Read(name, []byte(text))
				if err != nil {
					t.Error(err)
				} else if err := errors.Join(validate(schema, text), validate(schema, string(must(json.Marshal(specs))))); err != nil {
					t.Errorf("%s: %v", name, err)
				}
			}
		}
	}
	if count < 12 {
		t.Errorf("found only %d job files", count)
	}
}

func TestTheSchemaAgreesWithTheReader(t *testing.T) {
	schema := compiled(t)
	check := func(valid bool, text string) {
		_, err := jobs.Read("f", []byte(text))
		if schemaErr := validate(schema, text); (err == nil) != valid || (schemaErr == nil) != valid {
			t.Errorf("%s: the reader says %v, and the schema %v", text, err, schemaErr)
		}
	}
	for valid, lines := range map[bool]string{
		true: `resources: {cpus: "0.5", mem: 1GiB, disk: 1.5 g, gpus: 1, fpga: 2}
			resources: {mem: 512, disk: 2Gi}
			env: {PORT: 8080, DEBUG: yes, VERSION: 1.10, ON: true}
			instances: "3", priority: -1, role: null, labels: null
			kind: Batch, gang: yes, at_most_once: "False", overlap: QUEUE, health: null
			kill_grace: 1h30m, replace_after: 2 Days, leave_delay: "0"
			rollout: {max_surge: 25%, canary: 1}, ports: [{}, {host: 31000, protocol: TCP+udp}]
			schedule: "@daily", schedule_from: "2030-01-01", schedule_until: "2030-02-01 08:00 +0100"
			role: r, persistent: {path: data, size: 10G}`,
		false: `comand: x
			resources: {mem: lots}
			resources: {cpus: 1GiB}
			resources: {gpus: 0.5}
			instances: 1.5
			instances: many
			kind: daemon
			kind: service, retries: 1
			kind: batch, shuffle: false
			gang: maybe
			kill_grace: 10
			timeout: 1 month
			env: [A=1]
			env: {A: {b: c}}
			after: parent
			ports: [80]
			ports: [{protocol: tcpudp}]
			fetch: [{cache: true}]
			health: {tcp: true, path: /}
			rollout: {canary: half}
			schedule: "@daily", schedule_from: tomorrow`,
	} {
		for keys := range strings.Lines(lines) {
			job := "{name: a, command: x, " + strings.TrimSpace(keys) + "}"
			check(valid, job)
			check(valid, "["+job+"]")
		}
	}
	for _, text := range []string{"{name: a}", "{command: x}", "text", "[[{name: a, command: x}]]"} {
		check(false, text)
	}
}
