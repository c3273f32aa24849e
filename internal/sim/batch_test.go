package sim

import (
	"strings"
	"testing"

	"github.com/tender/tender/internal/sim/workload"
)

const twoCPUs = `{agents: [{resources: "cpus:2;mem:1000"}], jobs: [`

func TestAGangWaitsForRoomAndItsChildForItsEnd(t *testing.T) {
	r, placements := simulate(t, twoCPUs+`
		{duration: 10m, job: {name: first, command: x, resources: {cpus: 1}, timeout: 10m}},
		{at: 1m, duration: 5m, job: {name: gang, command: x, resources: {cpus: 1}, gang: true, instances: 2}},
		{duration: 1m, job: {name: child, command: x, after: [first, gang], instances: 2, parallelism: 1}}]}`)
	expect(t, "starts", starts(placements), []string{"first@0s", "gang@10m0s", "gang@10m0s", "child@15m0s", "child@16m0s"})
	expect(t, "ended", r.Ended, 5)
}

func TestBatchKeysThatCannotBeSimulatedAreRefused(t *testing.T) {
	for keys, want := range map[string]string{
		`schedule: "@hourly"`: "a simulated job runs once",
		`timeout: 1m`:         "would run out of time",
		`after: [web]`:        "web is not a batch job",
		`after: [other]`:      "other is not a batch job",
	} {
		_, err := workload.Read("test", strings.NewReader(twoCPUs+`{job: {name: web, command: x}}, {duration: 2m, job: {name: a, command: x, `+keys+`}}]}`), "", nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}
