package server

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/records"
)

func TestAKeyStartsOneRunForEachUserAlsoAfterARestart(t *testing.T) {
	config := configFor(t, absentMaster(t))
	config.User = "svc"
	r := start(t, config)
	check(t, r.applyAs(ana, "{name: fix, command: x, on_demand: true, overlap: replace}"))
	request := client.RunRequest{Env: map[string]string{"A": "1", "B": "2"}, IdempotencyKey: "k"}
	run := func(by access.Caller) string {
		run, err := r.StartRun(t.Context(), by, "fix", request)
		check(t, err)
		return fmt.Sprintf("%d %s %v", run.ID, run.State, run.Env)
	}
	equal(t, "the first", run(ana), "1 waiting map[A:1 B:2]")
	equal(t, "another user's", run(operator), "2 waiting map[A:1 B:2]")
	check(t, r.shutDown())
	r = start(t, config)
	equal(t, "the first again", run(ana), "1 cancelled map[A:1 B:2]")
	request.IdempotencyKey = strings.Repeat("k", maxKey+1)
	wantError(t, second(r.StartRun(t.Context(), ana, "fix", request)), ErrInvalid, "the most is 256")
}

func TestARunsVariablesNeedAnAdminWhereASpecsWould(t *testing.T) {
	r, ctx := startWithUser(t, "svc"), t.Context()
	steering := client.RunRequest{Env: map[string]string{"LD_PRELOAD": "x"}}
	check(t, r.applyAs(ana, "{name: fix, command: x, image: i, on_demand: true}"))
	wantError(t, second(r.StartRun(ctx, ana, "fix", steering)), ErrForbidden, "LD_PRELOAD")

	// Nor does a user inherit them from an admin's run.
	check(t, second(r.StartRun(ctx, operator, "fix", steering)))
	check(t, second(r.Cancel(ctx, ana, "fix", 0)))
	wantError(t, second(r.StartRun(ctx, ana, "fix", client.RunRequest{Failed: true})), ErrForbidden, "LD_PRELOAD")

	// Nor do they reach an image by way of a run that waits.
	check(t, r.applyAs(ana, "{name: fix, command: x, on_demand: true}"))
	check(t, second(r.StartRun(ctx, ana, "fix", steering)))
	for _, err := range []error{
		r.applyAs(ana, "{name: fix, command: x, image: i, on_demand: true}"), r.applyAs(operator, "{name: fix, command: x, image: i, on_demand: true}"),
		second(r.Rollback(ctx, ana, "fix", client.RollbackRequest{Version: 1}, 0)),
	} {
		wantError(t, err, ErrConflict, "run 2 still waits")
	}
	check(t, r.applyAs(ana, "{name: fix, command: y, on_demand: true}"))
}

func TestOnlyAnAdminJoinsJobsOfTwoOwners(t *testing.T) {
	r := startWithUser(t, "svc")
	check(t, r.applyAs(ana, "[{name: a, command: x, on_demand: true}, {name: own, command: x, after: [a]}]"))
	wantError(t, r.applyAs(bo, "{name: b, command: x, after: [a]}"), ErrForbidden, "a belongs to ana")
	r.apply("{name: b, command: x, after: [a], owner: bo}")
	check(t, r.applyAs(bo, "{name: b, command: y, after: [a]}"))
	check(t, r.applyAs(bo, "{name: b, command: y, on_demand: true}"))
	wantError(t, second(r.Rollback(t.Context(), bo, "b", client.RollbackRequest{Version: 1}, 0)), ErrForbidden, "a belongs to ana")
}

func TestWhatStartsTasksKeepsToTheSubmitList(t *testing.T) {
	r, ctx := startWithUser(t, "svc"), t.Context()
	check(t, second(r.SetQueues(ctx, operator, []byte("queues: [{name: root.shop, submit: [bo]}]"))))
	r.apply("{name: web, command: x, owner: ana, queue: root.shop}")
	check(t, second(r.Pause(ctx, ana, "web", true, 0)))
	for _, err := range []error{second(r.Pause(ctx, ana, "web", false, 0)), second(r.Restart(ctx, ana, "web", 0)), second(r.Promote(ctx, ana, "web", 0))} {
		wantError(t, err, ErrForbidden, "submit list")
	}
}

func TestARollbackToMoreThanAnyAgentNeedsForce(t *testing.T) {
	r := start(t, configFor(t, startCluster(t, `agents: [{resources: "cpus:2;mem:1024"}]`, true).URL()))
	r.apply("{name: fix, command: x, on_demand: true, resources: {cpus: 99}}")
	r.apply("{name: fix, command: x, on_demand: true}")
	until(t, func() bool {
		return r.applyAs(operator, "{name: big, command: x, on_demand: true, resources: {cpus: 99}}") != nil || r.Delete(t.Context(), operator, "big", 0) != nil
	})
	wantError(t, second(r.Rollback(t.Context(), operator, "fix", client.RollbackRequest{Version: 1}, 0)), ErrInvalid, "the largest agent has 2")
	check(t, second(r.Rollback(t.Context(), operator, "fix", client.RollbackRequest{Version: 1, Force: true}, 0)))
}

func TestInstancesOfARunInTheHistory(t *testing.T) {
	r := startWithUser(t, "svc")
	r.apply("{name: fix, command: x, on_demand: true}")
	failures := []records.Failure{{First: 1, Last: 2, Failed: true, Message: "TASK_FAILED: Command exited with status 3"}, {First: 4, Last: 4}}
	check(t, r.store.Commit(&records.Changes{EndedRuns: []records.Run{
		{Job: "fix", Number: 1, State: client.Cancelled, Ended: 1, Instances: 7, Next: 6, Failures: failures},
		{Job: "fix", Number: 2, State: client.Cancelled, Ended: 1, Instances: 7, Next: 6, Failures: failures, FailuresCut: true},
	}}))
	list := func(id uint64, state string) (text string) {
		for q := (client.InstanceQuery{State: state, Limit: 1}); ; {
			page, err := r.Instances("fix", id, q)
			check(t, err)
			for _, in := range page.Instances {
				if text += fmt.Sprintf(" %d:%s", in.Instance, in.State); in.ExitStatus != nil {
					text += fmt.Sprint("=", *in.ExitStatus)
				}
			}
			if q.After = page.Next; q.After == "" {
				return text
			}
		}
	}
	equal(t, "all", list(1, ""), " 0:succeeded=0 1:failed=3 2:failed=3 3:succeeded=0 4:cancelled 5:succeeded=0 6:cancelled")
	equal(t, "the cancelled", list(1, client.Cancelled), " 4:cancelled 6:cancelled")
	equal(t, "those past the cut", list(2, client.Unknown), " 5:unknown")
	wantError(t, second(r.Instances("fix", 1, client.InstanceQuery{State: "broken"})), ErrInvalid, "is none of")
	wantError(t, second(r.Instances("fix", 3, client.InstanceQuery{})), ErrNotFound, "no run 3")
}
