package sim

import (
	"strings"
	"testing"
)

// Both tasks are packed on one agent of two, and together want 6 of its 4 CPUs from the tenth minute on.
const hotPair = `
until: 2h
agents: [{count: 2, resources: "cpus:4;mem:4096"}]
jobs:
  - usage: [{cpus: 0}, {at: 9m}, {at: 10m, cpus: 3}]
    job: {name: hot, command: x, instances: 2, placement: pack}
`

func TestOverloadFollowsTheCurvesAndTheSettings(t *testing.T) {
	// The 5-minute load passes 4 at the sixth poll that sees 6, which is that of minute 15.
	for server, want := range map[string]Usage{
		"{}":                                   {OverloadedAgentMinutes: 106},
		"{load_window: 1m}":                    {OverloadedAgentMinutes: 110},
		"{overload_load: 151%}":                {},
		"{shuffle: dry-run, shuffle_age: 20m}": {OverloadedAgentMinutes: 106, Proposed: 7},
		"{shuffle: On}":                        {OverloadedAgentMinutes: 1, Moved: 1},
	} {
		r, err := Run(t.Context(), mustRead(t, hotPair+"server: "+server), Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := r.Usage; got.OverloadedAgentMinutes != want.OverloadedAgentMinutes || got.Moved != want.Moved || got.Proposed != want.Proposed || r.Running != 2 {
			t.Errorf("%s: %d running, and %+v, want %+v", server, r.Running, *got, want)
		}
	}
}

func TestACurveRepeats(t *testing.T) {
	r, err := Run(t.Context(), mustRead(t, `
until: 3h
agents: [{resources: "cpus:4;mem:1000"}]
jobs:
  - at: 1h
    usage: [{mem: 0}, {at: 50m, mem: 1000}, {at: 51m, mem: 0}]
    repeat: 1h
    job: {name: leak, command: x}
`), Options{})
	// It is above 820 MiB from minute 42 to minute 50 of each hour.
	if err != nil || r.Usage.OverloadedAgentMinutes != 18 || len(r.Usage.Series) != 5 || r.Usage.Series[1] != (Overload{102 * 60, 1}) {
		t.Errorf("%v: %+v", err, r.Usage)
	}
}

func TestUsageNeedsAnEndInReach(t *testing.T) {
	for until, want := range map[string]string{"": "needs an end", "until: 876000h": "the most is"} {
		if _, err := Run(t.Context(), mustRead(t, strings.Replace(hotPair, "until: 2h", until, 1)), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", until, err, want)
		}
	}
}
