package scheduler_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

func (s *stage) say(format string, args ...any) {
	fmt.Fprintln(&s.out, s.stamp+strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (s *stage) sayError(err error) {
	for _, kind := range []error{scheduler.ErrNotFound, scheduler.ErrConflict, scheduler.ErrInvalid} {
		if errors.Is(err, kind) {
			s.say("%s: %s", kind, err)
			return
		}
	}
	s.must(err)
}

// listed joins words, and gives only the ends of a long list.
func listed(words []string, separator string) string {
	if len(words) > 8 {
		return fmt.Sprintf("%s … %s (%d)", words[0], words[len(words)-1], len(words))
	}
	return strings.Join(words, separator)
}

func stateName(state tasks.State) string { return strings.TrimPrefix(state.String(), "TASK_") }

func (s *stage) describeTask(r *records.Task) string {
	t, err := records.ReadTask(r)
	s.must(err)
	text := t.ID + " " + stateName(t.State())
	if t.Released && t.Stop == "" && !t.State().Ended() {
		text += " (released)"
	}
	if t.Stop != "" {
		text += " (" + t.Stop + ")"
	}
	return text
}

func describeRuns(runs []records.Run) (text string) {
	for _, r := range runs {
		text += fmt.Sprintf(" [run %d of v%d %s: %d ok, %d failed of %d]", r.Number, r.Version, r.State, r.Succeeded, r.Failed, r.Instances)
	}
	return text
}

func describeJob(j scheduler.JobView) string {
	text := fmt.Sprintf("%s v%d %s", j.Name, j.Version, j.State)
	for i, n := range []int{j.Pending, j.Starting, j.Running, j.Outdated} {
		if n != 0 {
			text += fmt.Sprintf(", %d %s", n, []string{"pending", "starting", "running", "outdated"}[i])
		}
	}
	return text + describeRuns(j.Runs)
}

func (s *stage) sayOutput(out scheduler.Output) {
	if out.Changes != nil {
		s.sayChanges(out.Changes)
	}
	var acknowledged []string
	for _, c := range out.Calls {
		if ack := c.Call.Acknowledge; ack != nil {
			acknowledged = append(acknowledged, ack.TaskID.Value)
		} else {
			s.say("%s %s", c.Call.Type, describeCall(c.Call))
		}
	}
	if acknowledged != nil {
		s.say("ACKNOWLEDGE %s", listed(acknowledged, " "))
	}
	var warnings []string
	for _, note := range out.Notes {
		if note.Warning {
			warnings = append(warnings, note.Text)
		}
	}
	if warnings != nil {
		s.say("warn: %s", listed(warnings, "; "))
	}
}

// sayChanges leaves out the bookkeeping, which checkStore covers.
func (s *stage) sayChanges(ch *records.Changes) {
	var words []string
	news := func(key, text string) {
		if s.shown[key] != text {
			s.shown[key], words = text, append(words, key+text)
		}
	}
	if ch.Framework != nil {
		news("framework ", ch.Framework.ID)
	}
	for _, r := range slices.Concat(ch.EndedTasks, ch.Tasks) {
		words = append(words, s.describeTask(r))
	}
	if unseen := len(ch.RemovedTasks) - len(ch.EndedTasks); unseen > 0 {
		words = append(words, fmt.Sprintf("%d dropped with no job's history to join", unseen))
	}
	for _, e := range ch.Epilogues {
		words = append(words, "last word on "+e.TaskID)
	}
	for _, r := range ch.Instances {
		if r.NotBefore != 0 {
			words = append(words, fmt.Sprintf("instance %d waits %s", r.Key.Number, time.Unix(0, r.NotBefore).Sub(s.now)))
		}
	}
	for _, v := range ch.Volumes {
		text := " " + v.State
		if v.AgentID != v.Hostname {
			text += " on " + v.AgentID
		}
		news("volume "+v.ID, text)
	}
	for _, id := range ch.RemovedVolumes {
		news("volume "+id, " removed")
	}
	for _, name := range ch.RemovedJobs {
		news("job "+name, " removed")
	}
	for _, j := range ch.Jobs {
		text := fmt.Sprintf(" v%d%s%s", j.Version, describeRuns(j.Runs), describeRuns(j.QueuedRuns))
		if j.Deleting {
			text += " deleting"
		}
		news("job "+j.Name, text)
	}
	if words != nil {
		s.say("store: %s", listed(words, ", "))
	}
}

func describeCall(call *protos.Call) string {
	var words []string
	giveBack := func(ids []protos.OfferID, filters *protos.Filters) string {
		var names []string
		for _, id := range ids {
			names = append(names, id.Value)
		}
		return fmt.Sprintf("%s refuse=%gs", listed(names, " "), filters.GetRefuseSeconds())
	}
	switch {
	case call.Accept != nil:
		where := ""
		for _, op := range call.Accept.Operations {
			if list, _, _ := operands(op); list != nil {
				where += fmt.Sprintf(", %s %s", op.Type, describeShares(list))
			}
			for _, info := range op.Launch.GetTaskInfos() {
				word := info.TaskID.Value
				if ports := offers.FromProto(info.Resources).Ports(); len(ports) > 0 {
					word += ports.String()
				}
				words = append(words, word)
			}
			if op.Launch != nil {
				where += fmt.Sprintf(" on %s: %s", op.Launch.TaskInfos[0].AgentID.Value, listed(words, " "))
			}
		}
		return giveBack(call.Accept.OfferIDs, call.Accept.Filters) + where
	case call.AcceptInverseOffers != nil:
		return giveBack(call.AcceptInverseOffers.InverseOfferIDs, call.AcceptInverseOffers.Filters)
	case call.DeclineInverseOffers != nil:
		return giveBack(call.DeclineInverseOffers.InverseOfferIDs, call.DeclineInverseOffers.Filters)
	case call.Decline != nil:
		return giveBack(call.Decline.OfferIDs, call.Decline.Filters)
	case call.Kill != nil:
		return call.Kill.TaskID.Value + "@" + call.Kill.AgentID.GetValue()
	case call.Reconcile != nil && len(call.Reconcile.Tasks) == 0:
		return "all"
	}
	for _, t := range call.Reconcile.GetTasks() {
		words = append(words, t.TaskID.Value+"@"+t.AgentID.GetValue())
	}
	return listed(append(append(words, call.Revive.GetRoles()...), call.Suppress.GetRoles()...), " ")
}

// show plays the steps that only read.
func (s *stage) show(c cue) bool {
	switch c.verb {
	case "status":
		s.showStatus()
	case "tasks":
		for _, t := range s.core.Tasks("", 0, 100, false) {
			if len(c.words) == 0 || c.words[0] == stateName(t.State()) {
				s.say("%s on %s, v%d, attempt %d", s.describeTask(records.TaskOf(&t)), t.AgentID, t.Version, t.Attempt)
			}
		}
	case "history":
		s.showHistory(c.words[0])
	case "why":
		why, err := s.core.Why(c.words[0], s.now)
		s.sayError(err)
		s.sayWhy(why)
	case "plan":
		s.showPlan(c.text)
	case "versions":
		s.say("%s", strings.Join(s.describeVersions(s.core, c.words[0]), "\n"))
	case "drains":
		s.showDrains()
	case "volumes":
		for _, v := range s.core.Volumes("") {
			s.say("%s", describeVolume(v))
		}
		for _, id := range s.reachable() {
			s.say("%s has %s", id, describeShares(s.agents[id].Resources))
		}
	case "secrets":
		for _, secret := range s.core.Secrets() {
			s.say("%s/%s by %s", secret.Key.Owner, secret.Key.Name, secret.By)
		}
	case "events":
		for _, e := range s.events {
			s.say("%d %s", e.Seq, describeEvent(e))
		}
		s.events = nil
	case "show-agents":
		for _, a := range s.core.Agents("", 100) {
			s.say("%s %s %s, tasks %d %v", a.ID, a.State, a.Total, a.Tasks, a.Allocated)
		}
	case "show-restraints":
		s.say("%+v", s.core.Restraints())
	case "show-resources":
		s.say("%s", describeShares(s.launched[c.words[0]].Resources))
	case "show-launch":
		s.showLaunch(s.launched[c.words[0]])
	default:
		return false
	}
	return true
}

func (s *stage) showStatus() {
	status := s.core.Status()
	switch {
	case !status.Subscribed:
		s.say("not subscribed: %s", status.Problem)
	case !status.Reconciled:
		s.say("reconciling")
	}
	if status.HeldOffers > 0 {
		s.say("%d offers held", status.HeldOffers)
	}
	for _, j := range s.core.Jobs("", 100) {
		s.say("%s", describeJob(j))
	}
	for _, u := range status.UnknownTasks {
		s.say("unknown: %s %s on %s", u.ID, stateName(u.State), u.AgentID)
	}
}

func (s *stage) endedTasks(job string) (ended []tasks.Task) {
	kept, err := s.store.EndedTasks(job, 0, 100)
	s.must(err)
	for _, r := range kept {
		t, err := records.ReadTask(r)
		s.must(err)
		ended = append(ended, t)
	}
	return ended
}

func describeSteps(t tasks.Task) string {
	var words []string
	for _, step := range t.History {
		words = append(words, stateName(step.State))
	}
	if status, known := t.ExitStatus(); known {
		words = append(words, fmt.Sprint("exit=", status))
	}
	return strings.Join(words, " ")
}

func (s *stage) showHistory(job string) {
	for _, t := range s.endedTasks(job) {
		s.say("%s: %s %s", t.ID, describeSteps(t), t.Last().Message)
	}
	runs, err := s.store.EndedRuns(job)
	s.must(err)
	for _, run := range runs {
		s.say("%s by %s", describeRuns([]records.Run{run}), run.Trigger)
	}
}

func (s *stage) showLaunch(info protos.TaskInfo) {
	s.say("%s", offers.FromProto(info.Resources))
	for _, r := range info.Resources {
		for _, reservation := range r.Reservations {
			for _, label := range reservation.Labels.GetLabels() {
				s.say("%s reserved by %s with %s=%s", r.Name, reservation.GetPrincipal(), label.Key, label.GetValue())
			}
		}
	}
	command := info.Command
	s.say("shell=%t %q %q user=%q grace=%s", command.GetShell(), command.GetValue(), command.Arguments, command.GetUser(), time.Duration(info.KillPolicy.GracePeriod.Nanoseconds))
	for _, uri := range command.URIs {
		s.say("fetch %s extract=%t executable=%t cache=%t", uri.Value, uri.GetExtract(), uri.GetExecutable(), uri.GetCache())
	}
	for _, label := range info.Labels.GetLabels() {
		s.say("label %s=%s", label.Key, label.GetValue())
	}
	var env []string
	for _, v := range command.Environment.Variables {
		if v.Secret != nil {
			env = append(env, fmt.Sprintf("%s=secret(%s)", v.Name, v.Secret.GetValue().GetData()))
		} else {
			env = append(env, v.Name+"="+v.GetValue())
		}
	}
	s.say("%s", strings.Join(env, " "))
}
