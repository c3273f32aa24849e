package web

import (
	"cmp"
	"strings"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/jobs"
)

// mark is a state in words. Its Tone is a class, which gives it a colour and a shape.
type mark struct{ Tone, Text string }

// tally is how many are in one state, and where they are listed.
type tally struct {
	Mark mark
	N    int
	URL  string
}

// tones has the states of jobs, runs, rollouts, tasks, agents and replicas. Any other is idle.
var tones = func() map[string]string {
	byState := map[string]string{}
	for tone, states := range map[string]string{
		"good": "healthy,succeeded,finished,active,leader,follower,ready",
		"busy": "deploying,running,starting,staging,launched,draining,joining,cleaning,promoted",
		"warn": "degraded,waiting,unhealthy,in doubt,overloaded,overdue,inactive,missed,unknown,lost,lost while down,gone by operator",
		"bad":  "failed,error,unreachable,gone",
	} {
		for state := range strings.SplitSeq(states, ",") {
			byState[state] = tone
		}
	}
	return byState
}()

func badge(state string) mark {
	text := label(state)
	return mark{cmp.Or(tones[text], "idle"), text}
}

func taskBadge(t client.Task) mark {
	switch running := t.State == "TASK_RUNNING" || t.State == "TASK_CLEANING"; {
	case t.Live && t.StopReason != "":
		return badge("stopping")
	case running && !t.Healthy:
		return badge("unhealthy")
	case running && t.RunID == 0:
		return badge("healthy")
	}
	return badge(t.State)
}

func eventBadge(e client.Event) mark {
	subject, what, _ := strings.Cut(e.Type, ".")
	if what == "state" {
		what = e.State
	}
	m := badge(what)
	m.Text = subject + " " + m.Text
	return m
}

// standing is how far the instances of a job are, in words and as a bar.
type standing struct {
	Done, Of int
	Word     string
	Bar      bar
}

func progress(j *server.JobBrief) standing {
	s := standing{Done: j.Healthy, Of: j.Instances, Word: "healthy"}
	parts := []part{{"good", "healthy", float64(j.Healthy)}, {"warn", "not healthy", float64(j.Running - j.Healthy)}, {"busy", "starting", float64(j.Starting)}}
	if j.Spec.Kind == jobs.Batch {
		s.Done, s.Word = j.Succeeded, "done"
		parts = runParts(j.Succeeded, j.Failed, j.Running+j.Starting)
	}
	s.Bar = stack(float64(s.Of), parts...)
	return s
}

func runParts(succeeded, failed, running int) []part {
	return []part{{"good", "succeeded", float64(succeeded)}, {"bad", "failed", float64(failed)}, {"busy", "running", float64(running)}}
}
