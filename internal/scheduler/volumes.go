package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// The states of a volume. These are stored and shown.
const (
	// volumeCreating lasts until a task has started on it, as Mesos does not answer a CREATE.
	volumeCreating   = "creating"
	volumeReady      = "ready"
	volumeDestroying = "destroying"
)

// volume ties an instance to one agent. It outlives the instance and its job.
type volume struct {
	record records.Volume
	agent  *agent
	role   *role // nil if the server no longer has it
	// waits is whether its role counts it as work that waits for an offer.
	waits bool
	// seen is when it was last acted on or used. What lacks it soon after may be older news.
	seen moment
	// usedIn is the last offers that it was taken from, which still list it.
	usedIn *offers.Merged
	// offers counts those that have some of it. While one is out, others lack it.
	offers int
	// missed is whether offers have lacked it, too soon after its destruction to tell, and none has had it since.
	missed bool
	dirty  bool
}

type volumeKey struct {
	job      string
	instance uint32
}

func (vol *volume) key() volumeKey { return volumeKey{vol.record.Job, vol.record.Instance} }

// persistent reports whether the next task of an instance has a volume. While a
// rollout is held back, that is not the same for all.
func (j *job) persistent(instance uint32) bool {
	return j.laneFor(instance).version.spec.Persistent != nil
}

// anyPersistent reports whether the next task of some instance has a volume.
func (j *job) anyPersistent() bool {
	return j.active.spec.Persistent != nil || j.fallback != nil && j.fallback.version.spec.Persistent != nil
}

func (c *Core) volumeOf(in *instance) *volume {
	if !in.job.persistent(in.number) {
		return nil
	}
	return c.volumes[volumeKey{in.job.name(), in.number}]
}

func (c *Core) instanceOf(vol *volume) *instance {
	if j := c.jobs[vol.record.Job]; j != nil && j.persistent(vol.record.Instance) {
		return j.instances.get(uint64(vol.record.Instance))
	}
	return nil
}

// idleVolumes gives the agent of each instance that is between two tasks on its
// volume. It will be back, so constraints and spreading must count it.
func (c *Core) idleVolumes(l *lane) (agents []*agent) {
	if j := l.job; l.version.spec.Persistent != nil && j.pinned+j.delayed > 0 {
		for _, in := range j.instances.sorted() {
			if vol := c.volumeOf(in); vol != nil && (in.pinned || in.delayed) && vol.user() == nil {
				agents = append(agents, vol.agent)
			}
		}
	}
	return agents
}

// countIdleVolumes has a lane's constraints count its idle volumes, until undo is called.
func (c *Core) countIdleVolumes(l *lane) (undo func()) {
	idle := c.idleVolumes(l)
	l.countIn(idle, 1)
	return func() { l.countIn(idle, -1) }
}

func (l *lane) countIn(agents []*agent, d int) {
	for _, a := range agents {
		l.whereabouts.add(a, d)
	}
}

func (c *Core) admitVolume(record records.Volume) *volume {
	vol := &volume{record: record, agent: c.agentWithID(record.AgentID), role: c.roleNamed(record.Role), seen: c.now}
	c.volumes[vol.key()], vol.agent.volumes = vol, append(vol.agent.volumes, vol)
	c.awaitOffer(vol)
	return vol
}

func (c *Core) addVolume(in *instance, v *version, m *offers.Merged) *volume {
	a := c.agents.byNumber[m.Agent.Number]
	vol := c.admitVolume(records.Volume{
		ID:  tasks.ID{Job: in.job.name(), Instance: in.number, Epoch: c.config.Epoch, Seq: c.nextSeq()}.String(),
		Job: in.job.name(), Instance: in.number, Owner: v.spec.Owner, AgentID: a.id, Hostname: a.hostname,
		Role: m.Role, Amount: int64(offers.AmountOf(v.spec.Persistent.Size)), State: volumeCreating, Created: c.wall,
	})
	c.volumeChanged(vol)
	return vol
}

// awaitOffer keeps offers coming while something is to be done with a volume.
func (c *Core) awaitOffer(vol *volume) {
	in := c.instanceOf(vol)
	waits := c.volumes[vol.key()] == vol && (vol.record.State == volumeDestroying || in != nil && in.pinned)
	if vol.role != nil {
		vol.role.waiting += difference(vol.waits, waits)
		vol.role.fresh = vol.role.fresh || waits && !vol.waits
	}
	vol.waits = waits
}

func (c *Core) setVolume(vol *volume, state, by string) {
	vol.record.State, vol.seen = state, c.now
	c.volumeChanged(vol)
	c.volumeEvent("volume."+state, vol, by)
	c.awaitOffer(vol)
}

func (c *Core) volumeEvent(kind string, vol *volume, by string) {
	c.emit(records.Event{Type: kind, Job: vol.record.Job, AgentID: vol.record.AgentID, By: by, Message: vol.record.ID})
}

func (c *Core) forgetVolume(vol *volume) {
	delete(c.volumes, vol.key())
	c.leaveAgent(vol)
	c.volumeChanged(vol)
	c.awaitOffer(vol)
	if in := c.instanceOf(vol); in != nil {
		c.settle(in)
	}
}

func (c *Core) leaveAgent(vol *volume) {
	vol.agent.volumes = slices.DeleteFunc(slices.Clone(vol.agent.volumes), func(other *volume) bool { return other == vol })
	c.agents.mayLeave(vol.agent)
}

// confirmVolume learns from a task's new state whether its volume was made.
func (c *Core) confirmVolume(t *task, was tasks.State) {
	vol := c.volumes[volumeKey{t.Job, t.Instance}]
	if vol == nil || !vol.takenBy(t) {
		return
	}
	vol.seen = c.now
	made, _ := tasks.ParseID(vol.record.ID)
	switch state := t.State(); {
	case vol.record.State != volumeCreating:
	case state == tasks.Starting || state == tasks.Running || state == tasks.Killing || state == tasks.Failed || state == tasks.Finished:
		// Only an agent says these, and the master sends it no task without its volume.
		c.setVolume(vol, volumeReady, "")
	case t.Seq == made.Seq+1 && was == tasks.Launched && t.Last().Reason == protos.REASON_INVALID_OFFERS.String():
		c.forgetAbsent(vol) // nothing of that ACCEPT was done, so any agent will do
	}
}

// awaitsNewVolume reports whether a task was launched on a volume that is not yet known to exist.
func (c *Core) awaitsNewVolume(t *task) bool {
	vol := c.volumes[volumeKey{t.Job, t.Instance}]
	return vol != nil && vol.record.State == volumeCreating && vol.takenBy(t)
}

// checkVolumes refuses a spec that the job's volumes could not serve.
func (c *Core) checkVolumes(spec *jobs.Spec) error {
	if spec.Persistent == nil {
		return nil
	}
	// A version that is held back may have made a volume since. That must not lock the job.
	if j := c.jobs[spec.Name]; j != nil {
		if was := &j.newest.spec; was.Persistent != nil && was.Persistent.Size == spec.Persistent.Size && was.Owner == spec.Owner && was.Role == spec.Role {
			return nil
		}
	}
	for _, vol := range c.Volumes(spec.Name) {
		size := offers.Amount(vol.Amount)
		switch {
		case vol.State == volumeDestroying:
		case vol.Owner != spec.Owner:
			return fmt.Errorf("persistent: the volumes of this job's name belong to %q; keep that owner, destroy them, or choose another name", vol.Owner)
		case vol.Role != spec.Role || size != offers.AmountOf(spec.Persistent.Size):
			return fmt.Errorf("persistent: instance %d has a volume of %s MiB for role %s, and neither can change; keep them, or destroy the volumes first", vol.Instance, size, vol.Role)
		}
	}
	return nil
}

// Volumes gives the volumes of one job, or with "" all, by job and instance.
func (c *Core) Volumes(job string) []records.Volume {
	var list []records.Volume
	for _, vol := range c.volumes {
		if job == "" || vol.record.Job == job {
			list = append(list, vol.record)
		}
	}
	slices.SortFunc(list, func(a, b records.Volume) int {
		return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Instance, b.Instance))
	})
	return list
}

// DestroyVolume destroys a volume with its data, and gives back its reservation.
// With forget it only drops the record, for an agent that will never return. If
// the instance is still wanted, it gets a new, empty volume.
func (c *Core) DestroyVolume(job string, instance uint32, forget bool, by string, now time.Time) error {
	c.advance(now)
	vol := c.volumes[volumeKey{job, instance}]
	if vol == nil {
		return refusal{ErrNotFound, fmt.Sprintf("instance %d of job %q has no volume", instance, job)}
	}
	if t := vol.user(); t != nil && (t.Stop == "" || c.instanceOf(vol) != nil) {
		return refusal{ErrConflict, fmt.Sprintf("task %s uses that volume; scale the job down or delete it first", t.ID)}
	}
	if vol.role == nil && !forget {
		return refusal{ErrConflict, "the volume cannot be destroyed: " + c.roleMissing(vol.record.Role)}
	}
	// A task in doubt may come back with the volume, whatever version the instance is to run next.
	if j := c.jobs[job]; j != nil {
		if in := j.instances.get(uint64(instance)); in != nil {
			for _, t := range slices.Clone(in.tasks) {
				if vol.takenBy(t) {
					c.retire(t, "its volume is destroyed")
				}
			}
			defer c.settle(in)
		}
	}
	if forget {
		c.volumeEvent("volume.forgotten", vol, by)
		c.forgetVolume(vol)
	} else {
		c.setVolume(vol, volumeDestroying, by)
	}
	return nil
}

func (vol *volume) takenBy(t *task) bool {
	if t.Job != vol.record.Job || t.Instance != vol.record.Instance {
		return false
	}
	_, disk := vol.find(t.Resources)
	return disk != nil
}

// user gives the live task that has the volume, or nil.
func (vol *volume) user() *task {
	for t := range vol.agent.tasks.after(0) {
		if t.State().Live() && vol.takenBy(t) {
			return t
		}
	}
	return nil
}

// shownAfter is how long after an operation a list or offer surely shows its effect.
const shownAfter = 3 * time.Second

// forgetIfAbsent drops a volume once its agent shows nothing of it, if it is being
// destroyed or was never made. One that has held data is never dropped unasked.
func (c *Core) forgetIfAbsent(vol *volume, shown offers.Resources) {
	if vol.record.State == volumeReady || vol.offers > 0 || vol.seen.after(shownAfter) > c.now || vol.user() != nil {
		return
	}
	if reserved, disk := vol.find(shown); reserved == nil && disk == nil {
		c.forgetAbsent(vol)
	}
}

// missedFor is how long a volume that offers have lacked gets to show up. It covers repeated REVIVEs.
const missedFor = 2 * lastReviveRepeat

// reviewMissed ends a destruction that no list can confirm, and no later offer,
// as other tasks have filled the agent. What is still reserved would have been offered.
func (c *Core) reviewMissed(a *agent) {
	for _, vol := range a.volumes {
		switch at := vol.seen.after(missedFor); {
		case !vol.missed || a.state != agentActive:
		case at <= c.now:
			c.forgetIfAbsent(vol, offers.Resources{})
		default:
			c.timers.set(&a.alarm, at, timer{agent: a})
		}
	}
}

// forgetAbsent drops a volume that does not exist, and counts its room as free.
func (c *Core) forgetAbsent(vol *volume) {
	a := vol.agent
	own, disk := vol.find(a.total)
	if disk != nil {
		own = append(own, *disk)
	}
	total := a.total.Sub(offers.FromProto(own))
	for i := range own {
		own[i].Reservations, own[i].Disk = nil, nil
	}
	c.setAgent(a, a.state, total.Add(offers.FromProto(own)))
	if vol.record.State == volumeDestroying {
		c.volumeEvent("volume.destroyed", vol, "")
	}
	c.forgetVolume(vol)
}
