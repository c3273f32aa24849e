package scheduler_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tender/tender/internal/records"
)

// lineage has, for a run's job and each job above that, the run that it comes from.
type lineage map[string]uint64

// flow plays a random pipeline. It traces each run from the runs that it
// names, and so shares nothing with the way in which the core matches rounds.
type flow struct {
	*stage
	names, roots []string
	lineages     map[string][]lineage // by run
	// triggered has that of the last run which a job's parents have started.
	triggered map[string]lineage
}

func newFlow(t *testing.T, r *rapid.T, mostRoots int, overlaps ...string) *flow {
	f := &flow{stage: bareStage(t), lineages: map[string][]lineage{}, triggered: map[string]lineage{}}
	f.start()
	f.play(cue{verb: "agents", text: "a1 cpus:1000;mem:1000000"})
	f.play(cue{verb: "subscribe"})
	roots, file := rapid.IntRange(1, mostRoots).Draw(r, "roots"), ""
	for i := range roots + rapid.IntRange(2, 6).Draw(r, "others") {
		name, trigger := fmt.Sprint("j", i), "on_demand: true, overlap: queue"
		if i < roots {
			f.roots = append(f.roots, name)
		} else {
			parents := rapid.SliceOfNDistinct(rapid.SampledFrom(f.names), 1, min(i, 3), rapid.ID).Draw(r, "parents")
			trigger = fmt.Sprintf("after: [%s], overlap: %s", strings.Join(parents, ", "), rapid.SampledFrom(overlaps).Draw(r, "overlap"))
		}
		f.names, file = append(f.names, name), file+fmt.Sprintf("- {name: %s, command: x, %s}\n", name, trigger)
	}
	f.play(cue{verb: "apply", text: file, flags: []string{"quietly"}})
	return f
}

// step plays a cue, traces the new runs and starts their tasks.
func (f *flow) step(r *rapid.T, verb string, words ...string) {
	f.play(cue{verb: verb, words: words})
	for _, j := range f.core.Jobs("", 100) {
		for _, run := range j.Runs {
			if int(run.Number) > len(f.lineages[j.Name]) {
				f.lineages[j.Name] = append(f.lineages[j.Name], f.trace(r, run))
			}
		}
	}
	f.play(cue{verb: "offer", words: []string{"a1"}})
}

func (f *flow) trace(r *rapid.T, run records.Run) lineage {
	traced := lineage{}
	for _, parent := range run.After {
		for job, number := range f.lineages[parent.Job][parent.Run-1] {
			if other, shared := traced[job]; shared && other != number {
				r.Fatalf("run %d of %s, %s, comes from runs %d and %d of %s", run.Number, run.Job, run.Message, other, number, job)
			}
			traced[job] = number
		}
		f.triggered[run.Job] = traced
	}
	maps.Copy(traced, f.triggered[run.Job])
	traced[run.Job] = run.Number
	return traced
}

// endAny ends a task, and gives its job, or "" if there is none.
func (f *flow) endAny(r *rapid.T, state string) string {
	live := f.core.Tasks("", 0, 1000, true)
	if len(live) == 0 {
		return ""
	}
	t := live[rapid.IntRange(0, len(live)-1).Draw(r, "task")]
	f.step(r, "update", state, t.ID)
	return t.Job
}

func TestAJoinHasParentsOfOneRound(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		f := newFlow(t, r, 2, "skip", "queue", "allow", "replace")
		for range 60 {
			switch rapid.IntRange(0, 9).Draw(r, "action") {
			case 0, 1:
				f.step(r, "run", rapid.SampledFrom(f.roots).Draw(r, "root"))
			case 2:
				if job := f.endAny(r, "FAILED"); job != "" && rapid.Bool().Draw(r, "mend") {
					f.step(r, "run", job)
				}
			default:
				f.endAny(r, "FINISHED")
			}
		}
	})
}

func TestWithoutFailuresRoundsReachEveryJob(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		// A queue passes on every round, and any policy the last.
		overlaps := rapid.SampledFrom([][]string{{"queue"}, {"allow"}, {"skip", "queue", "allow", "replace"}}).Draw(r, "policies")
		f, rounds := newFlow(t, r, 1, overlaps...), rapid.IntRange(1, 5).Draw(r, "rounds")
		if overlaps[0] != "queue" {
			// Only the rounds of a job with several children are told apart when they overtake each other.
			f.play(cue{verb: "apply", text: "{name: aside, command: x, after: [j0]}"})
		}
		for range rounds {
			f.step(r, "run", "j0")
			for range rapid.IntRange(0, 5).Draw(r, "ends") {
				f.endAny(r, "FINISHED")
			}
		}
		for more := true; more; {
			more = f.endAny(r, "FINISHED") != ""
		}
		for _, name := range f.names {
			var got []uint64
			for _, traced := range f.lineages[name] {
				got = append(got, traced["j0"])
			}
			if !slices.Contains(got, uint64(rounds)) || overlaps[0] == "queue" && !slices.Equal(got, []uint64{1, 2, 3, 4, 5}[:rounds]) {
				r.Fatalf("of %d rounds, %s has run for %v", rounds, name, got)
			}
		}
	})
}
