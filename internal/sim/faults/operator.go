package faults

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
)

// This file has the commands that steer rollouts, agents, volumes and secrets.

func (r *run) restartJob(name string) {
	r.do("restart "+name, func(core *scheduler.Core, now time.Time) (func(), error) {
		applied, err := core.Restart(name, "ana", now)
		return func() { r.user.versions[name] = applied.Version }, err
	})
}

func (r *run) rollback(name string) {
	number := oneOf[uint64](r, 0, 0, 1, 2)
	r.do(fmt.Sprint("rollback ", name, " ", number), func(core *scheduler.Core, now time.Time) (func(), error) {
		target, err := core.RollbackTarget(name, number)
		if err != nil {
			return nil, err
		}
		applied, err := core.Rollback(name, number, "ana", now)
		return func() { r.user.specs[name], r.user.versions[name] = target.Spec, applied.Version }, r.checkTriggers(core, target.Spec, r.checkAdmission(core, target.Spec, err))
	})
}

func (r *run) promote(name string) {
	r.do("promote "+name, func(core *scheduler.Core, now time.Time) (func(), error) {
		job, _ := core.Job(name)
		return func() {
			r.user.promoted[name] = job.Version
			delete(r.gates, name)
		}, core.Promote(name, "ana", now)
	})
}

func (r *run) pause(name string, paused bool) {
	r.do(fmt.Sprint("pause ", name, " ", paused), func(core *scheduler.Core, now time.Time) (func(), error) {
		return func() { r.user.paused[name] = paused }, core.Pause(name, paused, "ana", now)
	})
}

// pauseAWhile most often resumes the job before the storm is over.
func (r *run) pauseAWhile(name string) {
	r.pause(name, true)
	r.laterInStorm(8*time.Minute, func() { r.pause(name, false) })
}

func (r *run) laterInStorm(within time.Duration, do func()) {
	if at := r.world.Now() + r.upTo(within); at < stormLength {
		r.world.At(at, do)
	}
}

// drain drains one agent or two.
func (r *run) drain() {
	for range oneOf(r, 1, 1, 2) {
		agent := r.random.IntN(len(r.agents))
		id, deadline := r.world.AgentID(agent), oneOf(r, 0, time.Minute, 10*time.Minute, 200*time.Hour)
		r.do(fmt.Sprint("drain ", id, " ", deadline), func(core *scheduler.Core, now time.Time) (func(), error) {
			name := r.nameOf(core, agent)
			got, err := core.Drain(name, deadline, "ana", now)
			r.checkNamed(name, id, got, err)
			return func() { r.user.drained[id] = true }, err
		})
		r.laterInStorm(8*time.Minute, func() { r.undrain(id) })
	}
}

func (r *run) undrain(id string) {
	r.do("undrain "+id, func(core *scheduler.Core, now time.Time) (func(), error) {
		_, err := core.Undrain(id, "ana", now)
		return func() {
			r.user.drained[id] = false
			r.witness.undrained[id] = true
		}, err
	})
}

// destroySomeVolume may kill its task first, as a volume that is in use is refused.
func (r *run) destroySomeVolume() {
	stored := r.disk.load()
	if len(stored.Volumes) == 0 {
		return
	}
	v, first := oneOf(r, stored.Volumes...), r.random.IntN(2) == 0
	for _, t := range stored.Tasks {
		if first && t.Job == v.Job && t.Instance == v.Instance {
			r.killTask(t.ID)
		}
	}
	r.destroyVolume(v, r.random.IntN(4) == 0)
}

func (r *run) destroyVolume(v records.Volume, forget bool) {
	r.do(fmt.Sprint("destroy ", v.ID, " forget=", forget), func(core *scheduler.Core, now time.Time) (func(), error) {
		return func() {
			r.volumes.condemned[v.ID], r.volumes.forgotten[v.ID], r.user.destroyed[v.ID] = true, forget, true
		}, core.DestroyVolume(v.Job, v.Instance, forget, "ana", now)
	})
}

var secretKey = records.SecretKey{Name: "key"}

// inClear begins the value of every secret. Sealing one writes it backwards.
const inClear = "in the clear "

func reversed(value []byte) []byte {
	value = bytes.Clone(value)
	slices.Reverse(value)
	return value
}

func openSecret(secret *records.Secret) ([]byte, error) { return reversed(secret.Sealed), nil }

func (r *run) setSecret() {
	value := fmt.Append(nil, inClear, r.random.Uint32())
	r.do("set secret", func(core *scheduler.Core, now time.Time) (func(), error) {
		core.SetSecret(secretKey, reversed(value), "ana", now)
		return func() { r.user.secret = value }, nil
	})
}

func (r *run) deleteSecret() {
	r.do("delete secret", func(core *scheduler.Core, now time.Time) (func(), error) {
		return func() { r.user.secret = nil }, core.DeleteSecret(secretKey, "ana", now)
	})
}

// letGo takes back all that the user holds up.
func (r *run) letGo() {
	core := r.world.Core()
	for _, job := range core.Jobs("", all) {
		r.pause(job.Name, false)
		r.promote(job.Name)
	}
	for _, a := range core.Agents("", all) {
		r.undrain(a.ID)
	}
	for agent := range r.agents {
		r.world.Maintain(agent, nil)
	}
}

// checkSteering is checkConfirmed for this file's commands.
func (r *run) checkSteering() {
	core, u := r.world.Core(), &r.user
	for name := range u.specs {
		job, _ := core.Job(name)
		if job.Version < u.versions[name] || job.Paused != u.paused[name] {
			r.violated(1, "job %s has version %d and paused=%t, not %d and %t", name, job.Version, job.Paused, u.versions[name], u.paused[name])
		}
		if job.Rollout != nil && job.Version == u.promoted[name] && job.Rollout.Canaries > 0 {
			r.violated(1, "the promote of job %s is lost", name)
		}
	}
	for id, drained := range u.drained {
		if a, _ := core.Agent(id); drained != (a.Drain != nil && !a.Drain.Maintenance) {
			r.violated(1, "agent %s is not as it was left, with drained=%t", id, drained)
		}
	}
	for _, v := range core.Volumes("") {
		if u.destroyed[v.ID] && v.State != "destroying" {
			r.violated(1, "the destroy of volume %s is lost", v.ID)
		}
	}
	var value []byte
	for _, secret := range core.Secrets() {
		value = reversed(secret.Sealed)
	}
	if !bytes.Equal(value, u.secret) {
		r.violated(1, "the secret is %q, not %q", value, u.secret)
	}
}
