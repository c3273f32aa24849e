package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/client"
)

func TestGraphs(t *testing.T) {
	for pipeline, want := range map[string]string{
		"a b:a c:a d:b,c": `
●
├─●
╰─│─●
  ╰─┴─●`,
		"a b c:a,b d:a,b e:d": `
●
│ ●
├─┼─●
╰─┴─●
    ╰─●`,
	} {
		var stages []client.Stage
		for job := range strings.FieldsSeq(pipeline) {
			names := strings.FieldsFunc(job, func(r rune) bool { return r == ':' || r == ',' })
			stages = append(stages, client.Stage{Name: names[0], After: names[1:]})
		}
		if got := "\n" + strings.Join(drawGraph(stages), "\n"); got != want {
			t.Errorf("%s:%s\nwant:%s", pipeline, got, want)
		}
	}

	chain, fan := []client.Stage{{Name: "0"}}, []client.Stage{{Name: "all"}}
	for i := range 100 {
		chain = append(chain, client.Stage{Name: fmt.Sprint(i + 1), After: []string{fmt.Sprint(i)}})
		fan[0].After = append(fan[0].After, fmt.Sprint(i))
	}
	if got := drawGraph(chain); len(got) != len(chain) || got[8] != "●─────────────╯" {
		t.Errorf("a long chain does not turn back:\n%s", strings.Join(got, "\n"))
	}
	if rows := pipelineRows(append(chain, fan...)); rows[0][0] != "JOB" || len(rows) != 103 {
		t.Errorf("a pipeline that is too wide to draw starts with %q, and has %d rows", rows[0], len(rows))
	}
}

func TestEstimateLeavesOutWhatHadEndedBefore(t *testing.T) {
	var p pace
	run, now := client.Run{State: client.Running, Instances: 100, Succeeded: 50, Running: 10}, time.Now()
	first := p.estimate(run, now)
	run.Succeeded, run.Failed = 55, 5
	if got, want := first+bar(run)+p.estimate(run, now.Add(time.Minute)), "[###########x>>......], about 4m left"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
