//go:build ci

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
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

// register is a job as a linearizable value, with the history of the operations on it.
type register struct {
	name  string
	began time.Time

	mu      sync.Mutex
	history history
	newest  uint64
}

func (r *register) do(ctx context.Context, through *box, op operation) operation {
	api := through.api.Load()
	op.through, op.call = through.host, time.Since(r.began)
	op.fate = attempt(ctx, through.t, func(ctx context.Context) (err error) {
		var job client.Job
		switch {
		case op.write == "":
			job, err = api.Job(ctx, r.name)
		case op.ifMatch != 0:
			job, err = api.Put(ctx, holding(r.name, op.write), client.IfVersion(op.ifMatch))
		default:
			applied, err := api.Apply(ctx, []jobs.Spec{holding(r.name, op.write)})
			if err == nil {
				op.got = content{applied[0].Version, op.write}
			}
			return err
		}
		op.got = content{job.Version, job.Spec.Command}
		return err
	})
	op.end = time.Since(r.began)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.newest = max(r.newest, op.got.version)
	if op.fate != notDone && (op.fate != inDoubt || op.write != "") {
		r.history = append(r.history, op)
	}
	return op
}

// version is the highest that any caller has seen.
func (r *register) version() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.newest
}

func (r *register) expectLinearizable(t *testing.T) {
	began := time.Now()
	result, around := r.history.check(patience)
	t.Logf("porcupine finds the %d operations on %s %s, in %v", len(r.history), r.name, result, time.Since(began))
	if result != porcupine.Ok {
		t.Fail()
	}
	for _, op := range around {
		t.Log(op)
	}
}
