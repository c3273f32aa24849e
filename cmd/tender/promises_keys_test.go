package main

import (
	"crypto/sha256"
	"fmt"
	"go/types"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/tokens"
)

// fileKeys gives the keys of the files that users write. Those of a job are in the OpenAPI schema.
func fileKeys(t *testing.T) []string {
	queues := readSource(t, "internal/queues")
	return slices.Concat(
		keysOf("agents", readSource(t, "internal/agentfile").structure(t, "top"), false),
		keysOf("config", readSource(t, "cmd/tender").structure(t, "configFile"), false),
		keysOf("queues", queues.structure(t, "content"), false),
		keysOf("queues.queues[]", queues.structure(t, "entry"), false),
		keysOf("scenario", readSource(t, "internal/sim/workload").structure(t, "scenario"), false),
		keysOf("webhooks", readSource(t, "internal/webhook").structure(t, "top"), false),
		tokenLines(t),
	)
}

// outputFields gives the fields of the JSON that Tender writes and that is no reply of the API.
func outputFields(t *testing.T) []string {
	return slices.Concat(
		keysOf("sim", readSource(t, "internal/sim").structure(t, "Result"), true),
		keysOf("version", readSource(t, "cmd/tender").structure(t, "both"), true),
		keysOf("webhook", readSource(t, "internal/webhook").structure(t, "payload"), true),
	)
}

// keysOf follows the json tags, which yamlfile reads too. In output, "?" marks a field that may be absent.
func keysOf(at string, typ types.Type, output bool) (lines []string) {
	if named, ok := types.Unalias(typ).(*types.Named); ok {
		has := func(method string) bool {
			return types.NewMethodSet(types.NewPointer(named)).Lookup(nil, method) != nil
		}
		switch name := types.TypeString(named, (*types.Package).Name); {
		case name == "yamlfile.Node": // read later, by rules that no type shows
			return []string{at}
		case name == "jobs.Spec" || name == "client.Event": // in the OpenAPI schema
			return []string{at + " is " + named.Obj().Name()}
		case name == "yamlfile.Portion":
			return []string{at + " is number", at + " is string"}
		case has("UnmarshalText") || has("MarshalText"):
			return []string{at + " is string"}
		}
	}
	switch typ := typ.Underlying().(type) {
	case *types.Pointer:
		return keysOf(at, typ.Elem(), output)
	case *types.Slice:
		return keysOf(at+"[]", typ.Elem(), output)
	case *types.Map:
		return keysOf(at+".*", typ.Elem(), output)
	case *types.Struct:
		for i := range typ.NumFields() {
			key, options, _ := strings.Cut(reflect.StructTag(typ.Tag(i)).Get("json"), ",")
			if field := typ.Field(i); key == "" && field.Embedded() {
				lines = append(lines, keysOf(at, field.Type(), output)...)
			} else if key != "" && key != "-" {
				lines = append(lines, keysOf(at+"."+key+optionalUnless(!output || !strings.Contains(options, "omit")), field.Type(), output)...)
			}
		}
		return lines
	case *types.Basic:
		for flag, kind := range map[types.BasicInfo]string{types.IsBoolean: "boolean", types.IsInteger: "integer", types.IsFloat: "number", types.IsString: "string"} {
			if typ.Info()&flag != 0 {
				return []string{at + " is " + kind}
			}
		}
	}
	return []string{at}
}

// tokenLines gives the tokens file, which has no keys, as it is written.
func tokenLines(t *testing.T) (lines []string) {
	path := filepath.Join(t.TempDir(), "tokens")
	var hashes []string
	for _, caller := range []access.Caller{{User: "ana", Level: access.Read}, {User: "bo", Level: access.Submit}, {User: "cy", Level: access.Admin}} {
		token, _, err := tokens.Grant(path, caller, time.Unix(0, 0))
		must(t, err)
		hashes = append(hashes, fmt.Sprintf("%x", sha256.Sum256([]byte(token))), "HASH")
	}
	_, err := tokens.Revoke(path, "ana")
	must(t, err)
	data, err := os.ReadFile(path)
	must(t, err)
	for line := range strings.Lines(strings.NewReplacer(hashes...).Replace(string(data))) {
		lines = append(lines, "tokens: "+strings.TrimSpace(line))
	}
	return lines
}
