//go:build ci

package e2e

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

// giveUp is how long a caller of the load waits for an answer. A frozen replica still finds the request later.
const giveUp = 3 * time.Second

const clockJob = `{name: clock, %s, overlap: allow, command: 'echo $TENDER_SCHEDULED_FOR >> %s/due'}`

// load is the callers that keep a fleet busy, and what they have been told.
type load struct {
	*fleet
	registers []*register
	stop      func()
	services  int
	// linger is how much longer than it must a leader stays away.
	linger time.Duration

	mu      sync.Mutex
	created map[string]fate
	// launched is the lines that tasks must write, by file.
	launched map[string][]string
	// doubts counts the runs that were asked for again after a reply in doubt.
	doubts int
}

func startLoad(f *fleet) *load {
	l := &load{fleet: f, created: map[string]fate{}, launched: map[string][]string{}}
	l.apply(clockJob, `schedule: "@every 1s"`, f.dir)
	for i, b := range f.boxes {
		r := &register{name: fmt.Sprint("register-", i), began: time.Now(), newest: firstContent.version}
		l.registers = append(l.registers, r)
		l.apply(`{name: %s, command: %s, instances: 0}`, r.name, firstContent.value)
		l.apply(`{name: batch-%s, on_demand: true, overlap: allow, instances: 2, command: 'echo $KEY $TENDER_INSTANCE >> %s/batch'}`, b, f.dir)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var callers sync.WaitGroup
	l.stop = func() { cancel(); callers.Wait() }
	f.t.Cleanup(l.stop)
	var started uint64
	every := func(interval time.Duration, step func(id string, random *rand.Rand)) {
		started++
		caller, random := started, rand.New(rand.NewPCG(*seed, started))
		callers.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				step(fmt.Sprint(caller, "-", n), random)
				time.Sleep(interval)
			}
		})
	}
	for _, b := range f.boxes {
		for range 2 {
			every(50*time.Millisecond, func(id string, random *rand.Rand) { l.operate(b, id, random) })
		}
		every(500*time.Millisecond, func(id string, _ *rand.Rand) { l.createJob(b, "job-"+id) })
		every(time.Second, func(id string, _ *rand.Rand) { l.startRun(ctx, b, id) })
	}
	return l
}

// insist repeats a request at each replica in turn until it is confirmed.
func (l *load) insist(request func(context.Context, *client.Client) error) {
	l.t.Helper()
	turn := 0
	eventually(l.t, func() (err error) {
		turn++
		l.attempt(l.boxes[turn%len(l.boxes)], func(ctx context.Context, api *client.Client) error { err = request(ctx, api); return err })
		return err
	})
}

func (l *load) attempt(b *box, request func(context.Context, *client.Client) error) fate {
	ctx, cancel := context.WithTimeout(context.Background(), giveUp)
	defer cancel()
	return attempt(ctx, l.t, func(ctx context.Context) error { return request(ctx, b.api.Load()) })
}

func (l *load) apply(format string, args ...any) {
	l.t.Helper()
	specs, err := jobs.Read("", fmt.Appendf(nil, format, args...))
	check(l.t, err)
	l.insist(func(ctx context.Context, api *client.Client) error { _, err := api.Apply(ctx, specs); return err })
}

// addService does not wait for the launch, which the next fault may hit.
func (l *load) addService() {
	l.services++
	name := fmt.Sprint("service-", l.services)
	l.apply(`{name: %s, command: 'echo $TENDER_JOB >> %s/services; exec sleep 86400'}`, name, l.dir)
	l.expect("services", name)
}

func (l *load) expect(file string, lines ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.launched[file] = append(l.launched[file], lines...)
}

// lines returns what tasks have written to a file.
func (l *load) lines(file string) []string {
	text, _ := os.ReadFile(filepath.Join(l.dir, file)) // none has yet
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

func (l *load) operate(b *box, id string, random *rand.Rand) {
	r, op := l.registers[random.IntN(len(l.registers))], operation{}
	switch random.IntN(4) {
	case 0:
		op.write = id
	case 1:
		// Some name a version that is past, or one that a write under way is about to make.
		op.write, op.ifMatch = id, max(2, r.version()+[]uint64{0, 1, 1, 2}[random.IntN(4)])-1
	}
	ctx, cancel := context.WithTimeout(context.Background(), giveUp)
	defer cancel()
	r.do(ctx, b, op)
}

// createJob makes a write that no later one hides.
func (l *load) createJob(b *box, name string) {
	fate := l.attempt(b, func(ctx context.Context, api *client.Client) error {
		_, err := api.Apply(ctx, []jobs.Spec{holding(name, name)})
		return err
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.created[name] = fate
}

// startRun asks first at b, and then at the others until two replies have named the run. Then
// it waits for the tasks, so that a slow machine does not fall further and further behind.
func (l *load) startRun(ctx context.Context, b *box, key string) {
	var runs []uint64
	doubted, through := false, b
	// One reply is needed even if the load ends, or nobody would know whether the run has started.
	for turn := 0; len(runs) == 0 && !l.t.Failed() || len(runs) == 1 && ctx.Err() == nil; turn++ {
		fate := l.attempt(through, func(ctx context.Context, api *client.Client) error {
			run, err := api.StartRun(ctx, "batch-"+b.host, client.RunRequest{Env: map[string]string{"KEY": key}, IdempotencyKey: key})
			if err == nil {
				runs = append(runs, run.ID)
			}
			return err
		})
		doubted = doubted || fate == inDoubt && len(runs) == 0
		through = l.but(b)[turn%2]
		time.Sleep(50 * time.Millisecond)
	}
	if len(slices.Compact(runs)) > 1 {
		l.t.Errorf("the key %s has started the runs %d", key, runs)
	}
	l.expect("batch", key+" 0", key+" 1")
	if doubted {
		l.mu.Lock()
		l.doubts++
		l.mu.Unlock()
	}
	for ctx.Err() == nil && !slices.Contains(l.lines("batch"), key+" 0") {
		time.Sleep(100 * time.Millisecond)
	}
}

// awaitProgress waits until every register has been written and a task has been launched.
func (l *load) awaitProgress() {
	l.t.Helper()
	due, versions := len(l.lines("due")), map[*register]uint64{}
	for _, r := range l.registers {
		versions[r] = r.version()
	}
	eventually(l.t, func() error {
		for r, version := range versions {
			if r.version() <= version+1 {
				return fmt.Errorf("%s is not written", r.name)
			}
		}
		if len(l.lines("due")) == due {
			return fmt.Errorf("no task is launched after the first %d due times", due)
		}
		return nil
	})
}

// settle ends the load, waits until only the services run, and returns all jobs.
func (l *load) settle() (all []client.Job) {
	l.t.Helper()
	l.stop()
	l.apply(clockJob, "on_demand: true", l.dir)
	l.insist(func(ctx context.Context, api *client.Client) (err error) {
		all, err = api.Jobs(ctx)
		for _, job := range all {
			wanted := 0
			if strings.HasPrefix(job.Name, "service-") {
				wanted = 1
			}
			if job.Running != wanted || job.Pending+job.Starting > 0 {
				return fmt.Errorf("%s has %d pending, %d starting and %d running", job.Name, job.Pending, job.Starting, job.Running)
			}
		}
		return err
	})
	return all
}

func (l *load) expectWritesKept(all []client.Job) {
	stored, fates := map[string]bool{}, map[fate]int{}
	for _, job := range all {
		stored[job.Name] = true
	}
	for name, fate := range l.created {
		if fates[fate]++; fate != inDoubt && stored[name] != (fate == confirmed) {
			l.t.Errorf("the creation of %s was %s; stored: %t", name, fate, stored[name])
		}
	}
	l.t.Logf("jobs created: %v", fates)
	if fates[confirmed] == 0 {
		l.t.Error("no job was created")
	}
}

func (l *load) expectEachLaunchOnce() {
	l.launched["due"] = slices.Compact(slices.Sorted(slices.Values(l.lines("due"))))
	for _, file := range slices.Sorted(maps.Keys(l.launched)) {
		want := l.launched[file]
		if len(want) < len(faults) {
			l.t.Errorf("%s: %d tasks are too few to show anything", file, len(want))
		}
		eventually(l.t, func() error {
			times := map[string]int{}
			for _, line := range l.lines(file) {
				times[line]++
			}
			for _, line := range want {
				if times[line] > 1 {
					l.t.Fatalf("%s: %q has run %d times", file, line, times[line])
				} else if times[line] == 0 {
					return fmt.Errorf("%s: %q has not run", file, line)
				}
			}
			return nil
		})
		l.t.Logf("%s: %d tasks have run, each once", file, len(want))
	}
	if l.t.Logf("runs asked for again after a reply in doubt: %d", l.doubts); l.doubts == 0 {
		l.t.Error("no run was in doubt")
	}
}

func (l *load) expectLinearizable() {
	counts := map[string]int{}
	for _, r := range l.registers {
		for _, b := range l.boxes {
			eventually(l.t, func() error {
				if op := r.do(l.t.Context(), b, operation{}); op.fate != confirmed {
					return fmt.Errorf("the last read of %s through %s is %s", r.name, b, op.fate)
				}
				return nil
			})
		}
		r.expectLinearizable(l.t)
		for _, op := range r.history {
			kind := "read"
			if op.ifMatch != 0 {
				kind = "compare-and-set"
			} else if op.write != "" {
				kind = "write"
			}
			counts[kind+" "+string(op.fate)]++
			if op.fate == confirmed && op.write != "" {
				counts["changes through "+op.through]++
			}
		}
	}
	l.t.Logf("operations: %v", counts)
	for _, kind := range []string{
		"read confirmed", "write confirmed", "compare-and-set confirmed", "compare-and-set outdated",
		"changes through r1", "changes through r2", "changes through r3",
	} {
		if counts[kind] < 10 {
			l.t.Errorf("%s: %d are too few to show anything", kind, counts[kind])
		}
	}
}
