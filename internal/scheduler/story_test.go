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

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/protos"
)

// TestStories runs the files of testdata/stories. Each step is an input, and
// below it what the core stores, sends and logs. After a change of behaviour, run
// the test with -rewrite and read the difference.
//
// What users do:
//
//	apply (with a job file below it), scale JOB N, delete JOB, kill TASK
//	run JOB [key=KEY] [rerun=RUN] (with NAME=VALUE below it), cancel JOB [RUN]
//	runs JOB, upcoming JOB, pipeline JOB, env TASK PREFIX…
//	restart-job JOB, rollback JOB [VERSION], promote JOB, pause JOB, resume JOB
//	drain AGENT [deadline=1h], undrain AGENT, destroy JOB INSTANCE [forget]
//	set-secret OWNER NAME VALUE, delete-secret OWNER NAME; each command takes by=USER
//	status, tasks [STATE], history JOB (of tasks and runs), versions JOB, why JOB, plan (with a job file)
//	queues (with a queues file), show-queues [PARTITION], charges, check-size (with a job file)
//	drains, volumes, secrets, events (since last asked), show-agents, show-launch TASK, show-resources TASK
//
// What the master does:
//
//	agents [unlisted]       lines of "ID RESOURCES [ATTRIBUTES]"; unlisted keeps them out of GET_AGENTS
//	subscribe [id=ID], disconnect, rescind OFFER, event (with JSON below it)
//	offer AGENT… [role=R] [only=RESOURCES] [then=STATE]
//	                        offers what is free; then= is the first update of all that is launched
//	update STATE TASK…      from the executor, with a uuid; takes reason=, agent=, healthy= and a message below it
//	master STATE TASK…      the same from the master, without a uuid
//	reconciled STATE TASK…  the master's answer to RECONCILE
//	hold                    from now on calls get no 202 by themselves
//	answer CALL [503]       answers the oldest call of that type; release answers all and ends hold
//	others AGENT [use=RESOURCES]  sets what other frameworks use there, and lists the agents
//	list                    answers GET_AGENTS again
//	refuse [OPERATION]      from now on that operation, or the whole ACCEPT, has no effect
//	cut AGENT…, heal AGENT… makes agents and their tasks unreachable, and brings them back
//	clone AGENT HOST/N      adds an agent that has the disk of another, with all that is reserved there
//	window AGENT [in=DURATION [for=DURATION]], ask-back AGENT ID, rescind-inverse ID
//	pass DURATION           offers, starts, kills and reconciles by itself, and tells only the outline.
//	                        Tasks run and are healthy, unless their command is crash, sick, hang or
//	                        "sleep DURATION", or their agent has the attribute broken
//	uses                    lines of "TASK|JOB|AGENT CPUS MIB" (an agent's are other frameworks'), "AGENT silent"
//	                        or "AGENT bare" (of figures). From then on, pass polls the agents each minute
//
// What else happens:
//
//	wait DURATION, jump DURATION (of the clock, either way), clock TIME
//	backup, restart [roles=(A,B)] [store=empty|backup] [after=DURATION] [key=lost] [usage=(place,shuffle|dry-run)]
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
	if !s.show(c) && !s.share(c) && !s.batch(c) && !s.command(c) && !s.happen(c) {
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
	var applied []scheduler.Applied
	one := func(a scheduler.Applied, cause error) {
		if err = cause; err == nil {
			applied = append(applied, a)
		}
	}
	by, words := cmp.Or(c.options["by"], "ana"), slices.Concat(c.words, []string{"0", "0"})
	number := func() int {
		n, err := strconv.Atoi(words[1])
		s.must(err)
		return n
	}
	switch c.verb {
	case "apply":
		specs, readErr := jobs.Read("story.yaml", []byte(c.text))
		if readErr != nil && !slices.Contains(c.flags, "quietly") {
			s.say("refused: %s", readErr)
			return true
		}
		s.must(readErr)
		applied, err = s.core.Apply(specs, by, s.now)
	case "scale":
		err = s.core.Scale(words[0], number(), by, s.now)
	case "delete":
		err = s.core.Delete(words[0], by, s.now)
	case "kill":
		err = s.core.Kill(words[0], by, s.now)
	case "restart-job":
		one(s.core.Restart(words[0], by, s.now))
	case "rollback":
		one(s.core.Rollback(words[0], uint64(number()), by, s.now))
	case "promote":
		err = s.core.Promote(words[0], by, s.now)
	case "pause", "resume":
		err = s.core.Pause(words[0], c.verb == "pause", by, s.now)
	case "drain":
		_, err = s.core.Drain(words[0], s.duration(cmp.Or(c.options["deadline"], "1h")), by, s.now)
	case "undrain":
		_, err = s.core.Undrain(words[0], by, s.now)
	case "destroy":
		err = s.core.DestroyVolume(words[0], uint32(number()), words[2] == "forget", by, s.now)
	case "set-secret":
		s.core.SetSecret(records.SecretKey{Owner: words[0], Name: words[1]}, []byte(seal+words[2]), by, s.now)
	case "delete-secret":
		err = s.core.DeleteSecret(records.SecretKey{Owner: words[0], Name: words[1]}, by, s.now)
	default:
		return false
	}
	if err != nil && slices.Contains(c.flags, "quietly") {
		s.t.Fatal(err)
	}
	for _, a := range applied {
		s.say("%s v%d %s", a.Name, a.Version, a.Outcome)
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
	case "list":
		s.listAgents(s.reachable())
	case "refuse":
		s.refused = strings.Join(c.words, "")
	case "cut", "heal":
		s.partition(c.words, c.verb == "cut")
	case "clone":
		s.clone(c.words[0], c.words[1])
	case "window":
		s.schedule(c.words[0], c.options)
	case "ask-back":
		s.askBack(c.words[0], c.words[1])
	case "rescind-inverse":
		s.event(&protos.Event{Type: protos.Event_RESCIND_INVERSE_OFFER, RescindInverseOffer: &protos.Event_RescindInverseOffer{InverseOfferID: protos.OfferID{Value: c.words[0]}}})
	case "pass":
		s.pass(s.duration(c.words[0]))
	case "wait":
		s.wait(s.duration(c.words[0]))
	case "jump":
		s.now = s.now.Add(s.duration(c.words[0]))
	case "clock":
		var err error
		s.now, err = time.Parse(time.RFC3339, c.words[0])
		s.must(err)
	case "uses":
		s.setUses(c.text)
	case "backup":
		s.backup = s.load()
	case "restart":
		if from := c.options["store"]; from != "" {
			s.openStore(map[string]*records.Changes{"backup": s.backup}[from])
		}
		s.roles = strings.Split(cmp.Or(c.options["roles"], strings.Join(s.roles, ",")), ",")
		s.now = s.now.Add(s.duration(cmp.Or(c.options["after"], "0s")))
		s.keyLost = c.options["key"] == "lost"
		if words := c.options["usage"]; words != "" {
			s.usage = usageConfig(words)
		}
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
	if healthy := c.options["healthy"]; healthy != "" {
		status.Healthy = new(healthy == "true")
	}
	if reason := c.options["reason"]; reason != "" {
		status.Reason = new(protos.TaskStatus_Reason(number(protos.TaskStatus_Reason_value, "REASON_"+reason)))
	}
	return status
}
