package replica

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tender/tender/internal/secrets"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/internal/testport"
	"github.com/tender/tender/internal/webhook"
)

func TestLogStaysSmallAndWhoMissedItGetsTheStore(t *testing.T) {
	t.Parallel()
	s := newSet(t).start()
	away := s.but(s.leader())[0]
	check(t, away.stop())
	rest := s.but(away)
	for range 12 {
		rest.put("big", 600<<10)
		eventually(t, func() error {
			if logged := max(rest[0].machine.logged.Load(), rest[1].machine.logged.Load()); logged >= rest[0].segment {
				return fmt.Errorf("%d bytes are not trimmed", logged)
			}
			return nil
		})
	}
	rest.leading(func(_ *rig, term *Term) error { return term.SavePositions(webhook.Positions{"hook": 7}) })
	for _, r := range rest {
		if first, err := r.journal.FirstIndex(); err != nil || first < firstIndex+5 {
			t.Errorf("the log starts at %d, %v", first, err)
		}
	}
	away.start()
	s.put("later", 1)
	s.awaitJobs("big later")
	if positions := away.machine.mark.Load().Webhooks; positions["hook"] != 7 {
		t.Errorf("the positions are %v", positions)
	}

	// After a start of all, each goes on with the file that it has.
	file := filepath.Join(away.config.DataDir, "tender.db")
	eventually(t, func() error { return away.Ready(t.Context()) })
	before, err := os.Open(file) // which keeps its inode from being used again
	check(t, err)
	defer before.Close()
	for _, r := range s {
		check(t, r.stop())
	}
	s.start().put("next", 1)
	s.awaitJobs("big later next")
	old, oldErr := before.Stat()
	if now, err := os.Stat(file); errors.Join(oldErr, err) != nil || !os.SameFile(old, now) {
		t.Errorf("the store has been replaced, %v", errors.Join(oldErr, err))
	}
}

func TestAnOldTermNeitherCommitsNorConfirms(t *testing.T) {
	t.Parallel()
	s := newSet(t).start()
	var old *Term
	first := s.leading(func(_ *rig, term *Term) error { old = term; return term.Confirm(t.Context()) })
	s.leading(func(leader *rig, term *Term) error {
		if leader == first && term.number > old.number {
			return nil
		}
		to := first.config.Address
		if leader == first {
			to = ""
		}
		_, err := leader.HandOver(t.Context(), to)
		return errors.Join(err, errors.New("the lead is not back"))
	})
	wantError(t, old.Commit(job("old", 1)), "lost the lead")

	// This is the same term, had the news not reached it.
	unaware := &Term{node: old.node, raft: old.raft, number: old.number}
	unaware.ended, unaware.end = context.WithCancelCause(t.Context())
	wantError(t, unaware.Confirm(t.Context()), "cannot confirm")
	wantError(t, unaware.Commit(job("old", 1)), "lost the lead")
	s.put("new", 1)
	s.awaitJobs("new")
}

func TestDeposedLeaderAppendsNothingInItsSuccessorsTerm(t *testing.T) {
	t.Parallel()
	s := newSet(t).start()
	var old *Term
	leader := s.leading(func(_ *rig, term *Term) error { old = term; return term.Confirm(t.Context()) })
	from, later := s.but(leader)[0], old.number+100
	wire := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{Stream: streams{newInbox(""), from.network}, Timeout: time.Minute})
	defer wire.Close()
	sender, target := voter(from.id, from.config.Address), voter(leader.id, leader.config.Address)
	heartbeat := &raft.AppendEntriesRequest{Term: later, RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(sender.ID), Addr: []byte(sender.Address)}}
	eventually(t, func() error {
		return wire.AppendEntries(target.ID, target.Address, heartbeat, new(raft.AppendEntriesResponse))
	})
	if err := old.raft.Barrier(0).Error(); !errors.Is(err, raft.ErrNotLeader) {
		t.Errorf("the entry was taken: %v", err)
	}
}

func TestMembersComeAndGo(t *testing.T) {
	t.Parallel()
	s := newSet(t).start()
	s.put("before", 1)
	joiner := newRig(t)
	add := func(leader *rig, _ *Term) error { return leader.Add(t.Context(), joiner.config.Address) }
	s.leading(func(leader *rig, term *Term) error { return refusal(add(leader, term), "start the new replica first") })
	joiner.start()
	s.leading(add)
	s = append(s, joiner)
	s.awaitReady()
	s.leading(func(leader *rig, _ *Term) error {
		return refusal(leader.Remove(t.Context(), leader.config.Address), "handover' first")
	})

	leaving := s[:3].but(s.leader())[0]
	inDoubt := false
	s.leading(func(leader *rig, _ *Term) error {
		err := leader.Remove(t.Context(), leaving.config.Address)
		if inDoubt = inDoubt || errors.Is(err, server.ErrInDoubt); inDoubt && errors.Is(err, server.ErrNotFound) {
			return nil
		}
		return err
	})
	s = s.but(leaving)
	s.leading(func(leader *rig, _ *Term) error {
		return refusal(leader.Add(t.Context(), leaving.config.Address), "has data")
	})
	s.put("after", 1)
	s.awaitJobs("after before")

	dead := s.but(s.leader())[0]
	check(t, dead.stop())
	s = s.but(dead)
	s.leading(func(leader *rig, _ *Term) error {
		_, err := leader.HandOver(t.Context(), dead.config.Address)
		return errors.Join(refusal(err, "cannot lead"), refusal(leader.Remove(t.Context(), s.but(leader)[0].config.Address), "no quorum"))
	})

	dir := dead.config.DataDir
	refused := func(config Config, text string) {
		t.Helper()
		_, err := Open(config)
		wantError(t, err, text)
	}
	moved := dead.config
	moved.Address = testport.Address(t)
	refused(moved, "keep its --raft")
	check(t, os.Remove(filepath.Join(dir, "secrets.key")))
	refused(dead.config, "copy it from one of the other replicas")
	check(t, secrets.WriteFile(filepath.Join(dir, "secrets.key"), secrets.Random()))
	refused(dead.config, "is not the key for secrets that the other replicas have")
	other := t.TempDir()
	check(t, openMachine(t, other, nil).close())
	check(t, os.Rename(filepath.Join(other, "tender.db"), filepath.Join(dir, "tender.db")))
	refused(dead.config, "older than its log")
}

func TestOnlyThoseWithTheKeyAreAnswered(t *testing.T) {
	t.Parallel()
	shared := secrets.Random()
	withKey := func(key []byte) *rig {
		r := newRig(t)
		if key != nil {
			r.config.KeyFile = filepath.Join(t.TempDir(), "raft.key")
			check(t, secrets.WriteFile(r.config.KeyFile, key))
		}
		r.start()
		return r
	}
	a, b, other, without := withKey(shared), withKey(shared), withKey(secrets.Random()), withKey(nil)
	ask := func(from, to *rig) error { _, err := from.ask(t.Context(), to.config.Address); return err }
	eventually(t, func() error { return ask(a, b) })
	eventually(t, func() error { return refusal(ask(a, other), "another --raft-key") })
	eventually(t, func() error { return refusal(ask(a, without), "all or none") })
	eventually(t, func() error { return refusal(ask(without, a), "all or none") })

	// The end that listens must refuse too, and not rely on the other's check.
	careless := &network{ctx: t.Context(), secure: other.network.secure.Clone()}
	careless.secure.VerifyConnection = nil
	if _, err := careless.dial(t.Context(), a.config.Address, httpDoor); err == nil {
		t.Error("a replica with another key was let in")
	}
}

func TestAFailingStoreEndsTheReplica(t *testing.T) {
	t.Parallel()
	s := newSet(t).start()
	failing := s.but(s.leader())[0]
	check(t, failing.machine.close())
	s.but(failing).put("it", 1)
	eventually(t, func() error { return refusal(context.Cause(failing.failed), "cannot write to the store") })
	wantError(t, failing.stop(), "cannot write to the store")
	failing.start()
	s.awaitJobs("it")
}
