package scheduler_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

// launchAll applies a job file and offers one agent. It returns the TaskInfos as
// Mesos would decode them, and all that was to be stored or logged. The user "ana"
// has the secrets "db" and "empty", and "bo" another "db" and "large".
func launchAll(t *testing.T, containerizer, file string) (infos []protos.TaskInfo, kept []byte, refusal error) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	open := func(r *records.Secret) ([]byte, error) { return bytes.ToLower(r.Sealed), nil }
	core, err := scheduler.New(scheduler.Config{Roles: []string{"dev"}, Epoch: "e", Containerizer: containerizer, OpenSecret: open}, &records.Changes{
		Secrets: []records.Secret{
			{Key: records.SecretKey{Owner: "ana", Name: "db"}, Sealed: []byte("WORD-OF-ANA")},
			{Key: records.SecretKey{Owner: "ana", Name: "empty"}},
			{Key: records.SecretKey{Owner: "bo", Name: "db"}, Sealed: []byte("WORD-OF-BO")},
			{Key: records.SecretKey{Owner: "bo", Name: "large"}, Sealed: make([]byte, 50<<10)},
		},
	}, now)
	check(err)
	specs, err := jobs.Read("f", []byte(file))
	check(err)
	if _, err := core.Apply(specs, "ana", now); err != nil {
		return nil, nil, err
	}
	total, err := offers.Parse("cpus:8;mem:8192;gpus:1;ports:[31000-31099]")
	check(err)
	offer := protos.Offer{
		ID: protos.OfferID{Value: "o"}, AgentID: protos.AgentID{Value: "a"}, Hostname: "a",
		Resources: total.Proto("dev"), AllocationInfo: &protos.Resource_AllocationInfo{Role: new("dev")},
	}
	for _, event := range []*protos.Event{
		{Type: protos.Event_SUBSCRIBED, Subscribed: &protos.Event_Subscribed{FrameworkID: protos.FrameworkID{Value: "f"}}},
		{Type: protos.Event_OFFERS, Offers: &protos.Event_Offers{Offers: []protos.Offer{offer}}},
	} {
		core.Event(event, now)
		for busy := true; busy; {
			out := core.Flush(now)
			check(out.Fatal)
			busy, kept = len(out.Calls) > 0 || out.Wake.Equal(now), fmt.Append(kept, out.Changes, out.Notes)
			for _, call := range out.Calls {
				data, err := call.Call.Marshal()
				check(err)
				var sent protos.Call
				check(sent.Unmarshal(data))
				for _, operation := range sent.Accept.GetOperations() {
					infos = append(infos, operation.Launch.GetTaskInfos()...)
				}
				core.Answered(call.ID, true, now)
			}
		}
	}
	if len(infos) == 0 {
		t.Fatal("nothing was launched")
	}
	return infos, kept, nil
}

func wantJSON[T any](t *testing.T, what string, got T, want string) {
	t.Helper()
	if text, err := json.Marshal(got); err != nil || string(text) != want {
		t.Errorf("%s: %v\ngot  %s\nwant %s", what, err, text, want)
	}
}

func TestContainerAndCommand(t *testing.T) {
	const (
		docker  = `{"type":"DOCKER","docker":{"image":"i","network":"HOST"%s}}`
		mesos   = `{"type":"MESOS",%s"mesos":{"image":{"type":"DOCKER","docker":{"name":"i"}}}%s}`
		volumes = `"volumes":[{"mode":"RO","container_path":"/b","host_path":"/a"},{"mode":"RW","container_path":"d","host_path":"/c"}]`
		mounts  = "volumes: [{host: /a, container: /b, read_only: true}, {host: /c, container: d}]"
		ports   = "ports: [{host: 31005, container: 80}, {host: 31007}]"
		mapped  = `"port_mappings":[{"host_port":31005,"container_port":80,"protocol":"tcp"},{"host_port":31007,"container_port":31007,"protocol":"tcp"}]`
		dns     = "network_name: n, ports: [{host: 31005, container: 53, protocol: tcp+udp}]"
		twice   = `"port_mappings":[{"host_port":31005,"container_port":53,"protocol":"tcp"},{"host_port":31005,"container_port":53,"protocol":"udp"}]`
	)
	for _, c := range []struct{ containerizer, keys, command, container string }{
		{"", "command: x", `{"value":"x"}`, "null"},
		{"", "args: [p, q]", `{"shell":false,"value":"p","arguments":["p","q"]}`, "null"},
		{"", "command: x, " + mounts, `{"value":"x"}`, `{"type":"MESOS",` + volumes + "}"},
		{"", "image: i", `{"shell":false}`, fmt.Sprintf(docker, "")},
		{"docker", "image: i, command: x, user: u", `{"value":"x","user":"u"}`, fmt.Sprintf(docker, `,"parameters":[{"key":"user","value":"u"}]`)},
		{"docker", "image: i, args: [p, q]", `{"shell":false,"arguments":["q"]}`, fmt.Sprintf(docker, `,"parameters":[{"key":"entrypoint","value":"p"}]`)},
		{"docker", "image: i, " + mounts, `{"shell":false}`, `{"type":"DOCKER",` + volumes + `,"docker":{"image":"i","network":"HOST"}}`},
		{"docker", "image: i, network: bridge", `{"shell":false}`, `{"type":"DOCKER","docker":{"image":"i","network":"BRIDGE"}}`},
		{"docker", "image: i, " + ports, `{"shell":false}`, `{"type":"DOCKER","docker":{"image":"i","network":"BRIDGE",` + mapped + "}}"},
		{"docker", "image: i, ports: [{}]", `{"shell":false}`, fmt.Sprintf(docker, "")},
		{"docker", "image: i, image_args: [-v], force_pull: true, privileged: true, docker_options: [label=a=b]", `{"shell":false,"arguments":["-v"]}`,
			fmt.Sprintf(docker, `,"privileged":true,"parameters":[{"key":"label","value":"a=b"}],"force_pull_image":true`)},
		{"docker", "image: i, " + dns, `{"shell":false}`, `{"type":"DOCKER","docker":{"image":"i","network":"USER",` + twice + `},"network_infos":[{"name":"n"}]}`},
		{"mesos", "image: i, " + dns, `{"shell":false}`, fmt.Sprintf(mesos, "", `,"network_infos":[{"name":"n",`+twice+"}]")},
		{"mesos", "image: i, image_args: [-v], force_pull: true", `{"shell":false,"arguments":["-v"]}`,
			`{"type":"MESOS","mesos":{"image":{"type":"DOCKER","docker":{"name":"i"},"cached":false}}}`},
		{"mesos", "image: i", `{"shell":false}`, fmt.Sprintf(mesos, "", "")},
		{"mesos", "image: i, args: [p, q], user: u", `{"shell":false,"value":"p","arguments":["p","q"],"user":"u"}`, fmt.Sprintf(mesos, "", "")},
		{"mesos", "image: i, command: x, " + mounts, `{"value":"x"}`, fmt.Sprintf(mesos, volumes+",", "")},
		{"mesos", "image: i, " + ports, `{"shell":false}`, fmt.Sprintf(mesos, "", `,"network_infos":[{"name":"mesos-bridge",`+mapped+"}]")},
	} {
		infos, _, err := launchAll(t, c.containerizer, "{name: j, "+c.keys+"}")
		if err != nil {
			t.Fatal(err)
		}
		infos[0].Command.Environment = nil
		wantJSON(t, c.containerizer+" "+c.keys, infos[0].Command, c.command)
		wantJSON(t, c.containerizer+" "+c.keys, infos[0].Container, c.container)
	}
}

func TestHealthCheckOfATask(t *testing.T) {
	const times = `{"delay_seconds":0,"interval_seconds":0.5,"timeout_seconds":5,"consecutive_failures":2,"grace_period_seconds":60,`
	for _, c := range []struct{ keys, health, want string }{
		{"ports: [{host: 31005}, {host: 31006}]", "http: /up", `"type":"HTTP","http":{"port":31005,"path":"/up"}}`},
		{"ports: [{host: 31005}, {name: b, host: 31006}]", "tcp: true, port: b", `"type":"TCP","tcp":{"port":31006}}`},
		{"image: i, ports: [{host: 31005, container: 80}]", "http: /", `"type":"HTTP","http":{"port":80,"path":"/"}}`},
		{"image: i, network: bridge, ports: [{host: 31005}]", "tcp: true", `"type":"TCP","tcp":{"port":31005}}`},
		{"ports: [{host: 31005}]", "http: /, tls: true", `"type":"HTTP","http":{"scheme":"https","port":31005,"path":"/"}}`},
		{"ports: [{host: 31005}]", "tcp: true, port_number: 80", `"type":"TCP","tcp":{"port":80}}`},
		{"ports: []", "http: /, port_number: 80", `"type":"HTTP","http":{"port":80,"path":"/"}}`},
		{"ports: [{}]", "command: ok", `"type":"COMMAND","command":{"value":"ok"}}`},
	} {
		infos, _, err := launchAll(t, "", "{name: j, command: x, "+c.keys+", health: {interval: 500ms, failures: 2, "+c.health+"}}")
		if err != nil {
			t.Fatal(err)
		}
		wantJSON(t, c.keys, infos[0].HealthCheck, times+c.want)
	}
}

func TestTasksOfOneAcceptKeepTheirOwnPorts(t *testing.T) {
	for _, containerizer := range []string{"docker", "mesos"} {
		infos, _, err := launchAll(t, containerizer, `
- {name: a, image: i, network: bridge, instances: 5, ports: [{name: web}, {}], health: {http: /}}
- {name: b, image: i, network: bridge, instances: 5, ports: [{name: web}, {}], health: {tcp: true}}`)
		if err != nil || len(infos) != 10 {
			t.Fatalf("got %d tasks, %v", len(infos), err)
		}
		for _, info := range infos {
			env := map[string]string{}
			for _, v := range info.Command.Environment.Variables {
				env[v.Name] = v.GetValue()
			}
			own := strings.NewReplacer("P0", env["PORT0"], "P1", env["PORT1"], "JOB", env["TENDER_JOB"]).Replace
			wantJSON(t, "discovery", info.Discovery,
				own(`{"visibility":"CLUSTER","name":"JOB","version":"1","ports":{"ports":[{"number":P0,"name":"web","protocol":"tcp"},{"number":P1,"protocol":"tcp"}]}}`))
			wantJSON(t, "checked port", max(info.HealthCheck.HTTP.GetPort(), info.HealthCheck.TCP.GetPort()), own("P0"))
			mappings := own(`[{"host_port":P0,"container_port":P0,"protocol":"tcp"},{"host_port":P1,"container_port":P1,"protocol":"tcp"}]`)
			if containerizer == "docker" {
				wantJSON(t, "mappings", info.Container.Docker.PortMappings, mappings)
			} else {
				wantJSON(t, "mappings", info.Container.NetworkInfos[0].PortMappings, mappings)
			}
		}
	}
}

func TestOnlyServicesAreDiscovered(t *testing.T) {
	for keys, want := range map[string]string{
		"kind: service":            `{"visibility":"CLUSTER","name":"j","version":"1"}`,
		"kind: batch, ports: [{}]": "null",
	} {
		infos, _, err := launchAll(t, "", "{name: j, command: x, "+keys+"}")
		if err != nil {
			t.Fatal(err)
		}
		wantJSON(t, keys, infos[0].Discovery, want)
	}
}

func TestSecretsReachOnlyTheEnvironment(t *testing.T) {
	const (
		plain = `[{"name":"A","value":"word-of-ana"},{"name":"B","value":""}]`
		typed = `[{"name":"A","type":"SECRET","secret":{"type":"VALUE","value":{"data":"d29yZC1vZi1hbmE="}}},{"name":"B","value":""}]`
	)
	for _, c := range []struct{ containerizer, keys, want string }{
		{"docker", "image: i", plain},
		{"docker", "command: x", typed},
		{"mesos", "image: i", typed},
	} {
		infos, kept, err := launchAll(t, c.containerizer, "{name: j, owner: ana, secrets: {A: db, B: empty}, "+c.keys+"}")
		if err != nil {
			t.Fatal(err)
		}
		wantJSON(t, c.containerizer+" "+c.keys, infos[0].Command.Environment.Variables[:2], c.want)
		if !bytes.Contains(kept, []byte(infos[0].TaskID.Value)) || bytes.Contains(kept, []byte("word-of")) {
			t.Errorf("what is stored and logged must have the task and not its secret: %s", kept)
		}
	}
}

func TestOnlyDockerTakesItsOptions(t *testing.T) {
	for _, key := range []string{"privileged: true", "docker_options: [init=true]"} {
		if _, _, err := launchAll(t, "mesos", "{name: j, image: i, "+key+"}"); !errors.Is(err, scheduler.ErrInvalid) {
			t.Errorf("%s: got %v", key, err)
		}
	}
}

func TestDockerCannotGiveGPUs(t *testing.T) {
	for _, c := range []struct {
		containerizer, keys string
		refused             bool
	}{{"docker", "image: i", true}, {"docker", "command: x", false}, {"mesos", "image: i", false}} {
		_, _, err := launchAll(t, c.containerizer, "{name: j, resources: {gpus: 1}, "+c.keys+"}")
		if c.refused != (err != nil) || c.refused && (!errors.Is(err, scheduler.ErrInvalid) || !strings.Contains(err.Error(), "gpus")) {
			t.Errorf("%s, %s: got %v", c.containerizer, c.keys, err)
		}
	}
}

func TestAJobThatNoAgentCouldStartIsRefused(t *testing.T) {
	text := func(kib int) string { return strings.Repeat("x", kib<<10) }
	for name, c := range map[string]struct{ containerizer, keys, refusal string }{
		"small enough":      {"docker", "command: x, env: {A: " + text(25) + ", B: " + text(25) + "}", ""},
		"variables add up":  {"docker", "command: x, env: {A: " + text(35) + ", B: " + text(35) + "}", "make 140 KiB"},
		"with the command":  {"mesos", "image: i, command: " + text(70) + ", task_env: {A: " + text(35) + "}", "make 140 KiB"},
		"secrets count":     {"docker", "command: x, owner: bo, secrets: {A: large}", "make 150 KiB"},
		"escapes count":     {"docker", `command: 'x` + strings.Repeat(`"`, 70<<10) + "'", "make 140 KiB"},
		"Docker takes each": {"docker", "image: i, env: {A: " + text(70) + ", B: " + text(70) + "}", ""},
		"but none too long": {"docker", "image: i, image_args: [" + text(130) + "]", "has 130 KiB"},
	} {
		_, _, err := launchAll(t, c.containerizer, "{name: j, "+c.keys+"}")
		if (c.refusal != "") != errors.Is(err, scheduler.ErrInvalid) || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, c.refusal)
		}
	}
}

func TestAJobWhoseSecretHasGrownTooLargeOnlyScalesDown(t *testing.T) {
	now, key := time.Unix(1e9, 0), records.SecretKey{Owner: "ana", Name: "db"}
	open := func(r *records.Secret) ([]byte, error) { return r.Sealed, nil }
	core, err := scheduler.New(scheduler.Config{Roles: []string{"*"}, Epoch: "e", OpenSecret: open}, nil, now)
	if err != nil {
		t.Fatal(err)
	}
	apply := func(command string) error {
		specs, err := jobs.Read("f", []byte("{name: web, owner: ana, secrets: {A: db}, command: "+command+"}"))
		if err == nil {
			_, err = core.Apply(specs, "ana", now)
		}
		return err
	}
	core.SetSecret(key, []byte("short"), "ana", now)
	if err := apply("one"); err != nil {
		t.Fatal(err)
	}
	core.SetSecret(key, bytes.Repeat([]byte("x"), 60<<10), "ana", now)
	if err := apply("two"); !errors.Is(err, scheduler.ErrInvalid) {
		t.Errorf("a new command gave %v", err)
	}
	if err := core.Scale("web", 2, "ana", now); !errors.Is(err, scheduler.ErrInvalid) {
		t.Errorf("scaling up gave %v", err)
	}
	if _, err := core.Restart("web", "ana", now); !errors.Is(err, scheduler.ErrInvalid) {
		t.Errorf("a restart gave %v", err)
	}
	if err := core.Scale("web", 0, "ana", now); err != nil {
		t.Error(err)
	}
}
