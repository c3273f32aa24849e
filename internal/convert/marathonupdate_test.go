package convert_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/tender/tender/internal/convert"
	"github.com/tender/tender/jobs"
)

func fieldsOf(text []byte) (fields convert.Fields) {
	must(0, json.Unmarshal(text, &fields))
	return fields
}

func shown(spec jobs.Spec) convert.Fields {
	return fieldsOf(must(json.Marshal(convert.DefinitionOf(spec, convert.ServicePorts(spec)))))
}

// TestEveryAppComesBack writes the importer's own cases as apps again.
func TestEveryAppComesBack(t *testing.T) {
	datadriven.RunTest(t, "testdata/marathon", func(t *testing.T, d *datadriven.TestData) string {
		for _, spec := range one(d.Cmd, d.Input, "").Jobs {
			id, _ := convert.AppID(spec.Name)
			again, _, err := convert.MarathonApp(id, shown(spec))
			if err != nil {
				t.Fatalf("%s: %s: %v", d.Pos, id, err)
			}
			// A count may come back as a percentage.
			if fmt.Sprint(again.Rollout.Limits(*spec.Instances)) == fmt.Sprint(spec.Rollout.Limits(*spec.Instances)) {
				again.Rollout.MaxSurge, again.Rollout.MaxUnavailable = spec.Rollout.MaxSurge, spec.Rollout.MaxUnavailable
			}
			for _, change := range jobs.Diff(spec, again) {
				// These come of what the job no longer has, such as a label with a space or a port without hostPort.
				if !strings.HasPrefix(change.Key, "task_env.PORT") && !strings.HasPrefix(change.Key, "env.MARATHON_APP_") {
					t.Errorf("%s: %s comes back with %+v", d.Pos, id, change)
				}
			}
			for _, partial := range []bool{true, false} {
				if same, notes, err := convert.MarathonUpdate(spec, convert.ServicePorts(spec), shown(spec), partial); err != nil || len(notes) > 0 || !same.Equal(spec) {
					t.Errorf("%s: %s sent back gives %v, %v, %v", d.Pos, id, jobs.Diff(spec, same), notes, err)
				}
			}
		}
		return d.Expected
	})
}

func TestAnUpdateChangesNothingElse(t *testing.T) {
	own := must(jobs.Read("", []byte(`{name: own, image: i, args: [a], instances: 4, queue: q, partition: p, resources: {fpgas: 1}, env: {A: a}, secrets: {S: s},
ports: [{name: x}, {name: http}], task_env: {N: "${TENDER_INSTANCE}"}, health: {http: /, port: http, interval: 1500ms}, rollout: {canary: 1}}`)))[0]
	app, _, err := convert.MarathonApp("/a/b", fieldsOf([]byte(`{"cmd": "x", "fetch": [{"uri": "/f"}], "labels": {"l": "1"}, "container": {"docker": {"image": "i"}}}`)))
	must(0, err)
	for _, c := range []struct {
		spec       jobs.Spec
		body, want string
	}{
		{own, `{"instances": 9, "cmd": null}`, `instances=9`},
		{own, `{"Mem": 256}`, `resources.mem=256`},
		{own, `{"env": {"B": "b"}}`, `env.A= env.B="b" secrets.S=`},
		{own, `{"args": ["b"]}`, `args= image_args=["b"]`},
		{own, `{"healthChecks": []}`, `health.failures= health.grace= health.http= health.interval= health.port= health.timeout=`},
		{own, `{"upgradeStrategy": {"minimumHealthCapacity": 0.5, "maximumOverCapacity": 0}}`, `rollout.max_surge=0 rollout.max_unavailable="50%"`},
		{app, `{"mem": 256}`, `resources.mem=256 env.MARATHON_APP_RESOURCE_MEM="256.0"`},
		{app, `{"labels": {}}`, `env.MARATHON_APP_LABELS= env.MARATHON_APP_LABEL_L= labels.l=`},
		{app, `{"uris": ["/g"]}`, `fetch=[{"uri":"/g","extract":true}]`},
		{app, `{"ports": []}`, `ports= task_env.PORT= task_env.PORTS=`},
		{
			app, `{"container": {"docker": {"image": "i", "network": "BRIDGE", "portMappings": [{"containerPort": 80}]}}}`,
			`network="bridge" ports=[{"container":80}] task_env.PORT_80="${PORT0}"`,
		},
	} {
		next, _, err := convert.MarathonUpdate(c.spec, convert.ServicePorts(c.spec), fieldsOf([]byte(c.body)), true)
		var got []string
		for _, change := range jobs.Diff(c.spec, next) {
			got = append(got, fmt.Sprint(change.Key, "=", change.New))
		}
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%s %s: got %s, %v; want %s", c.spec.Name, c.body, got, err, c.want)
		}
	}
}

func TestNamesAndIDs(t *testing.T) {
	if id, isApp := convert.AppID(must(convert.JobName("shop/v1.2/web"))); id != "/shop/v1.2/web" || !isApp {
		t.Errorf("got %s, %t", id, isApp)
	}
	for _, name := range []string{"", "_a", "a__b", "a-", "a_.._b"} {
		if id, isApp := convert.AppID(name); isApp {
			t.Errorf("%q is taken for the app %s", name, id)
		}
	}
	for _, id := range []string{"", "/", "/a_b", "/A", "/a/-b"} {
		if name, err := convert.JobName(id); err == nil {
			t.Errorf("%q gives the name %q", id, name)
		}
	}
}
