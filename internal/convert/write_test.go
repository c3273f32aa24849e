package convert_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/tender/tender/internal/convert"
	"github.com/tender/tender/jobs"
)

// awkward is made of what YAML gives a meaning.
func awkward(r *rand.Rand) string {
	parts := strings.Split("a|1.10|0x1f|1e3|yes|null|~|<<|2030-01-01|12:30| |  |\t|\n|\n\n|\r|#|: |:|- |? |,|[|]|{|}|'|\"|\\|&a|*a|!|%|@|`|>|---|...|$|${HOST}|é|😀|\x1b|\x7f|\u0085|\u00a0|\u2028|\u202e|\ufeff", "|")
	var text strings.Builder
	for range r.IntN(5) {
		text.WriteString(parts[r.IntN(len(parts))])
	}
	return text.String()
}

func TestYAMLReadsBackAsTheSameJobs(t *testing.T) {
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 0))
		text := func() string { return string(must(json.Marshal(awkward(r)))) }
		maybe := func(keys ...string) (some string) {
			for _, key := range keys {
				if r.IntN(2) == 0 {
					some += ", " + key
				}
			}
			return some
		}
		app := fmt.Sprintf(`{"id": "1.0", "container": {"docker": {"image": "i"%s}}, "args": [%s, %s], "env": {"A": %s, "HOST": %s, "null": %s}, "labels": {%s: %s}%s}`,
			maybe(`"network": "BRIDGE"`, `"portMappings": [{"containerPort": 80, "protocol": "udp"}]`), text(), text(), text(), text(), text(), text(), text(),
			maybe(`"cpus": 0.1`, `"mem": 64`, `"instances": 0`, `"fetch": [{"uri": "/a"}, {"uri": "/b", "extract": false}]`, `"taskKillGracePeriodSeconds": 0`,
				`"healthChecks": [{"intervalSeconds": 10, "gracePeriodSeconds": 0}]`, `"upgradeStrategy": {"minimumHealthCapacity": 0.3, "maximumOverCapacity": 0}`,
				`"constraints": [["a", "CLUSTER", `+text()+`]]`))
		job := fmt.Sprintf(`{"name": "no", "command": "x%s, "description": %s%s}`, text()[1:], text(),
			maybe(`"schedule": "R3/2031-01-01T00:00:00Z/P1D"`, `"scheduleTimeZone": "Asia/Tokyo"`, `"retries": 0`, `"concurrent": true`))
		specs := slices.Concat(one("marathon", app, "").Jobs, one("chronos", job, "").Jobs)
		if len(specs) != 2 {
			t.Fatalf("seed %d: %v, %v", seed, one("marathon", app, "").Err(), one("chronos", job, "").Err())
		}
		file := must(convert.JobsYAML(specs))
		again, err := jobs.Read("f", file)
		if err != nil || len(again) != 2 || !again[0].Equal(specs[0]) || !again[1].Equal(specs[1]) {
			t.Fatalf("seed %d: %v\n%s\n%s\ngive\n%s", seed, err, app, job, file)
		}
		if strings.ContainsFunc(string(file), func(r rune) bool { return r != '\n' && unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }) {
			t.Fatalf("seed %d: %q would steer a terminal", seed, file)
		}
	}
}
