package faults

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/offers"
)

// account is who pays for resources.
type account struct{ job, queue, owner string }

// seconds has those of cpus, memory and GPUs.
type seconds [3]float64

func (s seconds) plus(cpus, mem, gpus int64, span int64) seconds {
	for i, amount := range [...]int64{cpus, mem, gpus} {
		s[i] += offers.Amount(amount).Float() * time.Duration(span).Seconds()
	}
	return s
}

func addCharges(bills map[account]seconds, charges []records.Charge) {
	for _, c := range charges {
		a := account{c.Job, c.Queue, c.Owner}
		bills[a] = bills[a].plus(c.CPUs, c.Mem, c.GPUs, c.To-c.From)
	}
}

// lateNews is the age up to which the scheduler charges for a task until it hears of its end.
const lateNews = 2 * time.Second

// meter integrates what each stored task has, task by task, where the scheduler does it by job.
type meter struct {
	spans []span
	// open has the index of the span of each task that is present.
	open map[uint64]int
	// ended has the time that agents gave for the ends heard of in this turn.
	ended map[string]int64
}

// span is a time for which one account had one task. It must be charged up to
// ended, when the task did, and may be up to heard.
type span struct {
	account
	task               string
	seq                uint64
	size               offers.Quantities
	from, ended, heard int64
}

// runMeter follows a commit.
func (r *run) runMeter(changes *records.Changes) {
	m, d, now := &r.meter, r.disk, r.world.Time().UnixNano()
	if len(changes.Jobs)+len(changes.Tasks)+len(changes.RemovedTasks) == 0 {
		return
	}
	defer clear(m.ended)
	payer := func(t *records.Task) account {
		if t == nil || !d.owns(t) || !present(t) {
			return account{}
		}
		spec := d.active(t.Job)
		return account{t.Job, spec.Queue, spec.Owner}
	}
	for seq, i := range m.open {
		if s, next := &m.spans[i], payer(d.tasks[seq]); s.account != next {
			if s.ended, s.heard = now, now; next.job != "" {
				r.saw("a task moves to another queue or owner")
			}
			delete(m.open, seq)
		}
	}
	for seq, t := range d.tasks {
		if _, found := m.open[seq]; !found && payer(t).job != "" {
			m.open[seq], m.spans = len(m.spans), append(m.spans, span{payer(t), t.ID, seq, d.sizes[seq], now, math.MaxInt64, math.MaxInt64})
		}
	}
	// The last task of a deleted job has no record of its end.
	for _, t := range changes.EndedTasks {
		m.ended[t.ID] = t.History[len(t.History)-1].Time
	}
	for i := range m.spans {
		s := &m.spans[i]
		if end, found := m.ended[s.task]; found && slices.Contains(changes.RemovedTasks, s.seq) {
			// What was charged before the job moved need not be given back.
			if s.ended = max(s.from, min(s.ended, end)); s.heard == now && now-end > int64(lateNews) && !d.hasMoved(s.job) {
				r.saw("a charge is corrected for late news")
				s.heard = s.ended
			}
		}
	}
}

// checkCharges compares the stored and the open charges with the meter.
func (r *run) checkCharges() {
	if r.restored {
		return
	}
	now := r.world.Time()
	charged, least, most := maps.Clone(r.disk.bills), map[account]seconds{}, map[account]seconds{}
	addCharges(charged, r.world.Core().OpenCharges(now))
	for _, s := range r.meter.spans {
		cpus, mem, gpus := int64(s.size.Get("cpus")), int64(s.size.Get("mem")), int64(s.size.Get("gpus"))
		least[s.account] = least[s.account].plus(cpus, mem, gpus, min(s.ended, now.UnixNano())-s.from)
		most[s.account] = most[s.account].plus(cpus, mem, gpus, min(s.heard, now.UnixNano())-s.from)
	}
	for _, a := range slices.AppendSeq(slices.Collect(maps.Keys(charged)), maps.Keys(least)) {
		for i, got := range charged[a] {
			// A clock that is set back makes spans overlap, so that only the sign is certain.
			const rounding = 1e-3
			if got < -rounding || !r.setBack && (got < least[a][i]-rounding || got > most[a][i]+rounding) {
				r.violated(12, "%+v is charged %v resource-seconds, and its tasks had from %v to %v", a, charged[a], least[a], most[a])
				return
			}
		}
	}
}
