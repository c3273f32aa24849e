//go:build ci

package e2e

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
)

var chaosFor = flag.Duration("chaos", 0, "repeats the faults of the replicas in containers for so long")

// A fault returns once it has been seen to bite, and has been undone but for its rules of iptables.
var faults = []struct {
	name    string
	inflict func(l *load, leader, follower *box)
}{
	{"kill the leader", func(l *load, leader, _ *box) {
		l.docker("kill", leader)
		l.awaitHeir(leader)
		l.start(leader)
	}},
	{"kill all", func(l *load, _, _ *box) {
		l.docker("kill", l.boxes...)
		l.start(l.boxes...)
	}},
	{"freeze the leader", func(l *load, leader, _ *box) {
		l.docker("pause", leader)
		l.awaitHeir(leader)
		// It finds this request when it is thawed, and by then its heir has started the run.
		ctx, cancel := context.WithTimeout(l.t.Context(), patience)
		defer cancel()
		l.startRun(ctx, leader, fmt.Sprint("frozen-", l.services))
		l.docker("unpause", leader)
	}},
	{"freeze the leader, and thaw it where no peer tells it of its heir", func(l *load, leader, _ *box) {
		l.sendReads(leader)() // which leaves connections that it has accepted
		l.docker("pause", leader)
		for _, other := range l.but(leader) {
			leader.drop(other)
		}
		l.awaitHeir(leader)
		// All that it knows is stale by now, and it will find these before it finds that out.
		defer l.sendReads(leader)()
		l.docker("unpause", leader)
		leader.awaitView(false, l.but(leader)...)
		l.heal()
	}},
	{"cut the leader off from its peers, and not from Mesos or clients", func(l *load, leader, _ *box) {
		for _, other := range l.but(leader) {
			other.drop(leader)
		}
		leader.deafen(l.but(leader)...)
		l.awaitHeir(leader)
	}},
	{"drop what the followers send to the leader", func(l *load, leader, _ *box) {
		leader.deafen(l.but(leader)...)
		l.awaitHeir(leader)
	}},
	{"refuse the leader's calls", func(l *load, leader, _ *box) {
		for _, other := range l.but(leader) {
			other.refuse(leader)
		}
		l.awaitHeir(leader)
	}},
	{"refuse the followers' calls to the leader", func(l *load, leader, _ *box) {
		leader.refuse(l.but(leader)...)
		l.awaitProgress()
	}},
	{"cut one follower off from the leader, and kill the leader", func(l *load, leader, follower *box) {
		follower.deafen(leader)
		l.awaitProgress() // which the follower lacks at the election
		l.docker("kill", leader)
		l.awaitHeir(leader)
		l.start(leader)
	}},
	{"replace a follower's disk", func(l *load, _, follower *box) {
		l.docker("kill", follower)
		check(l.t, os.RemoveAll(filepath.Join(l.dir, follower.host)))
		l.start(follower)
	}},
	{"restart each in turn", func(l *load, leader, _ *box) {
		for _, b := range append(l.but(leader), leader) {
			l.docker("kill --signal TERM", b)
			if status := l.docker("wait", b); status != "0" {
				l.t.Fatalf("%s has ended with status %s", b, status)
			}
			if b == leader {
				l.leader(l.but(b)...)
			}
			l.start(b)
			l.awaitReady()
		}
	}},
}

func TestReplicasInContainersOutlastFaults(t *testing.T) {
	t.Logf("-seed %d", *seed)
	l := startLoad(startFleet(t))
	random, began := rand.New(rand.NewPCG(*seed, 0)), time.Now()
	for round := 0; round == 0 || time.Since(began) < *chaosFor; round++ {
		for _, i := range random.Perm(len(faults)) {
			l.awaitProgress()
			leader := l.leader(l.boxes...)
			follower := l.but(leader)[random.IntN(2)]
			if round > 0 {
				l.linger = []time.Duration{0, 0, 3 * time.Second, 12 * time.Second}[random.IntN(4)]
			}
			l.addService()
			time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
			t.Logf("%s: %s (leader %s, follower %s)", time.Now().Format("15:04:05.000"), faults[i].name, leader, follower)
			faults[i].inflict(l, leader, follower)
			l.heal()
			if l.awaitReady(); t.Failed() {
				return
			}
		}
	}
	l.expectWritesKept(l.settle())
	l.expectLinearizable()
	l.expectEachLaunchOnce()
	l.leader(l.boxes...)
	eventually(t, l.compareStores)
}

// awaitHeir waits until another replica leads, confirms writes and launches.
func (l *load) awaitHeir(leader *box) {
	l.t.Helper()
	l.leader(l.but(leader)...)
	l.awaitProgress()
	time.Sleep(l.linger)
}

const burst = 60

// sendReads returns once a burst of reads is on its way.
func (l *load) sendReads(to *box) (awaitAnswers func()) {
	var readers, senders sync.WaitGroup
	senders.Add(burst)
	for i := range burst {
		sent := sync.OnceFunc(senders.Done)
		ctx := httptrace.WithClientTrace(l.t.Context(), &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { sent() }})
		readers.Go(func() {
			defer sent()
			l.registers[i%len(l.registers)].do(ctx, to, operation{})
		})
	}
	senders.Wait()
	return readers.Wait
}

// compareStores fails unless all stores have the same records, byte for byte. One of them tells how far the store has come.
func (f *fleet) compareStores() error {
	var files []string
	f.docker("pause", f.boxes...)
	for _, b := range f.boxes {
		files = append(files, filepath.Join(f.dir, b.host+".db"))
		f.run("cp", filepath.Join(f.dir, b.host, "tender.db"), files[len(files)-1])
	}
	f.docker("unpause", f.boxes...)
	first := records(f.t, files[0])
	for i, file := range files[1:] {
		other := records(f.t, file)
		for key, value := range first {
			if !bytes.Equal(value, other[key]) {
				f.awaitReady()
				return fmt.Errorf("%s and %s differ in %q: %q and %q", f.boxes[0], f.boxes[i+1], key, value, other[key])
			}
		}
		if len(other) != len(first) {
			return fmt.Errorf("%s has %d records, and %s has %d", f.boxes[0], len(first), f.boxes[i+1], len(other))
		}
	}
	f.t.Logf("all stores have the same %d records", len(first))
	return nil
}

func records(t *testing.T, file string) map[string][]byte {
	db, err := bolt.Open(file, 0, &bolt.Options{ReadOnly: true})
	check(t, err)
	all := map[string][]byte{}
	check(t, errors.Join(db.View(func(tx *bolt.Tx) error {
		return tx.ForEach(func(bucket []byte, records *bolt.Bucket) error {
			return records.ForEach(func(key, value []byte) error {
				all[string(bucket)+"/"+string(key)] = bytes.Clone(value)
				return nil
			})
		})
	}), db.Close()))
	return all
}
