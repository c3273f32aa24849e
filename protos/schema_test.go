//go:build ci

package protos

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/gogo/protobuf/protoc-gen-gogo/descriptor"
)

// mesosSchema is Mesos's own: a field is its number, label, type and perhaps default.
type mesosSchema struct {
	Messages map[string]map[string][]json.RawMessage
	Enums    map[string]map[string]int32
}

// mesosName undoes our putting Mesos's several packages into one.
func mesosName(ours string) string {
	top, rest, nested := strings.Cut(strings.TrimPrefix(ours, ".tender."), ".")
	if theirs, ok := map[string]string{
		"Call": "scheduler.Call", "Event": "scheduler.Event",
		"MasterCall": "master.Call", "MasterResponse": "master.Response",
		"MaintenanceSchedule": "maintenance.Schedule", "MaintenanceWindow": "maintenance.Window",
		"ClusterStatus": "maintenance.ClusterStatus", "InverseOfferStatus": "allocator.InverseOfferStatus",
		"Duration": "google.protobuf.Duration",
	}[top]; ok {
		top = theirs
	}
	if nested {
		return top + "." + rest
	}
	return top
}

func TestSchemaAgreesWithMesos(t *testing.T) {
	data, err := os.ReadFile("../../shared/mesos/fields.json")
	if err != nil {
		t.Fatal(err)
	}
	var schema mesosSchema
	if err := json.Unmarshal(data, &schema); err != nil {
		t.Fatal(err)
	}
	for _, ofFile := range []descriptor.Message{&Offer{}, &Call{}, &MasterCall{}} {
		file, _ := descriptor.ForMessage(ofFile)
		if fields := schema.check(t, "", file.MessageType, file.EnumType); fields == 0 {
			t.Errorf("%s has no fields", file.GetName())
		}
	}
}

// check returns how many fields it has compared.
func (s mesosSchema) check(t *testing.T, scope string, messages []*descriptor.DescriptorProto, enums []*descriptor.EnumDescriptorProto) (fields int) {
	for _, enum := range enums {
		name, ours := mesosName(scope+enum.GetName()), map[string]int32{}
		for _, value := range enum.Value {
			ours[value.GetName()] = value.GetNumber()
		}
		if got, want := fmt.Sprint(ours), fmt.Sprint(s.Enums[name]); got != want {
			t.Errorf("enum %s is %s, and in Mesos %s", name, got, want)
		}
	}
	for _, message := range messages {
		name, ours := mesosName(scope+message.GetName()), map[string]bool{}
		for _, field := range message.Field {
			ours[field.GetName()] = true
			if got, want := describe(field), join(s.Messages[name][field.GetName()]); got != want {
				t.Errorf("%s.%s is %q, and in Mesos %q", name, field.GetName(), got, want)
			}
		}
		for field, row := range s.Messages[name] {
			if strings.Contains(join(row), " required ") && !ours[field] {
				t.Errorf("%s lacks the required field %s", name, field)
			}
		}
		fields += len(ours) + s.check(t, scope+message.GetName()+".", message.NestedType, message.EnumType)
	}
	return fields
}

func describe(field *descriptor.FieldDescriptorProto) string {
	kind := strings.ToLower(strings.TrimPrefix(field.GetType().String(), "TYPE_"))
	if field.TypeName != nil {
		kind = mesosName(field.GetTypeName())
	}
	label := strings.ToLower(strings.TrimPrefix(field.GetLabel().String(), "LABEL_"))
	return strings.TrimSpace(fmt.Sprintf("%d %s %s %s", field.GetNumber(), label, kind, field.GetDefaultValue()))
}

func join(row []json.RawMessage) string {
	var words []string
	for _, word := range row {
		words = append(words, strings.Trim(string(word), `"`))
	}
	return strings.Join(words, " ")
}
