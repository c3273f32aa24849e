package jobs_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
)

// checkNormal checks that a normalized spec survives each way that it travels.
func checkNormal(t rapid.TB, spec jobs.Spec) {
	t.Helper()
	encoded := must(json.Marshal(spec))
	var decoded jobs.Spec
	if err := json.Unmarshal(encoded, &decoded); err != nil {
		t.Fatal(err)
	}
	for way, again := range map[string]jobs.Spec{
		"Normalize": must(spec.Normalize()), "encoding/json": decoded, "Read": must(jobs.Read("f", encoded))[0],
	} {
		if !again.Equal(spec) || again.Fingerprint() != spec.Fingerprint() || jobs.Diff(spec, again) != nil {
			t.Fatalf("%s changes %s in %q", way, encoded, jobs.Diff(spec, again))
		}
	}
}

func TestNormalSpecsSurviveTravel(t *testing.T) {
	text := rapid.StringMatching(`[^\x00]*`)
	amount := rapid.OneOf(rapid.Just(0.0), rapid.Just(math.Copysign(0, -1)), rapid.Float64Range(0.001, 1e9))
	duration := rapid.Ptr(rapid.Map(rapid.Int64Range(0, 1e17), func(n int64) jobs.Duration { return jobs.Duration(n) }), true)
	rapid.Check(t, func(t *rapid.T) {
		spec, err := jobs.Spec{
			Name:         rapid.StringMatching(`[a-z0-9_-][a-z0-9_.-]{0,127}`).Draw(t, "name"),
			Args:         append([]string{"x"}, rapid.SliceOf(text).Draw(t, "args")...),
			Instances:    rapid.Ptr(rapid.IntRange(1, jobs.MaxInstances), true).Draw(t, "instances"),
			Resources:    rapid.MapOf(rapid.SampledFrom([]string{"cpus", "disk", "FPGA"}), amount).Draw(t, "resources"),
			Ports:        make([]jobs.Port, rapid.IntRange(0, 2).Draw(t, "ports")),
			Role:         rapid.SampledFrom([]string{"", "*", "a/b"}).Draw(t, "role"),
			Env:          rapid.MapOf(rapid.StringMatching(`[a-z_]+`), text).Draw(t, "env"),
			Labels:       rapid.MapOf(rapid.StringMatching(`[!-~]+`), text).Draw(t, "labels"),
			Fetch:        []jobs.Fetch{{URI: "/a", Extract: rapid.Ptr(rapid.Bool(), true).Draw(t, "extract")}},
			KillGrace:    duration.Draw(t, "kill_grace"),
			ReplaceAfter: duration.Draw(t, "replace_after"),
			OnDemand:     rapid.Bool().Draw(t, "on_demand"),
		}.Normalize()
		if err != nil {
			t.Fatal(err)
		}
		checkNormal(t, spec)
	})
}

func TestNormalizeRefusesWhatOnlyAProgramCanWrite(t *testing.T) {
	for want, spoil := range map[string]func(*jobs.Spec){
		"resources.cpus: is NaN":         func(s *jobs.Spec) { s.Resources["cpus"] = math.NaN() },
		"resources.mem: is +Inf":         func(s *jobs.Spec) { s.Resources["mem"] = math.Inf(1) },
		`did you mean "mem"`:             func(s *jobs.Spec) { s.Resources["Mem"] = 1 },
		"command: the text is not UTF-8": func(s *jobs.Spec) { s.Command = "\xff" },
		"on_demand: is only for":         func(s *jobs.Spec) { s.Kind = jobs.Service },
	} {
		spec := full()
		spoil(&spec)
		if _, err := spec.Normalize(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNormalizeSharesNoMemory(t *testing.T) {
	given := full()
	normal := must(given.Normalize())
	*normal.Instances, *normal.KillGrace, *normal.ReplaceAfter, *normal.Fetch[0].Extract = 9, 9, 9, false
	normal.Resources["cpus"], normal.Env["MODE"], normal.Labels["team"] = 9, "", ""
	normal.Ports[0].Host, normal.Constraints[0].Value = 9, "9"
	if !given.Equal(full()) {
		t.Errorf("the given spec changed in %q", jobs.Diff(full(), given))
	}

	given = service()
	normal = must(given.Normalize())
	normal.Volumes[0].Host, normal.Secrets["PASSWORD"], normal.Persistent.Size, *normal.LeaveDelay = "", "", 9, 9
	*normal.Health.Failures, *normal.Health.Interval, normal.Rollout.Canary.N, *normal.Rollout.AutoRevert = 9, 9, 9, true
	if !given.Equal(service()) {
		t.Errorf("the given service changed in %q", jobs.Diff(service(), given))
	}
}

func TestSizeLimitIsExact(t *testing.T) {
	spec := full()
	spec.Command += strings.Repeat("x", jobs.MaxBytes-len(must(json.Marshal(spec))))
	if _, err := spec.Normalize(); err != nil {
		t.Errorf("a job of 1 MiB: %v", err)
	}
	spec.Command += "x"
	_, err := jobs.Read("f", must(json.Marshal(spec)))
	if want := "f:1: the job is 1048577 bytes"; !strings.HasPrefix(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestTooLargeIsToldFromOtherFaults(t *testing.T) {
	for text, want := range map[string]bool{
		"name: a\ncommand: " + strings.Repeat("x", jobs.MaxBytes): true,
		strings.Repeat(" ", 16<<20+1):                             true,
		"name: a":                                                 false,
	} {
		_, err := jobs.Read("f", []byte(text))
		if fault, ok := errors.AsType[*jobs.Error](err); !ok || fault.TooLarge != want {
			t.Errorf("got %#v, want TooLarge to be %v", fault, want)
		}
	}
}

func TestWhichKeysReplaceTasks(t *testing.T) {
	base := full()
	for _, other := range []jobs.Spec{service(), scheduled(), contained(), {AtMostOnce: true, After: []string{"a"}}} {
		for field, value := range reflect.ValueOf(other).Fields() {
			if !value.IsZero() {
				reflect.ValueOf(&base).Elem().FieldByIndex(field.Index).Set(value)
			}
		}
	}
	var harmless []string
	for field := range reflect.TypeFor[jobs.Spec]().Fields() {
		changed := base
		reflect.ValueOf(&changed).Elem().FieldByIndex(field.Index).SetZero()
		if changed.Equal(base) || jobs.Diff(base, changed) == nil {
			t.Errorf("a change of %s goes unseen, or none of the specs above sets it", field.Name)
		}
		if changed.Fingerprint() == base.Fingerprint() {
			harmless = append(harmless, field.Name)
		}
	}
	want := strings.Fields(`Instances Placement ReplaceAfter Queue Priority Rollout LeaveDelay Shuffle Retries RetryDelay AtMostOnce
		Timeout Parallelism Schedule Timezone ScheduleFrom ScheduleUntil MaxLateness Overlap After OnDemand`)
	if !slices.Equal(harmless, want) {
		t.Errorf("the fingerprint leaves out %v, want %v", harmless, want)
	}
}

func TestOwnerMattersToTasksOnlyWithSecrets(t *testing.T) {
	ofAna, ofBo := service(), service()
	ofBo.Owner = "bo"
	if ofAna.Fingerprint() == ofBo.Fingerprint() {
		t.Error("tasks would keep the secrets of the former owner")
	}
	ofAna.Secrets, ofBo.Secrets = nil, nil
	if ofAna.Fingerprint() != ofBo.Fingerprint() {
		t.Error("a new owner alone replaces the tasks")
	}
}

func TestStoredSpecGainsNewDefaults(t *testing.T) {
	const text = `{"name":"a","kind":"service","command":"x","instances":1,"resources":{"cpus":0.1,"mem":64},"placement":"spread","kill_grace":"10s","replace_after":"5m"}`
	var stored jobs.Spec
	if err := json.Unmarshal([]byte(text), &stored); err != nil {
		t.Fatal(err)
	}
	got, want := must(stored.Normalize()), must(jobs.Spec{Name: "a", Command: "x"}.Normalize())
	if !got.Equal(want) || got.Rollout == nil || got.Fingerprint() != stored.Fingerprint() {
		t.Errorf("got %+v", got)
	}
}

func TestRolloutLimits(t *testing.T) {
	for _, c := range []struct {
		rollout   string
		instances int
		want      [3]int
	}{
		{"{}", 10, [3]int{1, 0, 0}},
		{"{max_surge: 20, max_unavailable: 3.0, canary: 20}", 10, [3]int{20, 3, 10}},
		{"{max_surge: 25%, max_unavailable: 25%, canary: 1%}", 10, [3]int{3, 2, 1}},
		{"{max_surge: 100%, max_unavailable: 100%, canary: 50%}", 10, [3]int{10, 10, 5}},
		{"{max_surge: 1, max_unavailable: 10%}", 3, [3]int{1, 0, 0}},
		{"{max_surge: 0, max_unavailable: 10%}", 3, [3]int{0, 1, 0}},
		{"{max_surge: 10%}", 0, [3]int{1, 0, 0}},
	} {
		spec := must(jobs.ReadOne("f", []byte("command: x\nrollout: "+c.rollout), "a"))
		if surge, unavailable, canaries := spec.Rollout.Limits(c.instances); [3]int{surge, unavailable, canaries} != c.want {
			t.Errorf("%s of %d: got %d, %d and %d, want %v", c.rollout, c.instances, surge, unavailable, canaries, c.want)
		}
	}
}

func TestDiffLooksIntoMappings(t *testing.T) {
	to := service()
	to.Rollout.MaxUnavailable, to.Persistent = &jobs.Count{N: 2}, nil
	want := []jobs.Change{
		{Key: "rollout.max_unavailable", Old: `"25%"`, New: "2"},
		{Key: "persistent.path", Old: `"data"`},
		{Key: "persistent.size", Old: "2048"},
	}
	if got := jobs.Diff(service(), to); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

// If this fails, scaling a job after an upgrade would replace all its tasks.
func TestFingerprintsOfEarlierReleasesHold(t *testing.T) {
	least := must(jobs.Spec{Name: "a", Command: "x"}.Normalize())
	earlier := full()
	earlier.Partition = "" // a later key
	if got, want := fmt.Sprintf("%x %x", least.Fingerprint(), must(earlier.Normalize()).Fingerprint()), "b7ce76d678b98c93 e40d64f290072ba4"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := fmt.Sprintf("%x", service().Fingerprint()), "8a413afda1433a65"; got != want {
		t.Errorf("the service: got %s, want %s", got, want)
	}
}

func TestDiff(t *testing.T) {
	to := full()
	to.Command, to.User, to.Ports = "a && b", "", to.Ports[:1]
	to.Env["NEW"], to.Resources["cpus"] = "", 2
	delete(to.Env, "MODE")
	want := []jobs.Change{
		{Key: "command", Old: `"echo \"café $PORT_HTTP\"\nsleep 1\n"`, New: `"a && b"`},
		{Key: "resources.cpus", Old: "0.5", New: "2"},
		{Key: "ports", Old: `[{"name":"http"},{"name":"admin-ui","host":31005},{}]`, New: `[{"name":"http"}]`},
		{Key: "env.MODE", Old: `"fast"`},
		{Key: "env.NEW", New: `""`},
		{Key: "user", Old: `"nobody"`},
	}
	if got := jobs.Diff(full(), to); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestRequest(t *testing.T) {
	got := full().Request()
	if got.Scalars.Get("cpus") != 500 || got.Scalars.Get("mem") != offers.AmountOf(1024) || len(got.Scalars) != 5 ||
		!slices.Equal(got.Ports, []uint32{0, 31005, 0}) || got.Role != "prod/shop" || !got.ReservedOnly {
		t.Errorf("got %+v", got)
	}
}

func TestPortVariable(t *testing.T) {
	var got []string
	for _, port := range full().Ports {
		got = append(got, port.Variable())
	}
	if want := []string{"PORT_HTTP", "PORT_ADMIN_UI", ""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDurationText(t *testing.T) {
	for _, want := range []string{"0s", "10s", "1.5s", "10m", "1m30s", "10h", "1h10m", "1h0m5s"} {
		if got := jobs.Duration(must(time.ParseDuration(want))).String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
