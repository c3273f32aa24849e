package jobs_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"golang.org/x/text/encoding/unicode"

	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// full is what testdata/full.yaml says.
func full() jobs.Spec {
	return jobs.Spec{
		Name: "web", Kind: jobs.Batch, Command: "echo \"café $PORT_HTTP\"\nsleep 1\n", Instances: new(3),
		Resources: map[string]float64{"cpus": 0.5, "mem": 1024, "disk": 512, "gpus": 1, "licences": 2},
		Ports:     []jobs.Port{{Name: "http"}, {Name: "admin-ui", Host: 31005}, {}},
		Role:      "prod/shop", ReservedOnly: true,
		Env: map[string]string{"MODE": "fast", "PORT": "8080", "DEBUG": "yes", "VERSION": "1.10"},
		Fetch: []jobs.Fetch{
			{URI: "https://example.com/app.tgz", Extract: new(true), Cache: true},
			{URI: "/opt/tool", Extract: new(false), Executable: true},
		},
		User: "nobody", Labels: map[string]string{"team": "shop"},
		Constraints: []jobs.Constraint{
			{Attribute: "hostname", Op: jobs.Unique},
			{Attribute: "rack", Op: jobs.Like, Value: "r[12]"},
			{Attribute: "rack", Op: jobs.MaxPer, Value: "2"},
		},
		Placement: jobs.Spread, KillGrace: new(jobs.Duration(30 * time.Second)), ReplaceAfter: new(jobs.Duration(time.Hour)),
		OnDemand: true, Queue: "root.shop", Priority: -5, Partition: "gpu",
	}
}

// service is what testdata/service.yaml says: the keys that full lacks.
func service() jobs.Spec {
	seconds := func(n time.Duration) *jobs.Duration { return new(jobs.Duration(n * time.Second)) }
	return jobs.Spec{
		Name: "db", Kind: jobs.Service, Args: []string{"postgres", "-d", "2"}, Image: "example.com:5000/team/postgres:17.2", Network: jobs.Bridge,
		Volumes:   []jobs.Volume{{Host: "/etc/ssl", Container: "/ssl", ReadOnly: true}, {Host: "data", Container: "/var/lib/db"}},
		Instances: new(4), Resources: map[string]float64{"cpus": 0.1, "mem": 64}, Ports: []jobs.Port{{Name: "sql", Container: 5432}, {Name: "admin"}},
		Role: "prod", Secrets: map[string]string{"PASSWORD": "db-password"}, Owner: "ana", Queue: "root.default",
		Placement: jobs.Spread, KillGrace: seconds(10), ReplaceAfter: seconds(300), LeaveDelay: seconds(3), Shuffle: new(false),
		Health: &jobs.Health{HTTP: "/healthz?deep=1", Port: "admin", Interval: seconds(2), Timeout: seconds(1), Grace: seconds(90), Failures: new(5)},
		Rollout: &jobs.Rollout{
			MaxSurge: &jobs.Count{}, MaxUnavailable: &jobs.Count{N: 25, Percent: true}, Canary: &jobs.Count{N: 1},
			MinHealthy: seconds(20), Deadline: seconds(1800), AutoRevert: new(false),
		},
		Persistent: &jobs.Persistent{Path: "data", Size: 2048},
	}
}

// scheduled has the keys of batch jobs that full lacks, but for two that cannot go with these.
func scheduled() jobs.Spec {
	return jobs.Spec{
		Name: "report", Command: "x", Retries: 2, RetryDelay: jobs.Duration(time.Minute), Timeout: jobs.Duration(time.Hour), Parallelism: 4, Gang: true,
		Schedule: "30 2 * * *", Timezone: "Europe/Berlin", MaxLateness: jobs.Duration(time.Minute), Overlap: jobs.OverlapQueue,
		ScheduleFrom: time.Unix(1_800_000_000, 5), ScheduleUntil: time.Unix(1_900_000_000, 0).In(time.FixedZone("", 3600)),
	}
}

func TestServiceKeys(t *testing.T) {
	spec := must(jobs.Read("f", must(os.ReadFile("testdata/service.yaml"))))[0]
	if !spec.Equal(service()) {
		t.Errorf("differs in %q", jobs.Diff(service(), spec))
	}
	checkNormal(t, spec)
}

func TestFiles(t *testing.T) {
	for _, file := range []string{"testdata/valid", "testdata/invalid"} {
		datadriven.RunTest(t, file, func(t *testing.T, d *datadriven.TestData) string {
			specs, err := jobs.Read("f", []byte(d.Input))
			if (err != nil) != (file == "testdata/invalid") || (err != nil) != (specs == nil) {
				d.Fatalf(t, "got %d jobs and the error %v", len(specs), err)
			}
			if err != nil {
				return err.Error()
			}
			var out bytes.Buffer
			for _, spec := range specs {
				fmt.Fprintf(&out, "%s\n", must(json.Marshal(spec)))
			}
			return out.String()
		})
	}
}

func TestEveryKeyHoweverTheFileIsSaved(t *testing.T) {
	clean := string(must(os.ReadFile("testdata/full.yaml")))
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	asJSON := string(must(json.MarshalIndent(full(), "", "\t")))
	for name, text := range map[string]string{
		"clean":      clean,
		"CRLF":       windows,
		"BOM":        "\ufeff" + windows,
		"UTF-16":     must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)),
		"no newline": strings.TrimSpace(clean),
		"JSON":       asJSON,
		"JSON, BOM":  "\ufeff[" + asJSON + "]",
	} {
		specs, err := jobs.Read("f", []byte(text))
		if err != nil || len(specs) != 1 {
			t.Errorf("%s: got %d jobs, %v", name, len(specs), err)
		} else if !specs[0].Equal(full()) {
			t.Errorf("%s: differs in %q", name, jobs.Diff(full(), specs[0]))
		}
	}
}

func TestErrorHoldsItsParts(t *testing.T) {
	_, err := jobs.Read("web.json", []byte("{\n\"name\": \"a\",\n\"args\": [\"x\"],\n\"ports\": [{},\n{\"host\": 70000}]}"))
	want := jobs.Error{File: "web.json", Line: 5, Key: "ports[1].host", Cause: "is 70000, and the highest port is 65535"}
	if got, _ := errors.AsType[*jobs.Error](err); got == nil || *got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func TestReadOne(t *testing.T) {
	for body, want := range map[string]string{
		`{"command": "x"}`:                     "",
		`{"name": "web", "command": "x"}`:      "",
		`{"name": "db", "command": "x"}`:       `line 1: name: is "db" where "web" is expected`,
		`[{"command": "x"}, {"command": "y"}]`: "twice",
		``:                                     "no job",
	} {
		spec, err := jobs.ReadOne("", []byte(body), "web")
		if want == "" && (err != nil || spec.Name != "web") || want != "" && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got the job %q and the error %v, want the error %q", body, spec.Name, err, want)
		}
	}
}

func TestJobInsideAnotherFile(t *testing.T) {
	file := yamlfile.Parse("scenario", []byte(`jobs:
  - at: 1m
    job: {name: a, command: x, on_demand: false}
  - job:
      name: b
      command: x
      cpus: 1
      shuffle: x
      instances: -1
`))
	var scenario struct {
		Jobs []struct {
			At  jobs.Duration `json:"at"`
			Job jobs.Spec     `json:"job"`
		} `json:"jobs"`
	}
	file.Documents()[0].Decode(&scenario)
	if first := scenario.Jobs[0]; first.At.String() != "1m" || first.Job.Placement != jobs.Pack {
		t.Errorf("the first job is not read and normalized: %+v", first)
	}
	want := `scenario:7: jobs[1].job.cpus: the key belongs under resources
scenario:8: jobs[1].job.shuffle: expected true or false, found "x"
scenario:9: jobs[1].job.instances: is -1, and must be from 0 to 1000000`
	if got := fmt.Sprint(file.Err()); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/full.yaml")))
	f.Add(must(os.ReadFile("testdata/service.yaml")))
	f.Add(must(json.Marshal(full())))
	f.Add([]byte("- &a {name: a, args: [x], resources: {mem: 1.5g}}\n- {<<: *a, name: b}\n---\nname: c\ncommand: 'x'"))
	f.Fuzz(func(t *testing.T, data []byte) {
		specs, err := jobs.Read("f", data)
		if err != nil && strings.ContainsAny(err.Error(), "\x00\x1b\r") {
			t.Errorf("the error holds a control character: %q", err)
		}
		for _, spec := range specs {
			checkNormal(t, spec)
		}
	})
}

func BenchmarkRead10000(b *testing.B) {
	var text bytes.Buffer
	var specs []jobs.Spec
	one := must(os.ReadFile("testdata/full.yaml"))
	for i := range 10_000 {
		spec := full()
		spec.Name = fmt.Sprint("web", i)
		specs = append(specs, spec)
		fmt.Fprintf(&text, "---\n%s", bytes.Replace(one, []byte("web"), []byte(spec.Name), 1))
	}
	for name, data := range map[string][]byte{"YAML": text.Bytes(), "JSON": must(json.Marshal(specs))} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				must(jobs.Read("f", data))
			}
		})
	}
}
