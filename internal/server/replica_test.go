package server

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/store"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/protos"
)

// lead is a set of one. It can be told to refuse commits, and apart from that
// to confirm nothing, as a usage poll may commit at any time.
type lead struct {
	store            *store.Store
	deposed, doubted atomic.Bool
	refusals         atomic.Int32
}

func (l *lead) Store() *store.Store { return l.store }

func (l *lead) Commit(changes *records.Changes) error {
	if l.deposed.Load() {
		return errors.New("deposed")
	}
	return l.store.Commit(changes)
}

func (l *lead) Confirm(context.Context) error {
	if l.deposed.Load() || l.doubted.Load() {
		l.refusals.Add(1)
		return errors.New("deposed")
	}
	return nil
}

func leadFor(t *testing.T, master string) (Config, *lead) {
	config := configFor(t, master)
	st, err := store.Open(config.DataDir, store.Options{})
	check(t, err)
	t.Cleanup(func() { check(t, st.Close()) })
	l := &lead{store: st}
	config.Lead = l
	return config, l
}

const oneAgent = `agents: [{resources: "cpus:1;mem:1024"}]`

func TestLeaderTakesItsSubscriptionBackAndADeposedOneDoesNot(t *testing.T) {
	t.Parallel()
	master := startCluster(t, oneAgent, true).URL()
	config, l := leadFor(t, master)
	leader := start(t, config)
	id := leader.waitReconciled().FrameworkID
	steal := func() *running {
		config := configFor(t, master)
		st, err := store.Open(config.DataDir, store.Options{})
		check(t, err)
		check(t, errors.Join(st.Commit(&records.Changes{Framework: &records.Framework{ID: id}}), st.Close()))
		return start(t, config)
	}
	wantError(t, steal().result(), nil, "another scheduler has subscribed")
	leader.waitReconciled()

	l.doubted.Store(true)
	successor := steal()
	until(t, func() bool { return l.refusals.Load() > 1 })
	successor.waitReconciled()
}

func TestNothingReachesMesosWithoutAQuorum(t *testing.T) {
	t.Parallel()
	tap := startTap(t, startCluster(t, oneAgent, true).URL())
	config, l := leadFor(t, tap.URL)
	leader := start(t, config)
	leader.waitReconciled()
	await(t, func() (client.AgentList, error) { return leader.Agents("", 1) }, func(l client.AgentList) bool { return len(l.Agents) == 1 })
	// In the same turn as the write, so that no other commit is the one to fail.
	err := leader.write(t.Context(), operator, func(now time.Time) error {
		l.deposed.Store(true)
		spec, err := jobs.Spec{Name: "it", Command: "x"}.Normalize()
		if err == nil {
			_, err = leader.core.Apply([]jobs.Spec{spec}, "op", now)
		}
		return err
	})
	wantError(t, err, ErrInDoubt, "may or may not")
	wantError(t, leader.result(), nil, "deposed")
	wantError(t, second(leader.Job("it")), ErrUnavailable, "stopped")
	equal(t, "the calls for the job", len(tap.sent(protos.Call_REVIVE))+len(tap.sent(protos.Call_ACCEPT)), 0)
}
