package scheduler_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/tender/tender/jobs"
	"github.com/tender/tender/protos"
)

// TestStories runs the files of testdata/stories. Each step is an input, and
// below it what the core stores, sends and logs. After a change of behaviour, run
// the test with -rewrite and read the difference.
//
// What users do:
//
//	apply (with a job file below it), scale JOB N, delete JOB, kill TASK, run JOB
//	status, tasks, history JOB, why JOB, show-agents, show-launch TASK
//
// What the master does:
//
//	agents [unlisted]       lines of "ID RESOURCES [ATTRIBUTES]"; unlisted keeps them out of GET_AGENTS
//	subscribe [id=ID], disconnect, rescind OFFER, event (with JSON below it)
//	offer AGENT… [role=R] [only=RESOURCES] [then=STATE]
//	                        offers what is free; then= is the first update of all that is launched
//	update STATE TASK…      from the executor, with a uuid; takes reason=, agent= and a message below it
//	master STATE TASK…      the same from the master, without a uuid
//	reconciled STATE TASK…  the master's answer to RECONCILE
//	hold                    from now on calls get no 202 by themselves
//	answer CALL [503]       answers the oldest call of that type; release answers all and ends hold
//
// What else happens:
//
//	wait DURATION, jump DURATION (of the clock, either way)
//	backup, restart [roles=(A,B)] [store=empty|backup] [after=DURATION]
//
// With "quietly", a step that only sets the scene prints nothing. With
// "one-turn", the next step comes before the core is at rest. In place of tasks,
// "launched" means all since the last offer. Each start has the next letter as its
// epoch, so web.0.a-1 is the first task of the first life.
func TestStories(t *testing.T) {
	datadriven.Walk(t, "testdata/stories", func(t *testing.T, path string) {
		s := newStage(t)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			s.t = t
			s.out.Reset()
			s.play(newCue(d))
			s.checkStore()
			if d.HasArg("quietly") {
				return ""
			}
			return s.out.String()
		})
	})
}

// cue is one step of a story.
type cue struct {
	verb, text   string
	words, flags []string
	options      map[string]string
}

func newCue(d *datadriven.TestData) cue {
	c := cue{verb: d.Cmd, text: d.Input, options: map[string]string{}}
	for _, arg := range d.CmdArgs {
		switch {
		case len(arg.Vals) > 0:
			c.options[arg.Key] = strings.Join(arg.Vals, ",")
		case arg.Key == "quietly" || arg.Key == "one-turn":
			c.flags = append(c.flags, arg.Key)
		default:
			c.words = append(c.words, arg.Key)
		}
	}
	return c
}

func (s *stage) play(c cue) {
	if !s.show(c) && !s.command(c) && !s.happen(c) {
		s.t.Fatalf("there is no step %q", c.verb)
	}
	if slices.Contains(c.flags, "one-turn") {
		s.turn()
		return
	}
	s.flush()
	if state := c.options["then"]; state != "" {
		s.play(cue{verb: "update", words: []string{state, "launched"}})
	}
}

func (s *stage) command(c cue) bool {
	var err error
	switch c.verb {
	case "apply":
		specs, readErr := jobs.Read("story.yaml", []byte(c.text))
		s.must(readErr)
		applied, applyErr := s.core.Apply(specs, "ana", s.now)
		for _, a := range applied {
			s.say("%s v%d %s", a.Name, a.Version, a.Outcome)
		}
		err = applyErr
	case "scale":
		n, numberErr := strconv.Atoi(c.words[1])
		s.must(numberErr)
		err = s.core.Scale(c.words[0], n, "ana", s.now)
	case "delete":
		err = s.core.Delete(c.words[0], "ana", s.now)
	case "kill":
		err = s.core.Kill(c.words[0], "ana", s.now)
	case "run":
		_, err = s.core.Run(c.words[0], "ana", s.now)
	default:
		return false
	}
	s.sayError(err)
	return true
}

func (s *stage) happen(c cue) bool {
	switch c.verb {
	case "agents":
		s.declareAgents(c.text, !slices.Contains(c.words, "unlisted"))
	case "subscribe":
		s.event(&protos.Event{Type: protos.Event_SUBSCRIBED, Subscribed: &protos.Event_Subscribed{FrameworkID: protos.FrameworkID{Value: cmp.Or(c.options["id"], "F1")}}})
	case "disconnect":
		s.core.Disconnected("the stream ended", s.now)
	case "offer":
		s.offer(c.words, cmp.Or(c.options["role"], s.roles[0]), c.options["only"])
	case "rescind":
		s.event(&protos.Event{Type: protos.Event_RESCIND, Rescind: &protos.Event_Rescind{OfferID: protos.OfferID{Value: c.words[0]}}})
	case "event":
		for line := range strings.Lines(c.text) {
			var e protos.Event
			s.must(json.Unmarshal([]byte(line), &e))
			s.event(&e)
		}
	case "update", "master", "reconciled":
		ids := c.words[1:]
		if slices.Equal(ids, []string{"launched"}) {
			ids = s.newTasks
		}
		for _, id := range ids {
			s.event(&protos.Event{Type: protos.Event_UPDATE, Update: &protos.Event_Update{Status: s.status(c, id)}})
		}
	case "hold", "release":
		s.holding = c.verb == "hold"
	case "answer":
		s.answer(c.words[0], !slices.Contains(c.words, "503"))
	case "wait":
		s.wait(s.duration(c.words[0]))
	case "jump":
		s.now = s.now.Add(s.duration(c.words[0]))
	case "backup":
		s.backup = s.load()
	case "restart":
		if from := c.options["store"]; from != "" {
			s.openStore(map[string]*protos.Changes{"backup": s.backup}[from])
		}
		s.roles = strings.Split(cmp.Or(c.options["roles"], strings.Join(s.roles, ",")), ",")
		s.now = s.now.Add(s.duration(cmp.Or(c.options["after"], "0s")))
		s.start()
	default:
		return false
	}
	return true
}

func (s *stage) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	s.must(err)
	return d
}

func (s *stage) status(c cue, id string) protos.TaskStatus {
	number := func(values map[string]int32, name string) int32 {
		n, found := values[name]
		if !found {
			s.t.Fatalf("Mesos has no %s", name)
		}
		return n
	}
	status := protos.TaskStatus{
		TaskID: protos.TaskID{Value: id}, State: protos.TaskState(number(protos.TaskState_value, "TASK_"+c.words[0])), Message: &c.text,
		AgentID: &protos.AgentID{Value: cmp.Or(c.options["agent"], s.launched[id].AgentID.Value)},
	}
	switch c.verb {
	case "update":
		status.UUID = fmt.Append(nil, id, c.words[0])
	case "reconciled":
		status.Reason = new(protos.REASON_RECONCILIATION)
	}
	if reason := c.options["reason"]; reason != "" {
		status.Reason = new(protos.TaskStatus_Reason(number(protos.TaskStatus_Reason_value, "REASON_"+reason)))
	}
	return status
}
