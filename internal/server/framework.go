// Package server runs Tender: its loop joins a Mesos master, the scheduler, the
// store and the usage poller. The API and the pages call its methods.
//
// A write returns once it is on disk, and reads show only what is on disk. Jobs
// are accepted while the master is away. Methods may be called from any goroutine.
//
// Every write, and every read of what is private, takes the caller, who is
// checked and recorded.
//
// The Spec of a returned job shares memory with the framework. Change only a
// copy, such as its Normalize method makes.
package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tender/tender/internal/mesos"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/secrets"
	"github.com/tender/tender/internal/store"
)

// Framework is one scheduler with its store.
type Framework struct {
	config     Config
	store      *store.Store
	closeStore func() error
	master     *mesos.Client
	agents     *mesos.AgentClient
	key        atomic.Pointer[secrets.Key] // nil until there is a key file
	planners   chan struct{}               // has an item for each plan under way

	// Each source of inputs has its own queue, so that none waits behind another's backlog.
	commands, stream, reports chan input
	answers                   answers
	pollNow                   chan struct{}

	started     atomic.Bool
	workers     sync.WaitGroup
	done        chan struct{} // closed when stopped is set
	failedPolls atomic.Uint64
	agentsAsked atomic.Bool
	logEnd      atomic.Pointer[logEnd]
	directories directories
	eventIndex  eventIndex

	// The loop holds mu from a turn's first input to the end of its commit.
	mu           sync.RWMutex
	core         *scheduler.Core
	turned       time.Time           // when the last turn was
	hurried      bool                // whether the last turn took only writes
	subscription *mesos.Subscription // the newest, which may have ended
	stopped      error               // once set, the core may be ahead of the store and is never read again
	commits      uint64
	commitTime   time.Duration
}

// Open opens the store and loads it. Reads work at once; writes wait for Run.
func Open(config Config) (*Framework, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	master, err := config.newMaster()
	if err != nil {
		return nil, err
	}
	st, closeStore, err := config.openStore()
	if err != nil {
		return nil, err
	}
	f := &Framework{
		config: config, store: st, closeStore: closeStore, master: master, agents: master.NewAgentClient(),
		planners: make(chan struct{}, maxPlans),
		commands: make(chan input), stream: make(chan input, maxBatch), reports: make(chan input, reportQueue),
		answers: answers{ready: make(chan struct{}, 1)}, pollNow: make(chan struct{}, 1), done: make(chan struct{}),
	}
	if err := f.load(); err != nil {
		return nil, errors.Join(err, closeStore())
	}
	return f, nil
}

func (f *Framework) load() error {
	stored, err := f.store.Load()
	if err != nil {
		return err
	}
	if err := f.loadKey(stored.Secrets); err != nil {
		return err
	}
	f.core, err = scheduler.New(scheduler.Config{
		Roles: f.config.Roles, Epoch: strings.ToLower(rand.Text()[:8]),
		Containerizer: f.config.Containerizer, Principal: f.config.Principal, OpenSecret: f.openSecret,
		LaunchTimeout: f.config.LaunchTimeout, ReconcileInterval: f.config.ReconcileInterval, Usage: f.config.Usage,
	}, stored, time.Now())
	if err != nil {
		return fmt.Errorf("loading the store in %s: %w", f.config.DataDir, err)
	}
	f.logEnd.Store(&logEnd{passed: make(chan struct{})})
	// What the core decides on loading is stored before anyone reads it.
	_, err = f.turn(input{})
	return err
}

// Run schedules until ctx ends or Close is called, and then returns nil. Tasks
// keep running without it. It returns an error if it cannot go on: the store
// fails, or the master has removed the framework or given it to another
// scheduler. After Run, every method but Close fails with ErrUnavailable.
func (f *Framework) Run(ctx context.Context) error {
	if f.started.Swap(true) {
		return errors.New("a framework runs only once: open a new one")
	}
	status, err := f.Status()
	if err != nil {
		return nil //nolint:nilerr // Close has come first.
	}
	ctx, cancel := context.WithCancel(ctx)
	f.workers.Go(func() { f.master.Run(ctx, status.FrameworkID, f.leading(f.streamHandler(ctx))) })
	f.workers.Go(func() { f.pollUsage(ctx) })
	f.workers.Go(func() { f.followChanges(ctx) })

	err = f.loop(ctx)

	f.stop()
	cancel()
	f.workers.Wait()
	f.agents.Close()
	return err
}

// Close stops the framework and closes the store.
func (f *Framework) Close() error {
	f.stop()
	return f.closeStore()
}

func (f *Framework) stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopLocked(errors.New("it was told to"))
}

func (f *Framework) stopLocked(cause error) {
	if f.stopped == nil {
		f.stopped = errorf(ErrUnavailable, "the framework has stopped: %w", cause)
		close(f.done)
	}
}

// read runs view between two turns, when the core and the store agree.
func read[T any](f *Framework, view func() (T, error)) (T, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.stopped != nil {
		var none T
		return none, f.stopped
	}
	return view()
}
