//go:build ci

package scheduler_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// TestRecordedFaults plays what real Mesos said to the core. Each recorded task is
// the first task of a batch job of its name, launched on the offer that the
// recording used. The server restarts wherever the recording subscribes again.
// The stage checks the acknowledgements.
func TestRecordedFaults(t *testing.T) {
	// For each task: its states, the state of its run, and whether Tender sent a KILL.
	for name, want := range map[string][]string{
		"fault_agent_drained_and_gone": {
			"t: LAUNCHED STARTING RUNNING KILLING KILLED; running",
			"u: LAUNCHED STARTING RUNNING GONE_BY_OPERATOR UNKNOWN GONE_BY_OPERATOR; running",
		},
		"fault_agent_partition": {
			"t: LAUNCHED STARTING RUNNING UNREACHABLE UNKNOWN UNREACHABLE RUNNING; failed; KILL",
			"ends: LAUNCHED STARTING RUNNING UNREACHABLE FINISHED exit=0; succeeded",
		},
		"fault_agent_restart": {"t: LAUNCHED STARTING RUNNING; running"},
		"fault_framework_away": {
			"t: LAUNCHED STARTING RUNNING FINISHED exit=0; succeeded",
			"u: LAUNCHED STARTING RUNNING FAILED; running", // its executor has died, which costs no retry
		},
		"fault_master_failover": {"t: LAUNCHED STARTING RUNNING; running"},
		"task_endings": {
			"ok: LAUNCHED STARTING RUNNING FINISHED exit=0; succeeded",
			"bad: LAUNCHED STARTING RUNNING FAILED exit=3; failed",
			"late: LAUNCHED STARTING RUNNING FAILED; failed",
		},
		"acknowledgements": {"t: LAUNCHED STARTING RUNNING FINISHED exit=0; succeeded"},
		"health_checks":    {"t: LAUNCHED STARTING RUNNING KILLING KILLED; failed"},
		"kill": {
			"t: LAUNCHED STARTING RUNNING KILLING KILLED; failed; KILL",
			"stubborn: LAUNCHED STARTING RUNNING KILLING KILLED; failed; KILL",
		},
		"reconcile": {
			"t: LAUNCHED STARTING RUNNING; running",
			"done: LAUNCHED STARTING RUNNING FINISHED exit=0; succeeded",
		},
		// The recording reconciles without a fence, so t runs after it was declared gone.
		"late_accept": {"t: LAUNCHED GONE; running; KILL", "u: LAUNCHED DROPPED; running"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			names, ids := s.replay(readTranscript(t, name))
			var got []string
			for _, name := range names {
				got = append(got, s.outcome(name, ids[name]))
			}
			if !slices.Equal(got, want) || strings.Contains(s.out.String(), "fatal") || !strings.Contains(s.out.String(), "ACKNOWLEDGE") {
				t.Errorf("got\n%s\nwant\n%s\nafter\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"), &s.out)
			}
			if unknown := s.core.Status().UnknownTasks; unknown != nil {
				t.Errorf("unknown tasks: %v", unknown)
			}
		})
	}
}

func TestRecordedRefusalsStopTheServer(t *testing.T) {
	for name, want := range map[string]string{"removal": "forget-framework", "failover": "another scheduler"} {
		s := newStage(t)
		for _, line := range readTranscript(t, name) {
			if e := line.event; e != nil && (e.Error != nil || s.core.Status().FrameworkID == "") {
				s.event(e)
				s.flush()
			}
		}
		if _, fatal, _ := strings.Cut(s.out.String(), "fatal: "); !strings.Contains(fatal, want) {
			t.Errorf("%s: got\n%s", name, &s.out)
		}
	}
}

type transcriptLine struct {
	Seconds  float64 `json:"t"`
	Event    json.RawMessage
	Protobuf string
	Call     protos.Call

	event *protos.Event
}

func readTranscript(t *testing.T, name string) (lines []transcriptLine) {
	data, err := os.ReadFile("../../../shared/mesos/transcripts/" + name + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for text := range bytes.Lines(data) {
		var line transcriptLine
		if err := json.Unmarshal(text, &line); err != nil {
			t.Fatal(err)
		}
		if line.Event != nil {
			line.event = &protos.Event{}
			wire, err := hex.DecodeString(line.Protobuf)
			if err := errors.Join(err, line.event.Unmarshal(wire)); err != nil {
				t.Fatal(err)
			}
		}
		lines = append(lines, line)
	}
	return lines
}

// replay gives the recorded tasks in order of launch, and the core's ID for each.
func (s *stage) replay(lines []transcriptLine) (names []string, ids map[string]string) {
	ids = map[string]string{}
	launchedOn := map[protos.OfferID][]protos.TaskInfo{}
	for _, line := range slices.Backward(lines) {
		if accept := line.Call.Accept; accept != nil {
			launchedOn[accept.OfferIDs[0]] = accept.Operations[0].Launch.TaskInfos
		}
		// The core's clock must agree with the timestamps of the updates.
		if update := line.event.GetUpdate(); update != nil {
			s.now = time.UnixMilli(int64(1000 * (update.Status.GetTimestamp() - line.Seconds)))
		}
	}
	start := s.now
	for _, line := range lines {
		s.wait(max(0, start.Add(time.Duration(line.Seconds*float64(time.Second))).Sub(s.now)))
		if id := ids[line.Call.Kill.GetTaskID().Value]; id != "" {
			s.must(s.core.Kill(id, "ana", s.now))
		}
		if e := line.event; e != nil {
			if e.Subscribed != nil {
				s.start()
			}
			for _, o := range e.Offers.GetOffers() {
				for _, info := range launchedOn[o.ID] {
					names = append(names, info.TaskID.Value)
					s.command(cue{verb: "apply", text: fmt.Sprintf("{name: %s, kind: batch, command: x}", info.TaskID.Value)})
				}
			}
			if e.Update != nil && ids[e.Update.Status.TaskID.Value] != "" {
				e.Update.Status.TaskID.Value = ids[e.Update.Status.TaskID.Value]
			}
			s.event(e)
		}
		s.flush()
		s.checkStore()
		for _, t := range s.core.Tasks("", 0, 100, false) {
			if t.Attempt == 1 {
				ids[t.Job] = t.ID
			}
		}
	}
	return names, ids
}

func (s *stage) outcome(name, id string) string {
	all := append(s.core.Tasks(name, 0, 100, false), s.endedTasks(name)...)
	i := slices.IndexFunc(all, func(t tasks.Task) bool { return t.ID == id })
	if i < 0 {
		return name + " was not launched"
	}
	job, _ := s.core.Job(name)
	text := fmt.Sprintf("%s: %s; %s", name, describeSteps(all[i]), job.State)
	if strings.Contains(s.out.String(), "KILL "+id+"@") {
		text += "; KILL"
	}
	return text
}
