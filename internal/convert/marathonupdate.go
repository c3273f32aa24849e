package convert

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
)

// Fields are the keys of an app's JSON.
type Fields map[string]json.RawMessage

// Get finds a key in any letter case. It gives nil for one that is absent or null.
func (f Fields) Get(key string) json.RawMessage {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if strings.EqualFold(name, key) && string(f[name]) != "null" {
			return f[name]
		}
	}
	return nil
}

// below is nil for a value that is no object, which the importer then speaks of.
func (f Fields) below(key string) (fields Fields) {
	_ = json.Unmarshal(f.Get(key), &fields)
	return fields
}

// MarathonApp reads one app, which has that ID and may leave it out. The error is errors.Join of *Note.
func MarathonApp(id string, fields Fields) (jobs.Spec, []*Note, error) {
	data, err := json.Marshal(fields)
	if err != nil {
		return jobs.Spec{}, nil, err
	}
	im := newImporter(Options{})
	im.served = true
	im.read([]File{{Data: data}}, func(document yamlfile.Node) { im.app(document, "/", id) })
	if err := im.Err(); err != nil {
		return jobs.Spec{}, nil, err
	}
	return im.Jobs[0], im.Notes, nil
}

// MarathonUpdate gives a service the fields of an app: some, or unless partial all that it is to have.
// The app is imported as it is and as it is to be, and only the difference is made. So what Marathon has
// no word for, or only a rough one, stays as it is.
func MarathonUpdate(spec jobs.Spec, servicePorts []uint32, fields Fields, partial bool) (jobs.Spec, []*Note, error) {
	shown := DefinitionOf(spec, servicePorts)
	data, err := json.Marshal(shown)
	if err != nil {
		return jobs.Spec{}, nil, err
	}
	var present Fields
	if err := json.Unmarshal(data, &present); err != nil {
		return jobs.Spec{}, nil, err
	}
	before, known, err := MarathonApp(shown.ID, present)
	if err != nil {
		return jobs.Spec{}, nil, fmt.Errorf("job %s cannot be changed as an app; use tender apply: %w", spec.Name, err)
	}
	if partial {
		fields = present.with(fields)
	}
	after, notes, err := MarathonApp(shown.ID, fields)
	if err != nil {
		return jobs.Spec{}, nil, err
	}
	var strategy upgradeStrategy
	sameStrategy := json.Unmarshal(fields.Get("upgradeStrategy"), &strategy) == nil && strategy == shown.UpgradeStrategy
	spec, err = changed(spec, before, after, sameStrategy)
	return spec, slices.DeleteFunc(notes, func(note *Note) bool {
		return slices.ContainsFunc(known, func(k *Note) bool { return *k == *note })
	}), err
}

// with lays an update over f, in which an older spelling replaces the newer.
func (f Fields) with(update Fields) Fields {
	container := update.below("container")
	docker := container.below("docker")
	says := func(value json.RawMessage) bool { return value != nil && string(value) != "[]" }
	replaced := map[string]bool{
		"fetch":           update.Get("uris") != nil,
		"networks":        update.Get("ipAddress") != nil || docker.Get("network") != nil,
		"portDefinitions": update.Get("ports") != nil || says(container.Get("portMappings")) || says(docker.Get("portMappings")),
	}
	merged := maps.Clone(update)
	for key, value := range f {
		if update.Get(key) == nil && !replaced[key] {
			merged[key] = value
		}
	}
	return merged
}

// changed makes to spec the changes that lead from before to after.
func changed(spec, before, after jobs.Spec, sameStrategy bool) (jobs.Spec, error) {
	next, err := spec.Normalize() // for a copy
	if err != nil {
		return jobs.Spec{}, err
	}
	if !wasApp(spec) {
		for _, s := range []jobs.Spec{before, after} {
			maps.DeleteFunc(s.Env, func(name, _ string) bool { return isOwnVariable(name) })
			maps.DeleteFunc(s.TaskEnv, func(_ string, template jobs.Template) bool { _, is := constant(template); return !is })
		}
	} else if !slices.Equal(before.Ports, after.Ports) {
		ofPort := func(name string, _ jobs.Template) bool { return strings.HasPrefix(name, "PORT") }
		maps.DeleteFunc(next.TaskEnv, ofPort)
		maps.DeleteFunc(before.TaskEnv, ofPort)
	}
	carry(reflect.ValueOf(&next).Elem(), reflect.ValueOf(before), reflect.ValueOf(after))
	if !slices.Equal(before.ImageArgs, after.ImageArgs) {
		next.Args = after.Args // beside an image, they were shown as its arguments
	}
	// The importer may round the same capacities otherwise at another number of instances.
	steps := after.Rollout
	if sameStrategy && (spec.Persistent == nil) == (next.Persistent == nil) {
		steps = spec.Rollout
	}
	next.Rollout.MaxSurge, next.Rollout.MaxUnavailable = steps.MaxSurge, steps.MaxUnavailable
	return next.Normalize()
}

// carry sets in into what differs between before and after: field by field and key by key, and lists as a whole.
func carry(into, before, after reflect.Value) {
	switch kind := into.Kind(); {
	case reflect.DeepEqual(before.Interface(), after.Interface()):
	case kind == reflect.Struct:
		for i := range into.NumField() {
			carry(into.Field(i), before.Field(i), after.Field(i))
		}
	case kind == reflect.Pointer && !into.IsNil() && !before.IsNil() && !after.IsNil():
		carry(into.Elem(), before.Elem(), after.Elem())
	case kind == reflect.Map:
		if into.IsNil() {
			into.Set(reflect.MakeMap(into.Type()))
		}
		for _, key := range slices.Concat(before.MapKeys(), after.MapKeys()) {
			if was, is := before.MapIndex(key), after.MapIndex(key); !was.Equal(is) {
				into.SetMapIndex(key, is)
			}
		}
	default:
		into.Set(after)
	}
}
