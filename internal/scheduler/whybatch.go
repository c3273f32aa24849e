package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// whyGang reports whether a gang waits as the agents have room for only some of it.
func (c *Core) whyGang(l *lane, why *Why) bool {
	fit := len(c.gangSites(l, none))
	if fit == 0 || fit == l.unit() {
		return false
	}
	why.add("gang", fmt.Sprintf("all %d tasks of the gang must start together, and the agents have room for only %d", l.unit(), fit))
	return true
}

func (c *Core) whyRuns(j *job, why *Why) {
	if j.service() || j.record.Deleting {
		return
	}
	if r := j.current(); r != nil && r.Failed > 0 {
		instances := j.instancesOf(r)
		instances = slices.DeleteFunc(instances, func(in *instance) bool { return !in.failed })
		in := instances[max(0, slices.IndexFunc(instances, func(in *instance) bool { return in.last.message != stopGang }))]
		why.add("failed", fmt.Sprintf("%s of run %d failed, such as instance %d (task %s, %s)", counted(int(r.Failed), "instance"), r.Number, in.number, in.last.taskID, in.last.message))
	}
	if held := j.vacant() - j.delayed - j.main.waiting(); held > 0 && !j.record.Paused {
		if most := j.active.spec.Parallelism; most > 0 && j.room() < j.vacant() {
			why.add("parallelism", fmt.Sprintf("%s waiting for a turn, as at most %d may run at once (parallelism)", counted(held, "instance"), most))
		} else if j.main.waiting() == 0 {
			why.add("gang_restarting", "the gang has lost a task, and starts again when its others have ended")
		}
	}
	switch open := j.open(); {
	case len(j.queued) > 0 && open[0] != j.queued[0]:
		why.add("earlier_run", fmt.Sprintf("run %d starts when run %d has ended", j.queued[0].Number, open[0].Number))
	case len(j.queued) > 0:
		why.add("earlier_run", fmt.Sprintf("run %d starts when the last task of an earlier run has ended", j.queued[0].Number))
	case len(open) > 0:
	case j.schedule != nil:
		c.whyScheduled(j, why)
	case len(j.record.Followed) > 0:
		c.whyAfter(j, why)
	}
}

func (c *Core) whyScheduled(j *job, why *Why) {
	times := j.upcoming()
	switch {
	case len(times) == 0:
		why.add("schedule_ended", "its schedule has no further time (schedule_until)")
	case j.record.ScheduledUntil > c.wall+int64(clockCheck):
		why.add("clock_set_back", fmt.Sprintf("the clock has been set back, and no due time runs twice, so the next is %s; to start afresh, delete the job and apply it again", times[0].Format(time.RFC3339)))
	default:
		why.add("not_due", "its next run is due at "+times[0].Format(time.RFC3339))
	}
}

func (c *Core) whyAfter(j *job, why *Why) {
	if above := c.holdsUp(j, map[*job]*job{}); above != nil {
		r := above.current()
		why.add("parent_failed", fmt.Sprintf("it is held up by job %s, whose run %d %s; once that is mended, `tender run %[1]s` lets the pipeline go on", above.name(), r.Number, fate(r.State)))
		return
	}
	var awaited []string
	for n, parent := range j.record.Followed {
		if len(c.unfollowed(j, n)) == 0 {
			awaited = append(awaited, parent.Job)
		}
	}
	if _, _, behind := c.round(j); len(awaited) > 0 {
		why.add("awaiting_parent", "it runs after the next success of "+strings.Join(awaited, " and "))
	} else if behind != "" {
		why.add("awaiting_parent", fmt.Sprintf("its parents have succeeded for different runs of an ancestor, and %s is behind", behind))
	}
}

// fate puts the state of a run into a sentence.
func fate(state string) string {
	if state == runSucceeded || state == runFailed {
		return "has " + state
	}
	return "is " + state
}
