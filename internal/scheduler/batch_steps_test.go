package scheduler_test

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/tasks"
)

// batch plays the steps about runs.
func (s *stage) batch(c cue) bool {
	by := cmp.Or(c.options["by"], "ana")
	switch c.verb {
	case "run":
		s.run(c, by)
	case "cancel":
		_, err := s.core.Cancel(c.words[0], s.number(append(c.words, "0")[1]), by, s.now)
		s.sayError(err)
	case "runs":
		var lines []string
		for _, r := range s.runs(c.words[0]) {
			lines = append(lines, describeRun(r))
		}
		if len(lines) > 12 {
			lines = slices.Replace(lines, 2, len(lines)-3, "…")
		}
		s.say("%s", strings.Join(lines, "\n"))
	case "upcoming":
		j, _ := s.core.Job(c.words[0])
		for _, at := range j.Upcoming {
			s.say("%s", at.Format(time.RFC3339))
		}
	case "pipeline":
		stages, err := s.core.Pipeline(c.words[0])
		s.sayError(err)
		for _, stage := range stages {
			if stage.HeldUpBy != "" {
				stage.State += ", held up by " + stage.HeldUpBy
			}
			s.say("%s %s", stage.Name, stage.State)
		}
	case "env":
		for _, v := range s.launched[c.words[0]].Command.Environment.Variables {
			if slices.ContainsFunc(c.words[1:], func(prefix string) bool { return strings.HasPrefix(v.Name, prefix) }) {
				s.say("%s=%s", v.Name, v.GetValue())
			}
		}
	default:
		return false
	}
	return true
}

func (s *stage) number(text string) uint64 {
	n, err := strconv.ParseUint(text, 10, 64)
	s.must(err)
	return n
}

func (s *stage) run(c cue, by string) {
	hash := func(text string) uint64 { return uint64(crc32.ChecksumIEEE([]byte(text))) }
	request := scheduler.RunRequest{Env: map[string]string{}, Key: hash(c.options["key"]), Digest: hash(c.text)}
	for pair := range strings.FieldsSeq(c.text) {
		name, value, _ := strings.Cut(pair, "=")
		request.Env[name] = value
	}
	if earlier := c.options["rerun"]; earlier != "" {
		runs := s.runs(c.words[0])
		request.Rerun = &runs[slices.IndexFunc(runs, func(r records.Run) bool { return r.Number == s.number(earlier) })]
	}
	number, err := s.core.Run(c.words[0], request, by, s.now)
	if slices.Contains(c.flags, "quietly") {
		s.must(err)
	}
	if s.sayError(err); err == nil && request.Key != 0 {
		s.say("run %d", number)
	}
}

// runs gives those of the history and of the core, in order.
func (s *stage) runs(job string) []records.Run {
	runs, err := s.store.EndedRuns(job)
	s.must(err)
	for i, r := range runs {
		whole, err := s.store.EndedRun(job, r.Number)
		s.must(err)
		runs[i] = *whole
	}
	view, _ := s.core.Job(job)
	for _, r := range view.Runs {
		whole, _ := s.core.FindRun(job, r.Number)
		runs = append(runs, whole)
	}
	slices.SortFunc(runs, func(a, b records.Run) int { return cmp.Compare(a.Number, b.Number) })
	return runs
}

func describeRun(r records.Run) string {
	text := fmt.Sprintf("%d %s (v%d, %s", r.Number, r.State, r.Version, r.Trigger)
	if r.RerunOf != 0 {
		text += fmt.Sprint(" of ", r.RerunOf)
	}
	if r.ScheduledFor != 0 {
		text += " for " + time.Unix(0, r.ScheduledFor).UTC().Format("Jan 2 15:04:05")
	}
	if text += ")"; r.Instances > 1 {
		text += fmt.Sprintf(", %d ok and %d failed of %d", r.Succeeded, r.Failed, r.Instances)
	}
	if r.Message != "" {
		text += ": " + r.Message
	}
	for _, f := range r.Failures {
		if f.Failed {
			text += fmt.Sprintf(" [%d-%d %s]", f.First, f.Last, strings.TrimSuffix(f.Message, ": "))
		}
	}
	return text
}

// finishSleepers ends the tasks whose command is "sleep DURATION" when that is over. It
// reports whether any has ended, and else gives when the next does, or the zero time.
func (s *stage) finishSleepers() (finished bool, next time.Time) {
	for _, t := range s.core.Tasks("", 0, 10_000, true) {
		span, sleeps := strings.CutPrefix(s.launched[t.ID].Command.GetValue(), "sleep ")
		if !sleeps || t.State() != tasks.Running {
			continue
		}
		if end := time.Unix(0, t.Started).Add(s.duration(span)); end.After(s.now) {
			next = earliest(next, end)
		} else {
			finished = s.happen(cue{verb: "update", words: []string{"FINISHED", t.ID}})
		}
	}
	return finished, next
}

// earliest leaves out zero times.
func earliest(times ...time.Time) (first time.Time) {
	for _, at := range times {
		if first.IsZero() || !at.IsZero() && at.Before(first) {
			first = at
		}
	}
	return first
}
