package jobs_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/jobs"
)

func TestAScheduledJobSurvivesTravel(t *testing.T) {
	spec := must(scheduled().Normalize())
	checkNormal(t, spec)
	open := spec
	open.ScheduleFrom = time.Time{}
	want := []jobs.Change{{Key: "schedule_from", Old: `"2027-01-15T08:00:00Z"`}}
	if got := jobs.Diff(spec, open); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAtMostAHundredParents(t *testing.T) {
	spec := jobs.Spec{Name: "a", Command: "x"}
	for i := range 100 {
		spec.After = append(spec.After, fmt.Sprint("p", i))
	}
	checkNormal(t, must(spec.Normalize()))
	spec.After = append(spec.After, "more")
	if _, err := spec.Normalize(); fmt.Sprint(err) != "after: names 101 jobs, and at most 100 are allowed" {
		t.Errorf("got %v", err)
	}
}

func TestCheckRunEnv(t *testing.T) {
	spec := full()
	spec.Secrets = map[string]string{"TOKEN": "token"}
	for _, c := range []struct{ name, value, want string }{
		{"MODE", "slow", "<nil>"},
		{"BIG", strings.Repeat("x", 32<<10-3), "<nil>"},
		{"BIG", strings.Repeat("x", 32<<10-2), "env: the variables are 32769 bytes"},
		{"TOKEN", "x", "env.TOKEN: the job sets this variable from a secret"},
		{"TENDER_RUN", "1", "env.TENDER_RUN: Tender sets"},
		{"TENDER_GANG_0", "x", "env.TENDER_GANG_0: Tender sets"},
		{"PORT_HTTP", "80", "env.PORT_HTTP: Tender sets"},
		{"A=B", "x", `env."A=B": a variable's name`},
		{"A", "\x00", "env.A: the text must not hold a NUL"},
	} {
		err := spec.CheckRunEnv(map[string]string{c.name: c.value})
		if _, typed := errors.AsType[*jobs.Error](err); !strings.HasPrefix(fmt.Sprint(err), c.want) || typed != (err != nil) {
			t.Errorf("%s: got %v, want %s", c.name, err, c.want)
		}
	}
}
