package faults

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/tasks"
)

// checkAgreement checks that Tender and the cluster agree on what runs.
func (r *run) checkAgreement() {
	core := r.world.Core()
	var believed, alive []string
	for _, t := range core.Tasks("", 0, all, true) {
		if believed = append(believed, t.ID); t.Stop != "" {
			r.violated(9, "task %s is still %s, though it was stopped: %s", t.ID, t.State(), t.Stop)
		}
	}
	for _, t := range core.Status().UnknownTasks {
		believed = append(believed, t.ID)
	}
	for _, t := range r.world.Alive() {
		alive = append(alive, t.ID)
	}
	slices.Sort(believed)
	if slices.Sort(alive); !slices.Equal(believed, alive) {
		r.violated(15, "Tender knows of %v, and the cluster runs %v", believed, alive)
	}
	if !core.Status().Reconciled {
		r.violated(15, "Tender is still not reconciled")
	}
}

// constraintsAllow is the plainest reading of the constraints, to check the core's against.
func (r *run) constraintsAllow(spec jobs.Spec, live []tasks.Task, agent int) bool {
	for _, c := range spec.Constraints {
		counts, value := map[string]int{}, ""
		for i, a := range r.agents {
			text, _ := offers.AttributeOf(a.Hostname, a.Attributes, c.Attribute)
			if i == agent {
				value = text
			}
			for _, t := range live {
				if t.Hostname == a.Hostname {
					counts[text]++
				}
			}
		}
		number, _ := strconv.Atoi(c.Value) // 0 if there is none
		var allowed bool
		switch c.Op {
		case jobs.Unique:
			allowed = counts[value] == 0
		case jobs.MaxPer:
			allowed = counts[value] < number
		case jobs.Cluster:
			allowed = len(counts) == 0 || counts[value] > 0
		case jobs.GroupBy:
			allowed = counts[value] == 0 || len(counts) >= number && counts[value] == slices.Min(slices.Collect(maps.Values(counts)))
		case jobs.Is:
			allowed = value == c.Value
		case jobs.Like, jobs.Unlike:
			allowed = regexp.MustCompile("^"+c.Value+"$").MatchString(value) == (c.Op == jobs.Like)
		}
		if !allowed {
			return false
		}
	}
	return true
}

// restoreBackup starts the scheduler, for some seeds, from a store of the past.
// Whatever runs by then, and that store never knew, must be left alone and reported.
func (r *run) restoreBackup() {
	if r.random.IntN(4) > 0 {
		return
	}
	r.trace("RESTORE")
	r.world.Crash()
	r.disk, r.user = newDisk(), newUser()
	r.disk.apply(r.backup)
	r.restored = true
	clear(r.chronicles)
	clear(r.launches)
	r.believe(r.backup)
	r.user.adopt(r.backup)
	clear(r.gates)
	clear(r.witness.leaving)
	clear(r.volumes.used)
	// What was known of runs and endings since the backup is lost with it.
	clear(r.witness.succeeded)
	r.witness.unsubscribed()
	known := cmp.Or(r.backup.Framework, &records.Framework{}).LastSeq
	alive := r.world.Alive()
	if err := r.world.Start(r.disk.load()); err != nil {
		r.violated(1, "the backup does not load: %w", err)
		return
	}
	r.settle()
	r.checkAgreement()
	for _, t := range alive {
		if id, _ := tasks.ParseID(t.ID); id.Seq > known && r.witness.killed[t.ID] {
			r.violated(8, "task %s is killed, though the restored store never knew it", t.ID)
		}
	}
}

// deleteEverything checks that nothing but tasks in doubt outlives its job.
func (r *run) deleteEverything() {
	core := r.world.Core()
	// A parent is refused until its children have gone.
	for range batchJobs {
		for _, job := range core.Jobs("", all) {
			if job.State != "deleting" {
				r.delete(job.Name)
			}
		}
	}
	for _, t := range core.Status().UnknownTasks {
		r.killTask(t.ID)
	}
	r.runFor(2 * time.Minute)
	if left := core.Jobs("", all); len(left) > 0 {
		r.violated(16, "the delete of job %s has not ended", left[0].Name)
	}
	r.checkAgreement()
	r.letGo()
	r.deleteSecret()
	for _, v := range core.Volumes("") {
		r.destroyVolume(v, r.homeOf(v) < 0)
	}
	r.runFor(5 * time.Minute)
	r.jump(15 * 24 * time.Hour)
	r.runFor(time.Minute)
	r.world.ListAgents()
	r.runFor(time.Second)
	d := r.disk
	if len(d.jobs)+len(d.versions)+len(d.instances)+len(d.tasks)+len(d.volumes)+len(d.secrets) > 0 || len(d.agents) > len(r.agents) {
		r.violated(13, "two weeks after all jobs were deleted, the store has %v", d.load())
	}
}
