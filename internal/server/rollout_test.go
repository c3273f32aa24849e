package server

import (
	"testing"

	"github.com/tender/tender/client"
)

func TestAnOlderVersionKeepsWhatAnAdminAllowedFromItsOwner(t *testing.T) {
	config := configFor(t, startCluster(t, `agents: [{resources: "cpus:2;mem:1024"}]`, true).URL())
	config.User = "svc"
	r, ctx := start(t, config), t.Context()
	const brisk = "rollout: {min_healthy: 0s}, leave_delay: 0s"
	check(t, second(r.SetSecret(ctx, ana, "", "s", []byte("one"))))
	r.apply("{name: web, command: x, owner: ana, user: root, secrets: {S: s}, " + brisk + "}")
	r.waitState("web", client.Healthy)

	r.apply("{name: web, command: x, resources: {cpus: 99}, " + brisk + "}") // which never starts
	for _, err := range []error{
		r.applyAs(ana, "{name: web, command: y}"), second(r.Scale(ctx, ana, "web", 9, 0)), second(r.Pause(ctx, ana, "web", true, 0)),
		second(r.Restart(ctx, ana, "web", 0)), second(r.Promote(ctx, ana, "web", 0)), second(r.SetSecret(ctx, ana, "", "s", []byte("two"))),
	} {
		wantError(t, err, ErrForbidden, "version 1 in use")
	}

	r.apply("{name: web, command: x, " + brisk + "}")
	until(t, func() bool { return second(r.Restart(ctx, ana, "web", 0)) == nil })
	wantError(t, second(r.Rollback(ctx, ana, "web", client.RollbackRequest{Version: 1}, 0)), ErrForbidden, "root")
	check(t, second(r.Rollback(ctx, ana, "web", client.RollbackRequest{Version: 3}, 0)))
	check(t, second(r.Rollback(ctx, operator, "web", client.RollbackRequest{Version: 1}, 0)))
}

func TestARollbackDoesNotReachAnotherOwnersVersion(t *testing.T) {
	r := startWithUser(t, "svc")
	check(t, r.applyAs(bo, "{name: web, command: x}"))
	r.apply("{name: web, command: y, owner: ana}")
	for _, to := range []client.RollbackRequest{{}, {Version: 1}} {
		wantError(t, second(r.Rollback(t.Context(), ana, "web", to, 0)), ErrForbidden, "belonged to bo")
	}
	wantError(t, second(r.Drain(t.Context(), ana, "a", client.DrainRequest{})), ErrForbidden, "level admin")
}
