//go:build ci

package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

// fate is what a caller knows of a request afterwards.
type fate string

const (
	confirmed fate = "confirmed"
	outdated  fate = "outdated" // by its If-Match
	notDone   fate = "not done"
	inDoubt   fate = "in doubt"
)

// attempt makes one request. An answer that no fault explains fails the test.
func attempt(ctx context.Context, t *testing.T, request func(context.Context) error) fate {
	var sent atomic.Bool
	err := request(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent.Store(true) }}))
	problem, answered := errors.AsType[*client.Problem](err)
	switch {
	case err == nil:
		return confirmed
	case !sent.Load() || answered && problem.Status == http.StatusServiceUnavailable:
		return notDone
	case answered && problem.Status == http.StatusPreconditionFailed:
		return outdated
	case answered && problem.Status != http.StatusGatewayTimeout:
		t.Errorf("status %d: %v", problem.Status, err)
	}
	return inDoubt
}

// holding is a job that runs nothing and holds a value.
func holding(name, value string) jobs.Spec {
	specs, err := jobs.Read("", fmt.Appendf(nil, `{name: %s, command: %q, instances: 0}`, name, value))
	if err != nil {
		panic(err)
	}
	return specs[0]
}

// content is what a register has. No two writes have the same value.
type content struct {
	version uint64
	value   string
}

// operation is a read if it writes nothing, and a compare-and-set if it has ifMatch.
type operation struct {
	through *box
	write   string
	ifMatch uint64

	fate fate
	got  content
}

// register is a job as a linearizable value, with the history of the operations on it.
type register struct {
	name  string
	began time.Time
	first content

	mu      sync.Mutex
	history []porcupine.Operation
	newest  uint64
}

func (r *register) do(ctx context.Context, op operation) operation {
	api, call := op.through.api.Load(), time.Since(r.began)
	op.fate = attempt(ctx, op.through.t, func(ctx context.Context) (err error) {
		var job client.Job
		switch {
		case op.write == "":
			job, err = api.Job(ctx, r.name)
		case op.ifMatch != 0:
			job, err = api.Update(ctx, holding(r.name, op.write), op.ifMatch)
		default:
			applied, err := api.Apply(ctx, holding(r.name, op.write))
			if err == nil {
				op.got = content{applied[0].Version, op.write}
			}
			return err
		}
		op.got = content{job.Version, job.Spec.Command}
		return err
	})
	end := time.Since(r.began)
	if op.fate == inDoubt {
		end = math.MaxInt64
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.newest = max(r.newest, op.got.version)
	if op.fate != notDone && (op.fate != inDoubt || op.write != "") {
		r.history = append(r.history, porcupine.Operation{Input: op, Call: int64(call), Return: int64(end)})
	}
	return op
}

// version is the highest that any caller has seen.
func (r *register) version() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.newest
}

// model has a write in doubt either take effect, or come after the last operation that was
// answered. It refuses at once an effect that a reply contradicts, or the checker would
// try every subset of those writes at each step.
func (r *register) model() porcupine.Model {
	type state struct {
		content
		unplaced int // answered operations
		spent    int // of alike
	}
	start, valueAt, seen := state{content: r.first}, map[uint64]string{}, map[string]bool{}
	for _, entry := range r.history {
		if op := entry.Input.(operation); op.fate != inDoubt {
			valueAt[op.got.version], seen[op.got.value] = op.got.value, true
			start.unplaced++
		}
	}
	// Plain writes in doubt that nobody has seen can stand for each other, so they are tried only in the order of their calls.
	var alike []string
	for _, entry := range slices.SortedFunc(slices.Values(r.history), func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) }) {
		if op := entry.Input.(operation); op.fate == inDoubt && op.ifMatch == 0 && !seen[op.write] {
			alike = append(alike, op.write)
		}
	}
	return porcupine.Model{
		Init: func() any { return start },
		Step: func(before, input, _ any) (bool, any) {
			s, op := before.(state), input.(operation)
			matches, written := op.ifMatch == 0 || op.ifMatch == s.version, content{s.version + 1, op.write}
			switch {
			case op.fate == inDoubt && s.unplaced == 0:
				return true, s
			case op.fate == inDoubt:
				value, known := valueAt[written.version]
				if op.ifMatch == 0 && !seen[op.write] {
					matches = s.spent < len(alike) && alike[s.spent] == op.write
					s.spent++
				}
				// The last reads have seen the newest version.
				return matches && (value == op.write || !known && !seen[op.write] && written.version < r.newest), state{written, s.unplaced, s.spent}
			case op.fate == outdated:
				return !matches, state{s.content, s.unplaced - 1, s.spent}
			case op.write == "":
				return op.got == s.content, state{s.content, s.unplaced - 1, s.spent}
			}
			return matches && op.got == written, state{written, s.unplaced - 1, s.spent}
		},
	}
}

// expectLinearizable shows the operations around the first that fits nowhere.
func (r *register) expectLinearizable(t *testing.T) {
	result, info := porcupine.CheckOperationsVerbose(r.model(), r.history, patience)
	if result == porcupine.Ok {
		return
	}
	t.Errorf("porcupine finds the history of %s %s", r.name, result)
	var longest []int
	for _, order := range info.PartialLinearizations()[0] {
		if len(order) > len(longest) {
			longest = order
		}
	}
	placed := map[int]bool{}
	for _, i := range longest {
		placed[i] = true
	}
	stuck := 0
	for stuck < len(r.history) && (placed[stuck] || r.history[stuck].Return == math.MaxInt64) {
		stuck++
	}
	for i := max(0, stuck-10); i < min(len(r.history), stuck+5); i++ {
		entry := r.history[i]
		op := entry.Input.(operation)
		t.Logf("%v to %v through %s: write %q if %d: %s %v; placed: %t",
			time.Duration(entry.Call), time.Duration(entry.Return), op.through, op.write, op.ifMatch, op.fate, op.got, placed[i])
	}
}
