package scheduler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tender/tender/tasks"
)

// gist gives the one reason that best explains a failure, or "".
func (w Why) gist() string {
	for _, code := range []string{"surge_blocked", "crash_loop", "unhealthy"} {
		if i := slices.IndexFunc(w.Reasons, func(r Reason) bool { return r.Code == code }); i >= 0 {
			return w.Reasons[i].Message
		}
	}
	if i := slices.IndexFunc(w.Reasons, func(r Reason) bool { return r.Code != "rolling_out" }); i >= 0 {
		return w.Reasons[i].Message
	}
	return ""
}

func (c *Core) whyRollout(j *job, why *Why) {
	if !j.service() || j.record.Deleting {
		return
	}
	if why.Nearest != nil {
		whySurgeBlocked(j, why)
	}
	v := j.active
	if v.rollout == rolloutFailed {
		why.add("rollout_failed", fmt.Sprintf("version %d has failed: %s", v.number, v.message))
	}
	switch {
	case j.awaitsPromotion():
		why.add("awaiting_promotion", fmt.Sprintf("the canaries of version %d are healthy; `tender promote %s` goes on, and `tender rollback %[2]s` goes back", v.number, j.name()))
	case j.outdated > 0 && !j.record.Paused && v.rollout != rolloutFailed:
		why.add("rolling_out", fmt.Sprintf("%d of %s healthy in version %d; %s", j.rollout.done, counted(int(j.size()), "instance"), v.number, j.budget()))
	}
}

// budget tells of the limits within which a service's tasks are replaced.
func (j *job) budget() string {
	surge, _ := j.limits()
	return fmt.Sprintf("%d healthy in all, %d must stay so (rollout.max_unavailable), and %d extra may run (rollout.max_surge)", j.rollout.available, max(0, j.floor()), surge)
}

// whyDraining explains the first task that is still to leave an agent.
func (c *Core) whyDraining(j *job, why *Why) {
	var first *task
	left := 0
	look := func(list *taskList) {
		for t := range list.after(0) {
			if t.job == j && t.agent.drain != nil && t.State().Live() && t.Stop == "" {
				if left++; first == nil || t.Seq < first.Seq {
					first = t
				}
			}
		}
	}
	switch {
	case c.agents.draining == 0:
	case j.tasks.len() < len(c.agents.byNumber):
		look(&j.tasks)
	default:
		for _, a := range c.agents.byNumber {
			if a != nil && a.drain != nil {
				look(&a.tasks)
			}
		}
	}
	if left > 0 {
		why.add("draining", fmt.Sprintf("%s to leave an agent that is being drained, such as %s on %s: %s", counted(left, "task"), first.ID, first.Hostname, c.drainWaits(first)))
	}
}

// whySurgeBlocked explains a replacement that fits nowhere while the old task runs.
func whySurgeBlocked(j *job, why *Why) {
	if j.states[tasks.Cleaning] == 0 {
		return
	}
	for t := range j.find(0, 0, phaseStopped) {
		if t.agent.drain == nil {
			return // room is about to be freed
		}
	}
	_, unavailable := j.limits()
	for t := range j.tasks.after(0) {
		if t.counted.state != tasks.Cleaning || t.Stop != "" || t.instance == nil || t.instance.lane == nil || t.shuffled() {
			continue
		}
		var help string
		switch {
		case t.mustMove() && unavailable == 0:
			help = "add room, or set rollout.max_unavailable to 1, so that the old task is stopped at the drain's deadline"
		case t.mustMove():
			help = "add room, or from the drain's deadline on the old task is stopped as rollout.max_unavailable allows"
		case len(t.instance.lane.obstacles(nil, t.agent, t)) > 0:
			help = "nor would it fit in the old task's place: add room, or change the job's resources, ports or constraints"
		case unavailable == 0:
			help = "it would fit in the old task's place: set rollout.max_unavailable to 1, so that the old task stops first"
		case j.mayDisrupt(t.instance):
			help = "it would fit in the old task's place, so that is about to be stopped"
		default:
			help = "it would fit in the old task's place, but stopping that would leave fewer healthy instances than rollout.max_unavailable allows"
		}
		why.add("surge_blocked", fmt.Sprintf("the replacement of task %s fits nowhere while that runs (%s: %s); %s",
			t.ID, why.Nearest.Hostname, strings.Join(why.Nearest.Lacks, ", "), help))
		return
	}
}

// whyPinned explains the first instance that waits for the agent of its volume.
func (c *Core) whyPinned(j *job, why *Why) {
	if j.pinned == 0 {
		return
	}
	instances := j.instances.sorted()
	in := instances[slices.IndexFunc(instances, func(in *instance) bool { return in.pinned })]
	vol := c.volumeOf(in)
	a, cause := vol.agent, "the master has not offered it"
	room := a.room(nil)
	reserved, disk := vol.find(room)
	v := j.laneFor(in.number).version
	limited := slices.ContainsFunc(j.stakes, func(s *stake) bool {
		return s.partition == v.partition && s.leaf != nil && whyLimited(s.leaf, v.request.Scalars, 1, s.posted.running > 0, false, why)
	})
	request, _ := rest(vol.needs(v, disk != nil), reserved)
	way := fmt.Sprintf("`tender volume destroy --forget %s %d` gives it up, and the instance starts elsewhere with an empty one", j.name(), in.number)
	heir := c.heirOf(vol)
	switch _, lacks := room.Match(request); {
	case vol.role == nil:
		cause = c.roleMissing(vol.record.Role)
	case a.state != agentActive && heir != nil:
		cause = fmt.Sprintf("that machine is back as agent %s. The volume follows with an offer, once the master has given up agent %s", heir.id, a.id)
	case a.state != agentActive:
		cause = fmt.Sprintf("that agent is %s. If it will not return, %s", a.state, way)
	case vol.record.State == volumeDestroying:
		cause = "it is being destroyed"
	case a.partition != v.partition:
		cause = fmt.Sprintf("that agent is not in the job's partition, %q. %s", v.spec.Partition, way)
	case a.drain != nil && a.drain.record.Maintenance:
		cause = "that agent is drained for maintenance"
	case a.drain != nil:
		cause = "that agent is drained until `tender undrain " + a.hostname + "`"
	case vol.user() != nil:
		cause = "task " + vol.user().ID + " still has it"
	case disk == nil && vol.record.State == volumeReady && c.agents.listed:
		cause = "the agent no longer shows it. " + way
	case len(lacks) > 0:
		cause = "the task does not fit there: " + describeLack(lacks[0])
	case limited:
		cause = "its queue allows no more"
	}
	why.add("awaiting_volume", fmt.Sprintf("%s waiting for a volume; that of instance %d is on %s, and %s", counted(j.pinned, "instance"), in.number, a.hostname, cause))
}
