package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/testport"
)

// rig is a node without a framework, which may be stopped and started again.
type rig struct {
	*Node
	t       *testing.T
	config  Config
	handler http.HandlerFunc
	stop    func() error
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, handler: http.NotFound}
	r.config = Config{
		Settings: Settings{Address: testport.Address(t)}, DataDir: t.TempDir(),
		Lead: func(ctx context.Context, term *Term) error {
			term.Serve(r.handler)
			<-ctx.Done()
			return nil
		},
	}
	r.config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil)).With("node", r.config.Address)
	return r
}

func (r *rig) start() {
	r.t.Helper()
	node, err := Open(r.config)
	check(r.t, err)
	node.segment = 1 << 20
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- node.Run(ctx) }()
	r.Node, r.stop = node, sync.OnceValue(func() error {
		node.hangUp() // as a crash does, so that it hands nothing over
		cancel()
		return errors.Join(<-ended, node.Close())
	})
	stop := r.stop
	r.t.Cleanup(func() { _ = stop() }) // a test that cares has asked
}

type set []*rig

// newSet starts none of its three nodes.
func newSet(t *testing.T) (s set) {
	var peers []string
	for i := range 3 {
		s = append(s, newRig(t))
		peers = append(peers, s[i].config.Address)
	}
	for _, r := range s {
		r.config.Peers = peers
	}
	return s
}

func (s set) start() set {
	for _, r := range s {
		r.start()
	}
	s.awaitReady()
	return s
}

func (s set) awaitReady() {
	for _, r := range s {
		eventually(r.t, func() error { return r.Ready(r.t.Context()) })
	}
}

// leading repeats do with the leader until it succeeds, as on a busy machine the lead can change at any time.
func (s set) leading(do func(*rig, *Term) error) (leader *rig) {
	s[0].t.Helper()
	eventually(s[0].t, func() error {
		for _, leader = range s {
			if term := leader.serving.Load(); term != nil && term.ended.Err() == nil {
				return do(leader, term)
			}
		}
		return errors.New("none leads")
	})
	return leader
}

func (s set) leader() *rig { return s.leading(func(*rig, *Term) error { return nil }) }

func (s set) but(r *rig) set {
	return slices.DeleteFunc(slices.Clone(s), func(other *rig) bool { return other == r })
}

// put commits a job with so many bytes.
func (s set) put(name string, size int) {
	s[0].t.Helper()
	s.leading(func(_ *rig, term *Term) error { return term.Commit(job(name, size)) })
}

func job(name string, size int) *records.Changes {
	return &records.Changes{
		Jobs:     []records.Job{{Name: name}},
		Versions: []records.Version{{Key: records.VersionKey{Job: name}, Spec: make([]byte, size)}},
	}
}

func jobsOf(m *machine) (string, error) {
	live, err := m.store.Load().Load()
	if err != nil {
		return "", err
	}
	var names []string
	for _, job := range live.Jobs {
		names = append(names, job.Name)
	}
	return strings.Join(names, " "), nil
}

func (s set) awaitJobs(want string) {
	for _, r := range s {
		r.t.Helper()
		eventually(r.t, func() error {
			if got, err := jobsOf(r.machine); got != want {
				return errors.Join(err, fmt.Errorf("%s has the jobs %q, not %q", r.config.Address, got, want))
			}
			return nil
		})
	}
}

func eventually(t *testing.T, condition func() error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

// refusal is for leading: it is nil once err has the text.
func refusal(err error, text string) error {
	if err == nil || !strings.Contains(err.Error(), text) {
		return fmt.Errorf("got %w, want an error with %q", err, text)
	}
	return nil
}
