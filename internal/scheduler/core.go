// Package scheduler is Tender's core. It decides and does no I/O: it has no
// goroutine, lock, clock or randomness, and nothing that it decides depends on
// the order of a map. The server, the simulator and the tests all run it.
//
// Each input is a method that takes the time last. After any number of inputs
// the caller calls Flush, stores the changes, and only then sends the calls and
// answers its users. Methods that only read may run together.
package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/usage"
	"github.com/tender/tender/offers"
)

// Config is what a core is told at its start.
type Config struct {
	// Roles are those that the framework subscribes to. The first serves jobs without a role.
	Roles []string
	// Epoch is a random word of letters and digits, new at every start.
	Epoch string
	// LaunchTimeout is how long a task may stay in one state before it runs.
	LaunchTimeout time.Duration
	// ReconcileInterval is how often the master is asked about all tasks.
	ReconcileInterval time.Duration
	// Containerizer is the one of Mesos that runs images: "docker", the default, or "mesos".
	Containerizer string
	// Principal is the framework's, if it has one. Its reservations must name it.
	Principal string
	// OpenSecret decrypts a stored secret.
	OpenSecret func(*records.Secret) ([]byte, error)
	Usage      UsageConfig
}

// The defaults of Config.
const (
	DefaultLaunchTimeout     = 5 * time.Minute
	DefaultReconcileInterval = 10 * time.Minute
)

// The errors of commands wrap one of these.
var (
	ErrNotFound = errors.New("not found")
	ErrConflict = errors.New("conflict")
	ErrInvalid  = errors.New("invalid")
)

// Output is what the inputs since the last Flush have led to.
type Output struct {
	// Changes is nil if nothing is to be stored. The next Flush overwrites it.
	Changes *records.Changes
	// Calls may be sent all at once, as the core holds back any that has to wait
	// for another. Each is sent at most once, on the present subscription only.
	// The next Flush overwrites them, so they must be encoded before it.
	Calls []Call
	Notes []Note
	// Wake, unless it is zero, is when Flush has more to do even without an input.
	Wake time.Time
	// Fatal, unless it is nil, is why the scheduler must stop.
	Fatal error
}

// Note is a line for the log.
type Note struct {
	Warning bool
	Text    string
}

// Core is the state of the scheduler.
type Core struct {
	config    Config
	framework records.Framework

	// last is the time of the latest input, and wall the same in Unix nanoseconds.
	// Timers go by now, which never runs backwards.
	last time.Time
	wall int64
	now  moment

	jobs     map[string]*job
	jobNames []string // sorted
	// children has, for each job, those that run after it, sorted.
	children map[string][]string
	calendar calendar
	tasks    table[task]      // by sequence number
	strays   map[string]*task // whose IDs do not hold theirs
	taskList taskList
	unknown  map[string]unknownTask
	agents   agents
	usage    *usage.Tracker
	shuffler shuffler
	volumes  map[volumeKey]*volume
	secrets  secrets
	// drafting is set on a copy that plans, where time passes only in thought.
	drafting bool

	tree       *queues.Tree
	partitions map[string]*partition
	// preempts is whether any queue has preempt_after.
	preempts bool
	holds    []*hold
	savers   []*lane
	// reviewAt is when to look for starving work, and starving whether a queue was then.
	reviewAt  moment
	starving  bool
	lastStamp int64
	loading   bool

	subscribed   bool
	subscribedAt moment
	problem      string
	pool         *offers.Pool
	roles        []*role
	placer       placer
	flights      flights
	reconciler   reconciler
	timers       timers

	totals  totals
	dirty   dirty
	records []*records.Task // reused for each Flush
	output  Output
	touched []*job // whose waiting instances may have changed
}

// moment is a time on the core's own clock.
type moment time.Duration

const never = moment(math.MaxInt64)

func (m moment) after(d time.Duration) moment {
	if moment(d) > never-max(m, 0) {
		return never
	}
	return m + moment(d)
}

// New builds a core from the live state of a store, which is nil for an empty one.
func New(config Config, stored *records.Changes, now time.Time) (*Core, error) {
	config.LaunchTimeout = cmp.Or(config.LaunchTimeout, DefaultLaunchTimeout)
	config.ReconcileInterval = cmp.Or(config.ReconcileInterval, DefaultReconcileInterval)
	config.Usage = config.Usage.withDefaults()
	if len(config.Roles) == 0 || config.Epoch == "" {
		return nil, errors.New("a scheduler needs a role and an epoch")
	}
	stored = cmp.Or(stored, &records.Changes{})
	c := &Core{
		config: config, last: now, wall: now.UnixNano(),
		jobs: map[string]*job{}, children: map[string][]string{}, strays: map[string]*task{}, unknown: map[string]unknownTask{},
		agents: agents{byID: map[string]*agent{}, askedBack: map[string]*agent{}}, usage: usage.NewTracker(),
		volumes: map[volumeKey]*volume{}, secrets: secrets{byKey: map[records.SecretKey]*records.Secret{}},
		partitions: map[string]*partition{},
		problem:    "no master has answered yet", pool: offers.NewPool(),
		placer:  placer{shapes: map[shapeKey]*shape{}, open: map[*offers.Merged]*acceptance{}},
		flights: flights{byID: map[CallID]*flight{}},
	}
	for _, name := range config.Roles {
		if err := offers.CheckRole(name); err != nil {
			return nil, err
		}
		if c.roleNamed(name) != nil {
			return nil, fmt.Errorf("role %q is named twice", name)
		}
		c.roles = append(c.roles, &role{name: name})
	}
	if err := c.load(stored); err != nil {
		return nil, fmt.Errorf("the store is damaged: %w", err)
	}
	return c, nil
}

// advance moves the clocks to the time of an input.
func (c *Core) advance(now time.Time) {
	c.now = c.now.after(max(0, now.Sub(c.last)))
	c.last, c.wall = now, now.UnixNano()
}

// Flush does what is due, places what fits, and hands over all that is to be done.
func (c *Core) Flush(now time.Time) Output {
	c.advance(now)
	if !slices.ContainsFunc(c.output.Calls, func(call Call) bool { return call.Call.Accept != nil }) {
		if c.placer.workshop.reset(); c.totals.pending == 0 {
			// It is as large as the largest launch has needed, and points at that one's tasks.
			c.placer.workshop = workshop{}
		}
	}
	c.fireTimers()
	wake := c.fireSchedules()
	c.requeueTouched()
	wake = min(wake, c.timers.next())
	if c.subscribed {
		wake = min(wake, c.reviewSharing(), c.place(), c.reviewSharing(), c.retryFlights(), c.askForOffers(), c.reconcile(), c.timers.next())
	}
	c.forgetAgents()
	out := c.output
	c.output = Output{}
	out.Changes = c.changes()
	if wake != never {
		out.Wake = now.Add(time.Duration(max(0, wake-c.now)))
	}
	return out
}

func (c *Core) note(text string) { c.output.Notes = append(c.output.Notes, Note{Text: text}) }

func (c *Core) warn(text string) {
	c.output.Notes = append(c.output.Notes, Note{Warning: true, Text: text})
}

// backoff doubles first for each try after the first, up to most.
func backoff(tries uint32, first, most time.Duration) time.Duration {
	return min(first<<min(max(tries, 1)-1, 16), most)
}
