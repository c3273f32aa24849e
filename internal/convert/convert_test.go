package convert_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"golang.org/x/text/encoding/unicode"

	"github.com/tender/tender/internal/convert"
	"github.com/tender/tender/jobs"
)

var (
	importers = map[string]func([]convert.File, convert.Options) convert.Result{
		"marathon": convert.Marathon, "chronos": convert.Chronos, "singularity": convert.Singularity, "fair-scheduler": convert.FairScheduler,
	}
	now = time.Date(2030, 1, 1, 12, 0, 30, 0, time.UTC)
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func one(format, text, role string) convert.Result {
	return importers[format]([]convert.File{{Name: "f", Data: []byte(text)}}, convert.Options{Role: role, Now: now})
}

// show writes a result. Unless all is set, it has no variables, and a line for each job.
func show(r convert.Result, all bool) string {
	var text strings.Builder
	if r.Queues != nil {
		text.Write(must(convert.YAML(r.Queues.File())))
	}
	if all {
		text.Write(must(convert.JobsYAML(r.Jobs)))
		r.Jobs = nil
	}
	for _, spec := range r.Jobs {
		spec.Env, spec.TaskEnv = nil, nil
		fmt.Fprintln(&text, strings.Join(strings.Fields(string(must(convert.JobsYAML([]jobs.Spec{spec})))), " "))
	}
	for _, note := range r.Notes {
		fmt.Fprintln(&text, "note:", note)
	}
	for _, refusal := range r.Refusals {
		fmt.Fprintln(&text, "refused:", refusal)
	}
	return text.String()
}

func TestFiles(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, file string) {
		datadriven.RunTest(t, file, func(t *testing.T, d *datadriven.TestData) string {
			var role string
			d.MaybeScanArgs(t, "role", &role)
			clean := show(one(d.Cmd, d.Input, role), d.HasArg("all"))
			windows := strings.ReplaceAll(d.Input, "\n", "\r\n")
			for _, saved := range []string{"\ufeff" + windows, must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows))} {
				if got := show(one(d.Cmd, saved, role), d.HasArg("all")); got != clean {
					t.Errorf("%s: saved on Windows, it gives\n%s", d.Pos, got)
				}
			}
			return clean
		})
	})
}

func TestLimits(t *testing.T) {
	nested := func(open, shut string) string { return strings.Repeat(open, 100) + strings.Repeat(shut, 100) }
	for _, c := range []struct{ format, text, want string }{
		{"marathon", nested(`{"groups":[`, `]}`), "nested more than 64 deep"},
		{"marathon", `{"id":"a","cmd":"x","ports":[` + strings.Repeat("0,", 1000) + `0]}`, "more than 1000 ports"},
		{"singularity", `{"request":{"id":"a"},"activeDeploy":{"requestId":"a","command":"x","resources":{"numPorts":60000}}}`, "more than 1000"},
		{"chronos", `{"name":"次","command":"x"}`, "needs a letter"},
		{"chronos", strings.Repeat(" ", 16<<20+1), "larger than 16 MiB"},
		{"fair-scheduler", strings.Repeat(" ", 16<<20+1), "larger than 16 MiB"},
		{"fair-scheduler", nested("<queue>", "</queue>"), "more than 64 deep"},
		{"fair-scheduler", `<!DOCTYPE allocations [<!ENTITY a "b">]><allocations>&a;</allocations>`, "declares entities"},
		{"fair-scheduler", "<allocations>" + strings.Repeat(`<queue name="a"/>`, 20_000) + "</allocations>", "queues"},
	} {
		if r := one(c.format, c.text, ""); r.Err() == nil || !strings.Contains(r.Err().Error(), c.want) || r.Jobs != nil || r.Queues != nil {
			t.Errorf("%s %.40q: got %v, want %q", c.format, c.text, r.Err(), c.want)
		}
	}
}
