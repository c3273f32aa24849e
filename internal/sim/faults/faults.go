// Package faults is the fault simulation. From a seed it makes a small cluster,
// gives the real core commands while everything that can go wrong does, and
// checks after every turn that the invariants in docs/architecture.md hold.
package faults

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/sim/world"
)

// Options are those of one run.
type Options struct {
	Seed uint64
	// Focus, unless it is 0, takes the place of the seed's own.
	Focus Focus
	// Spared leaves out all that depends on befalls, such as unknown users, executors that die and new agent IDs.
	Spared bool
	// Trace, unless it is nil, gets a line for all that happens.
	Trace io.Writer
	// Sabotage breaks the scheduler on purpose, to show that the checks notice.
	Sabotage Sabotage
	// Seen, unless it is nil, gets the situations that have come up, which
	// tells whether the checks had anything to check.
	Seen map[string]bool
}

// Focus is what most of a seed's commands are about. Every seed has some services and batch jobs.
type Focus int

// The kinds of focus.
const (
	Services Focus = iota + 1
	Schedules
	Pipelines
	Gangs
	Usage
)

const (
	stormLength = 14 * time.Minute
	// calmLength covers the slowest way to recover: a launch timeout or replace_after,
	// two periodic reconciliations, and a rollout after those.
	calmLength = 40 * time.Minute
)

// run is one seed's simulation.
type run struct {
	Options
	// rare decides on all that Spared leaves out, and random on the rest.
	random, rare *rand.Rand
	world        *world.World
	agents       []agentfile.Agent
	roles        []string
	// shared is whether there are queues, and partitioned whether agents may be in otherPartition.
	shared, partitioned bool
	// lists is whether the master lets Tender list agents.
	lists       bool
	partitionOf map[string]string // by hostname
	disk        *disk
	backup      *records.Changes
	// storm is whether faults are being injected, and severity how often.
	storm    bool
	severity float64
	// movedAt is when a drain last began, stopped a task or ended, or a run or its task last changed.
	movedAt time.Duration
	// restored is whether the store has been replaced by its backup, which has lost charges and runs.
	restored bool
	// jumped is the sum of the clock's jumps ahead, and setBack whether it has made one back.
	jumped  time.Duration
	setBack bool

	user    user
	witness witness
	hearsay hearsay
	volumes volumes
	meter   meter
	gates   map[string]gate
	heat    heat
	// chronicles has the batch jobs, and launches their tasks by ID.
	chronicles map[string]*chronicle
	launches   map[string]*launch
	streaks    map[slot]streak
	// heldInPart has since when agents are held for only some of a gang.
	heldInPart map[string]time.Duration
	// These count.
	commits  int
	requests uint64
	errs     []error
}

// Run simulates one seed, and gives the invariants that it saw broken.
func Run(options Options) (err error) {
	r := &run{Options: options, disk: newDisk(), user: newUser(), witness: newWitness(), storm: true}
	r.hearsay, r.gates, r.volumes, r.streaks = newHearsay(), map[string]gate{}, newVolumes(), map[slot]streak{}
	r.partitionOf, r.meter = map[string]string{}, meter{open: map[uint64]int{}, ended: map[string]int64{}}
	r.chronicles, r.launches, r.heldInPart = map[string]*chronicle{}, map[string]*launch{}, map[string]time.Duration{}
	r.heat = heat{trouble: map[int]string{}, polls: map[string]poll{}, launched: map[string]instant{}}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		if err != nil {
			err = fmt.Errorf("seed %d, at %s: %w", options.Seed, r.world.Now(), err)
		}
	}()
	r.chooseCharacter()
	if r.Focus == Usage || r.random.IntN(16) == 0 {
		r.heat.config = r.randomUsage()
	}
	r.makeCluster()
	if r.world, err = world.New(world.Config{
		Agents: r.agents, Roles: r.roles, Seed: options.Seed, Lifetime: r.lifetime, Started: r.started, OpenSecret: openSecret, Trouble: r,
		Usage: r.sabotageUsage(r.heat.config),
	}); err != nil {
		panic(err)
	}
	r.plan()
	for _, phase := range []func(){r.weatherStorm, r.calmDown, r.finish, r.restoreBackup, r.deleteEverything} {
		if phase(); r.err() != nil {
			break
		}
	}
	r.traceWaiting()
	return r.err()
}

// chooseCharacter makes the seed's first choices.
func (r *run) chooseCharacter() {
	r.random, r.rare = rand.New(rand.NewPCG(r.Seed, 0)), rand.New(rand.NewPCG(r.Seed, 1))
	r.severity = oneOf(r, 0.003, 0.02, 0.1)
	r.Focus = cmp.Or(r.Focus, oneOf(r, Services, Services, Services, Services, Schedules, Pipelines, Gangs, Usage))
}

// FocusOf gives a seed's own focus. Options that name it give the same run as those that name none.
func FocusOf(seed uint64) Focus {
	r := &run{Options: Options{Seed: seed}}
	r.chooseCharacter()
	return r.Focus
}

// traceWaiting ends the trace with what the scheduler believes.
func (r *run) traceWaiting() {
	core := r.world.Core()
	if r.Trace == nil || core == nil {
		return
	}
	for _, a := range core.Agents("", all) {
		r.trace("AGENT %s (%s) is %s, with %s, of which tasks have %v", a.ID, a.Hostname, a.State, a.Total, a.Allocated)
	}
	for _, job := range core.Jobs("", all) {
		why := must(core.Why(job.Name, r.world.Time()))
		r.trace("WHY %s: %v %v", job.Name, why.Reasons, why.Misses)
	}
}

func (r *run) err() error { return errors.Join(r.world.Err(), errors.Join(r.errs...)) }

func (r *run) violated(invariant int, format string, args ...any) {
	r.failed(fmt.Sprint("invariant ", invariant), format, args...)
}

func (r *run) failed(promise, format string, args ...any) {
	r.errs = append(r.errs, fmt.Errorf("%s: %w", promise, fmt.Errorf(format, args...)))
}

func (r *run) saw(situation string) {
	if r.Seen != nil {
		r.Seen[situation] = true
	}
}

func (r *run) trace(format string, args ...any) {
	if r.Trace != nil {
		fmt.Fprintf(r.Trace, "%12s  %s\n", r.world.Now().Round(time.Millisecond), fmt.Sprintf(format, args...))
	}
}

func (r *run) runFor(d time.Duration) {
	until := r.world.Now() + d
	r.world.At(until, func() {})
	for len(r.errs) == 0 && r.world.Err() == nil && r.world.Step(until) {
		continue
	}
}

func (r *run) weatherStorm() { r.runFor(stormLength) }

func (r *run) calmDown() {
	r.storm = false
	r.trace("the storm is over")
	for agent := range r.agents {
		r.world.Heal(agent)
	}
	r.settleAndCheck()
}

// finish checks, for some seeds, that all that the user held up goes on when it is let go.
func (r *run) finish() {
	if r.random.IntN(3) == 0 {
		if r.letGo(); r.Focus == Pipelines {
			r.startRun(batchJobs[0])
		}
		r.settleAndCheck()
	}
}

func (r *run) settleAndCheck() {
	if r.settle(); r.err() == nil {
		r.checkAgreement()
		r.checkSettled()
		r.checkLedgers()
		r.checkMachinesSettled()
	}
}

// settle lets all be mended, and stops at a moment when no call is under way.
func (r *run) settle() {
	r.runFor(calmLength)
	// A deadline, a schedule or the end of a window that was set in the storm may fall late in the calm.
	for spare := 3; spare > 0 && r.err() == nil && r.world.Now()-r.movedAt < calmLength/4; {
		// A backlog of runs may take hours, and has them as long as it shrinks.
		backlog := r.openRuns()
		if r.runFor(calmLength); r.openRuns() >= backlog {
			spare--
		}
	}
	if r.err() == nil {
		r.checkPreemptionHasStopped()
	}
	for range 100 {
		if r.err() != nil || r.world.Outstanding() == r.offersOfHolds() && len(r.witness.unanswered) == 0 {
			return
		}
		r.runFor(100 * time.Millisecond)
	}
	r.violated(4, "%d offers are held, and %d calls unanswered", r.world.Outstanding(), len(r.witness.unanswered))
}

func (r *run) openRuns() (n int) {
	for _, job := range r.disk.jobs {
		for _, record := range runsOf(job) {
			if open(record) {
				n++
			}
		}
	}
	return n
}

func oneOf[T any](r *run, choices ...T) T { return choices[r.random.IntN(len(choices))] }

func (r *run) upTo(d time.Duration) time.Duration {
	return 1 + time.Duration(r.random.Int64N(int64(d)))
}

// strikes decides whether a fault of the given weight happens this time.
func (r *run) strikes(weight float64) bool { return r.storm && r.random.Float64() < weight*r.severity }
