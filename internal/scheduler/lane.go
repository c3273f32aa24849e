package scheduler

import "github.com/tender/tender/offers"

// lane is a job's instances that wait for a task of one version.
type lane struct {
	job     *job
	version *version
	// ready may start now, in this order, unless they have left the lane since.
	ready       []*instance
	readyCount  int
	whereabouts whereabouts
	// loosened is whether the constraints may now allow agents that they did not.
	loosened bool
	queued   queued
	// since is when it began to wait, or last was seen to wait only for those ahead of it.
	// It is never while it does not wait. passedAt is when one behind it last launched.
	since, passedAt moment
	// held counts the tasks that agents are held for, and secured those of them that preemption has made room for.
	held, secured               int
	holdAgainAt, preemptAgainAt moment
	// gathers is whether a gang's holds are only for offers to come together.
	gathers       bool
	gatherAgainAt moment
	// savesUntil is 0 unless room under a queue's maximum is being saved for it.
	savesUntil moment
	// letDown has the agents where preemption has brought it no task since its last launch.
	// Something that Tender cannot see is in the way there.
	letDown []*agent
	// leaves is the task that a job's mover replaces.
	leaves *task
}

// queued is what its role and shape have of a lane.
type queued struct {
	role    *role
	shape   *shape
	ticket  int64
	rank    rank
	waiting int
}

// lanes yields the job's lanes.
func (j *job) lanes(yield func(*lane) bool) {
	if yield(&j.main) && (j.fallback == nil || yield(j.fallback)) && j.mover != nil {
		yield(j.mover)
	}
}

func (j *job) laneFor(instance uint32) *lane {
	if j.fallback != nil && j.holdsBack(instance) {
		return j.fallback
	}
	return &j.main
}

// use has the lane launch a version from now on.
func (l *lane) use(v *version) {
	if l.version != v {
		l.letDown = nil
	}
	l.version, l.whereabouts = v, newWhereabouts(v)
	for t := range l.job.tasks.after(0) {
		if t.counted.present {
			l.whereabouts.add(t.agent, 1)
		}
	}
}

// locate notes that an agent has one task of the job more (1) or fewer (-1).
func (j *job) locate(a *agent, d int) {
	for l := range j.lanes {
		l.whereabouts.add(a, d)
		l.loosened = l.loosened || l.version.loosenedBy(d)
	}
}

// mayUse reports whether the lane's next task may go to an agent that has room.
func (l *lane) mayUse(a *agent, newGroups bool) bool {
	return (a.hold == nil || a.hold.lane == l) && l.suits(a, newGroups)
}

// suits is mayUse but for holds.
func (l *lane) suits(a *agent, newGroups bool) bool {
	return a.partition == l.version.partition && a.drain == nil && !l.job.blames.shuns(a) && l.allows(a, newGroups)
}

// rank places the lane among those of its queue.
func (l *lane) rank() rank {
	own := offers.Quantities(l.job.stakeIn(l.version.partition).posted.allocated)
	share := l.leaf().queue.Policy.Share(own, offers.Quantities(l.version.partition.capacity))
	return rank{int32(-l.job.active.spec.Priority), float32(share), l.job.age()}
}

// enter and leave do nothing for no lane.
func (l *lane) enter(in *instance) {
	if l != nil {
		l.ready = append(l.ready, in)
		l.readyCount++
	}
}

func (l *lane) leave() {
	if l == nil {
		return
	}
	if l.readyCount--; l.readyCount == 0 {
		l.ready = nil
	}
}

// waiting counts the instances that could start now.
func (l *lane) waiting() int {
	j := l.job
	switch {
	case j.record.Paused && !j.service():
		return 0
	case l.gang() && j.readyGang() != nil:
		return l.unit()
	case l.gang():
		return 0
	case l != j.mover && (l == j.fallback || j.fallback == nil):
		return min(l.readyCount+j.fresh(), j.room())
	}
	return l.readyCount
}
