package records_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/tasks"
)

func TestRecordRoundTrip(t *testing.T) {
	resources, err := offers.Parse("cpus:0.1;cpus(prod):2;mem:64")
	if err != nil {
		t.Fatal(err)
	}
	want := tasks.Task{
		ID: "web.5.e-1", Seq: 1, Job: "web", Version: 2, Fingerprint: 3, Run: 4, Instance: 5, Attempt: 6, AgentID: "S1", Hostname: "host",
		Resources: resources, Ports: []tasks.Port{{Name: "http", Host: 31001}, {Host: 31000}}, Started: 8, Stop: "scaled down", Released: true,
		Checked: true, HealthySince: 10,
		History: []tasks.Step{{State: tasks.Launched, Time: 7}, {State: tasks.Lost, Time: 9, Reason: "why", Message: "how"}},
	}
	for field, value := range reflect.ValueOf(want).Fields() {
		if value.IsZero() {
			t.Errorf("the sample lacks %s, so its loss would not show", field.Name)
		}
	}
	data, err := records.TaskOf(&want).Marshal()
	if err != nil {
		t.Fatal(err)
	}
	var record records.Task
	if err := record.Unmarshal(data); err != nil {
		t.Fatal(err)
	}
	if got, err := records.ReadTask(&record); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestARecordWithoutAKnownStateIsRefused(t *testing.T) {
	for _, history := range [][]records.Task_Step{nil, {{State: 0}}, {{State: 18}}, {{State: 256 + 4}, {State: 4}}} {
		if _, err := records.ReadTask(&records.Task{ID: "web.0.e-1", History: history}); err == nil || !strings.Contains(err.Error(), "web.0.e-1") {
			t.Errorf("%v: got %v", history, err)
		}
	}
}
