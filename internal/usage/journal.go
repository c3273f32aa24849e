package usage

import (
	"maps"
	"slices"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/offers"
)

const (
	// storedRounds is how many rounds stay in the store beside the open one. An
	// agent's oldest kept interval begins at the sample before it.
	storedRounds = Kept + 1
	// hoursPerChange spreads the summaries of a round over the commits of the next.
	hoursPerChange = 1000
	// A first interval also has the CPU time of the executor's start. If it is short, that makes a peak that never was.
	shortestStart = 5 * time.Second
)

// journal gathers what is to be stored. It counts in rounds: one ends when an agent
// reports for the second time, so it needs to know nothing of the poller.
//
// A poll is stored at once. The jobs' summaries are stored when their round has ended, by
// name, since that rewrites each page of the store once, and not once for each agent.
type journal struct {
	round        uint64
	newest       time.Time         // of the open round's polls
	lastRound    map[string]uint64 // by agent
	open, closed map[string]*records.Hour
	closedNames  []string // sorted
	changes      records.UsageChanges
}

func (j *journal) addPoll(agentID string, at time.Time) {
	j.lastRound[agentID], j.newest = j.round, at
}

func (j *journal) addSample(task Task, s *series, used Amounts) {
	at, reserved := s.polled, s.reserved
	if len(s.samples) == 1 && time.Duration(s.samples[0].Time-s.origin.time) < shortestStart {
		used.CPUs = Reading{}
	}
	hour := j.open[task.Job]
	if hour == nil {
		hour = &records.Hour{Job: task.Job, Start: at - at%int64(time.Hour), Rounds: 1}
		j.open[task.Job] = hour
	}
	i := slices.IndexFunc(hour.Parts, func(p records.Hour_Part) bool { return p.Fingerprint == task.Fingerprint })
	if i < 0 {
		i, hour.Parts = len(hour.Parts), append(hour.Parts, records.Hour_Part{Fingerprint: task.Fingerprint, First: at})
	}
	part := &hour.Parts[i]
	part.Last, part.Samples = at, part.Samples+1
	observe(&part.CPUs, used.CPUs, reserved.CPUs)
	observe(&part.Mem, used.MemBytes, reserved.MemBytes)
	observe(&part.Disk, used.DiskBytes, reserved.DiskBytes)
}

func (j *journal) releaseHours(most int) {
	n := min(most, len(j.closedNames))
	for _, name := range j.closedNames[:n] {
		if hour := j.closed[name]; hour != nil {
			j.changes.Hours = append(j.changes.Hours, *hour)
			delete(j.closed, name)
		}
	}
	j.closedNames = j.closedNames[n:]
}

// forgetJob keeps a deleted job's samples from a new job of its name.
func (j *journal) forgetJob(name string) {
	delete(j.open, name)
	delete(j.closed, name)
	j.changes.Hours = slices.DeleteFunc(j.changes.Hours, func(h records.Hour) bool { return h.Job == name })
}

// EndsRound reports whether EndRound must be called before a report of that agent is recorded.
func (t *Tracker) EndsRound(agentID string) bool {
	round, polled := t.journal.lastRound[agentID]
	return polled && round == t.journal.round
}

// EndRound sums the round up, with what the cluster has allocated and has in all. It forgets
// the agents that are not known, which Restore may have brought back.
func (t *Tracker) EndRound(allocated, total offers.Quantities, known func(agentID string) bool) {
	j := &t.journal
	var used Amounts
	for _, id := range slices.Sorted(maps.Keys(t.agents)) {
		if polls := t.agents[id]; !known(id) {
			t.ForgetAgent(id)
		} else if j.lastRound[id]+1 >= j.round { // one missed poll makes no dip
			used = used.plus(polls[len(polls)-1].Used)
		}
	}
	resource := func(used, allocated, total Reading) records.Cluster_Resource {
		r := records.Cluster_Resource{Allocated: allocated.OrZero(), Total: total.OrZero()}
		if v, ok := used.Get(); ok {
			r.Measured, r.Used, r.MaxUsed = 1, min(v, mostValue), min(v, mostValue)
		}
		return r
	}
	has, all := AmountsOf(allocated), AmountsOf(total)
	j.changes.Cluster = append(j.changes.Cluster, records.Cluster{
		Time: j.newest.UnixNano(), Rounds: 1, CPUs: resource(used.CPUs, has.CPUs, all.CPUs),
		Mem: resource(used.MemBytes, has.MemBytes, all.MemBytes), Disk: resource(used.DiskBytes, has.DiskBytes, all.DiskBytes),
	})
	j.releaseHours(len(j.closedNames))
	j.closed, j.closedNames, j.open = j.open, slices.Sorted(maps.Keys(j.open)), map[string]*records.Hour{}
	j.round++
}

// Changes hands over what is to be stored, which is nil unless a report has been recorded since the last call.
func (t *Tracker) Changes() *records.UsageChanges {
	j := &t.journal
	if len(j.changes.Polls) == 0 {
		return nil
	}
	most := hoursPerChange
	for _, poll := range j.changes.Polls {
		most += len(poll.Samples)
	}
	j.releaseHours(most)
	changes := j.changes
	changes.FirstRound, j.changes = j.round-min(j.round, storedRounds), records.UsageChanges{}
	return &changes
}

// readings lists the figures in the order in which they are stored.
func (f *AgentFigures) readings() []*Reading {
	s := &f.System
	return []*Reading{
		&f.Used.CPUs, &f.Used.MemBytes, &f.Used.DiskBytes, &f.LongRunning.CPUs, &f.LongRunning.MemBytes, &f.LongRunning.DiskBytes,
		&f.Reserved.CPUs, &f.Reserved.MemBytes, &f.Reserved.DiskBytes, &f.Total.CPUs, &f.Total.MemBytes, &f.Total.DiskBytes,
		&s.CPUs, &s.Load1, &s.Load5, &s.Load15, &s.MemTotalBytes, &s.MemFreeBytes, &s.DiskTotalBytes, &s.DiskUsedBytes, &f.OthersMemBytes,
	}
}

func (j *journal) storePoll(agentID string, f AgentFigures, samples []records.Poll_Sample) {
	j.addPoll(agentID, f.Time)
	readings := f.readings()
	bits := make([]uint64, len(readings))
	for i, r := range readings {
		bits[i] = r.bits
	}
	j.changes.Polls = append(j.changes.Polls, records.Poll{Round: j.round, AgentID: agentID, Time: f.Time.UnixNano(), Samples: samples, Figures: bits})
}

func (s Sample) record(seq uint64) records.Poll_Sample {
	return records.Poll_Sample{Task: seq, Time: s.Time, CPUSeconds: s.CPUSeconds.bits, Mem: s.MemBytes.bits, Disk: s.DiskBytes.bits}
}

// Restore fills a new tracker from stored polls, which come by round. It skips
// the samples of tasks that lookup does not know, as they have ended.
func (t *Tracker) Restore(polls []records.Poll, lookup func(seq uint64) (id string, task Task, ok bool)) {
	for _, poll := range polls {
		figures := AgentFigures{Time: time.Unix(0, poll.Time), Tasks: len(poll.Samples)}
		readings := figures.readings()
		for i, bits := range poll.Figures[:min(len(poll.Figures), len(readings))] {
			readings[i].bits = bits
		}
		t.agents[poll.AgentID] = appendNewest(t.agents[poll.AgentID], figures)
		t.journal.round = poll.Round
		t.journal.addPoll(poll.AgentID, figures.Time)
		for _, sample := range poll.Samples {
			id, task, ok := lookup(sample.Task)
			if !ok {
				continue
			}
			s := t.seriesOf(id, task)
			s.add(Sample{sample.Time, Reading{sample.CPUSeconds}, Reading{sample.Mem}, Reading{sample.Disk}}, poll.Time)
			if poll.Round == polls[len(polls)-1].Round { // the open one, which is in no summary yet
				t.journal.addSample(task, s, s.latest())
			}
		}
	}
}
