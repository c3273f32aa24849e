package scheduler

import (
	"maps"
	"slices"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/usage"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/tasks"
)

// usageChanges gives the new samples, and the memory kills among the tasks that have ended, or nil.
func (c *Core) usageChanges(d *dirty) *records.UsageChanges {
	changes := c.usage.Changes()
	judge := func(job, id string, end tasks.Step, mem float64) {
		if likely, certain := usage.KilledForMemory(end.State == tasks.Failed, end.Reason, end.Message); likely {
			if changes == nil {
				changes = &records.UsageChanges{}
			}
			changes.MemoryKills = append(changes.MemoryKills, records.MemoryKill{Job: job, TaskID: id, Time: c.wall, Mem: mem, Certain: certain})
		}
	}
	for _, e := range d.epilogues {
		judge(e.Job, e.TaskID, tasks.Step{State: tasks.State(e.State), Reason: e.Reason, Message: e.Message}, 0)
	}
	for _, t := range d.tasks {
		if t.removed && t.job != nil && !t.job.removed {
			judge(t.Job, t.ID, t.Last(), drawOf(t.size).mem)
		}
	}
	return changes
}

func (c *Core) loadSamples(stored *records.UsageChanges) {
	if stored == nil {
		return
	}
	c.usage.Restore(stored.Polls, func(seq uint64) (string, usage.Task, bool) {
		if t := c.tasks.get(seq); t != nil && t.job != nil {
			return t.ID, c.sampledTask(t), true
		}
		return "", usage.Task{}, false
	})
	for _, a := range c.agents.byNumber {
		c.readGauges(a)
	}
}

// SameWork gives the fingerprints of a job's kept versions that run what its newest does.
// What the tasks of others used says nothing of what it needs now.
func (c *Core) SameWork(name string) (fingerprints []uint64) {
	j := c.jobs[name]
	if j == nil {
		return nil
	}
	for _, v := range j.versions {
		a, b := &v.spec, &j.newest.spec
		if a.Command == b.Command && a.Image == b.Image && slices.Equal(a.Args, b.Args) && maps.Equal(a.Env, b.Env) &&
			slices.EqualFunc(a.Fetch, b.Fetch, func(x, y jobs.Fetch) bool { return x.URI == y.URI }) {
			fingerprints = append(fingerprints, v.fingerprint)
		}
	}
	return fingerprints
}

// TasksOn gives the tasks on an agent that have not ended, oldest first.
func (c *Core) TasksOn(agentID string) (found []tasks.Task) {
	if a := c.agents.byID[agentID]; a != nil {
		for t := range a.tasks.after(0) {
			found = append(found, t.Task)
		}
	}
	return found
}
