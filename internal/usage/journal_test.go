package usage

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/tender/tender/internal/records"
)

// keeper polls a tracker as the core does, and keeps its changes as the store does. A task's ID is its number.
type keeper struct {
	*Tracker
	stored records.UsageChanges
}

func numbered(seq uint64) (string, Task, bool) {
	return fmt.Sprint(seq), Task{Seq: seq, Job: fmt.Sprint("job", seq%2), Started: epoch, Reserved: oneCPU}, true
}

func (k *keeper) poll(r Report) {
	if k.EndsRound(r.AgentID) {
		k.EndRound(oneCPU, oneCPU, func(id string) bool { return id != "gone" })
	}
	k.Record(r, func(id string) (Task, bool) {
		seq, _ := strconv.ParseUint(id, 10, 64)
		_, task, ok := numbered(seq)
		return task, ok
	})
	c, s := k.Changes(), &k.stored
	s.Polls = slices.DeleteFunc(append(s.Polls, c.Polls...), func(p records.Poll) bool { return p.Round < c.FirstRound })
	s.Hours, s.Cluster = append(s.Hours, c.Hours...), append(s.Cluster, c.Cluster...)
}

func (k *keeper) restart() {
	k.Tracker = NewTracker()
	k.Restore(k.stored.Polls, numbered)
}

func TestRestartsChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steady, restarted := &keeper{Tracker: NewTracker()}, &keeper{Tracker: NewTracker()}
		var cpu float64
		for round := range rapid.IntRange(1, 40).Draw(t, "rounds") {
			for _, agent := range rapid.Permutation([]int{1, 2, 3}).Draw(t, "order") {
				cpu += rapid.Float64Range(0, 100).Draw(t, "cpu")
				now := 100*round + agent
				r := Report{
					AgentID: fmt.Sprint(agent), Time: at(now), Tasks: []TaskSample{sample(fmt.Sprint(agent), now, cpu, 2*cpu)},
					Total: Amounts{Of(1), Of(2), Of(3)}, System: System{Of(4), Of(5), Of(6), Of(7), Of(8), Of(9), Of(10), Of(11)}, OthersMemBytes: Of(12),
				}
				steady.poll(r)
				restarted.poll(r)
				if rapid.IntRange(0, 9).Draw(t, "restart") == 0 {
					restarted.restart()
				}
			}
		}
		view := func(k *keeper) (all []any) {
			for _, id := range []string{"1", "2", "3"} {
				task, _ := k.Task(id)
				all = append(all, task, k.Agent(id))
			}
			return append(all, k.stored)
		}
		if got, want := view(restarted), view(steady); !reflect.DeepEqual(got, want) {
			t.Fatalf("got  %+v\nwant %+v", got, want)
		}
		if n := len(steady.stored.Polls); n > 3*(storedRounds+1) {
			t.Fatalf("%d polls are stored", n)
		}
	})
}

func TestRoundsAreSummedUp(t *testing.T) {
	k := &keeper{Tracker: NewTracker()}
	k.poll(Report{AgentID: "gone", Time: at(3600), Tasks: []TaskSample{sample("2", 3600, 0, 1000)}})
	k.poll(Report{AgentID: "b", Time: at(3600), Tasks: []TaskSample{sample("3", 3600, 3600, 30)}})
	k.ForgetJob("job0")
	for i := range 4 {
		k.poll(Report{AgentID: "a", Time: at(3610 + i), Tasks: []TaskSample{sample("1", 3610+i, 0, 10)}})
	}
	equal(t, "changes without a poll", k.Changes(), nil)
	equal(t, "polls of an agent that is gone", len(k.Agent("gone")), 0)
	var used []float64
	for _, c := range k.stored.Cluster {
		used = append(used, c.Mem.Used)
	}
	equal(t, "the cluster's memory, as b misses polls", fmt.Sprint(used), "[40 40 10]")
	equal(t, "summaries", len(k.stored.Hours), 3)
	first := k.stored.Hours[0]
	equal(t, "job and hour", fmt.Sprint(first.Job, " ", first.Start), fmt.Sprint("job1 ", at(3600).UnixNano()))
	equal(t, "evidence", EvidenceOf(first.Parts), Evidence{
		Samples: 2, First: at(3600).UnixNano(), Last: at(3610).UnixNano(),
		CPUs: Stats{2, 0.5, 1, 1, 1, 1}, MemBytes: Stats{2, 20, 30, 30, 30, 128 * MiB},
	})
}

func TestPercentilesAreNearTheSortedValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Float64Range(0.001, 1e12), 1, 500).Draw(t, "values")
		parts := make([]records.Hour_Part, 3)
		for i, v := range values {
			observe(&parts[i%3].CPUs, Of(v), Of(1))
		}
		slices.Sort(values)
		s := EvidenceOf(parts).CPUs
		for percent, got := range map[int]float64{95: s.P95, 99: s.P99, 100: s.Max} {
			if want := values[int(math.Ceil(float64(percent*len(values))/100))-1]; got < want*0.999999 || got > want*1.045 {
				t.Fatalf("percentile %d is %v, want %v", percent, got, want)
			}
		}
	})
}

func TestAShortFirstIntervalIsNoEvidence(t *testing.T) {
	k := &keeper{Tracker: NewTracker()}
	for now := 1; now <= 3; now++ {
		k.poll(Report{AgentID: "a", Time: at(now), Tasks: []TaskSample{sample("1", now, 9+float64(now), 1)}})
	}
	equal(t, "peak", EvidenceOf(slices.Concat(k.stored.Hours[0].Parts, k.stored.Hours[1].Parts)).CPUs.Max, 1)
}
