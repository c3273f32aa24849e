package framework

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

var (
	ana = client.Caller{User: "ana", Level: client.Submit}
	bo  = client.Caller{User: "bo", Level: client.Submit}
)

func (r *running) applyAs(by client.Caller, text string) error {
	r.t.Helper()
	specs, err := jobs.Read("job.yaml", []byte(text))
	check(r.t, err)
	return second(r.Apply(r.t.Context(), by, specs, nil))
}

func (r *running) spec(name string) jobs.Spec {
	r.t.Helper()
	job, err := r.Job(name)
	check(r.t, err)
	return job.Spec
}

func startWithUser(t *testing.T, user string) *running {
	config := configFor(t, absentMaster(t))
	config.User = user
	return start(t, config)
}

func TestOnlyAnAdminAsksForRootHostPathsOrAnotherOwner(t *testing.T) {
	r := startWithUser(t, "svc")
	keys := []string{"owner: bo", "image: i, volumes: [{host: /etc, container: /e, read_only: true}]",
		"image: i, env: {LD_PRELOAD: x}", "image: i, env: {PATH: x}", "image: i, env: {DOCKER_HOST: x}"}
	for _, user := range []string{"root", "ROOT", "toor", "root@corp", "0", "00", "+0", "-0", "-1", "0x0", "0:0", "root:root", "nobody:0", "#0", "4294967296", "007"} {
		keys = append(keys, fmt.Sprintf("image: i, user: %q", user))
	}
	for i, key := range keys {
		job := fmt.Sprintf("{name: j%d, command: x, %s}", i, key)
		wantError(t, r.applyAs(ana, "[{name: fine, command: x}, "+job+"]"), ErrForbidden, "only an admin")
		check(t, r.applyAs(operator, job))
	}
	wantError(t, second(r.Job("fine")), ErrNotFound, "")
	for _, key := range []string{"owner: ana", "user: www-data", "user: '1000'", "user: rootless", "env: {PATH: x}", "image: i, env: {CLASSPATH: x}"} {
		check(t, r.applyAs(ana, "{name: fine, command: x, "+key+"}"))
	}
	for _, by := range []client.Caller{{}, {Level: client.Admin}, {User: "ana"}, {User: "ana", Level: client.Read}} {
		wantError(t, r.applyAs(by, "{name: fine, command: y}"), ErrForbidden, "level submit")
	}
}

func TestASubmittersJobWithoutAUserNeverRunsAsRoot(t *testing.T) {
	for _, c := range []struct{ defaultUser, runs, want string }{
		{"svc", "command: x", ""}, {"root", "command: x", "nobody"}, {"0", "command: x", "nobody"}, {"svc", "image: i", "nobody"},
	} {
		r := startWithUser(t, c.defaultUser)
		for _, by := range []client.Caller{ana, operator, ana} {
			check(t, r.applyAs(by, "{name: a, "+c.runs+"}"))
			job, err := r.Job("a")
			check(t, err)
			equal(t, "owner, user and version", fmt.Sprintln(job.Spec.Owner, job.Spec.User, job.Version), fmt.Sprintln("ana", c.want, 1))
		}
		check(t, r.applyAs(operator, "{name: own, "+c.runs+"}"))
		equal(t, "an admin's own user", r.spec("own").User, "")
	}
}

func TestWhatAnAdminAllowedIsNotTheOwnersToVary(t *testing.T) {
	r, ctx := startWithUser(t, "svc"), t.Context()
	check(t, second(r.SetSecret(ctx, ana, "", "s", []byte("one"))))
	check(t, r.applyAs(operator, `[{name: web, command: x, owner: ana, user: root, secrets: {S: s}}, {name: fix, command: x, owner: ana, user: root, on_demand: true}]`))
	for _, err := range []error{
		r.applyAs(ana, "{name: web, command: y, user: root}"), r.applyAs(ana, "{name: web, command: y}"),
		second(r.Scale(ctx, ana, "web", 9, 0)), second(r.StartRun(ctx, ana, "fix")), second(r.SetSecret(ctx, ana, "", "s", []byte("two"))),
	} {
		wantError(t, err, ErrForbidden, "only an admin")
	}
	run, err := r.StartRun(ctx, operator, "fix")
	check(t, err)
	equal(t, "who started the run", run.By, "op")
	check(t, r.Delete(ctx, ana, "web", 0))
}

func TestOfTwoWhoCreateOneJobAtOnceOneOwnsIt(t *testing.T) {
	r := startWithUser(t, "svc")
	for i := range 20 {
		name := fmt.Sprint("j", i)
		var refusals [2]error
		var both sync.WaitGroup
		for n, by := range []client.Caller{ana, bo} {
			both.Go(func() {
				refusals[n] = second(r.Apply(t.Context(), by, []jobs.Spec{{Name: name, Command: by.User}}, nil))
			})
		}
		both.Wait()
		if spec := r.spec(name); spec.Owner != spec.Command || errors.Is(refusals[0], ErrForbidden) == errors.Is(refusals[1], ErrForbidden) {
			t.Fatalf("%s's command is in %s's job: %v", spec.Command, spec.Owner, refusals)
		}
	}
}

func TestSecretsAreTheirOwners(t *testing.T) {
	r, ctx := startWithUser(t, "svc"), t.Context()
	for _, name := range []string{"db", "api"} {
		check(t, second(r.SetSecret(ctx, ana, "", name, []byte("v"))))
	}
	wantError(t, r.applyAs(bo, "{name: b, command: x, secrets: {S: db}}"), nil, "db")
	check(t, second(r.SetSecret(ctx, operator, "bo", "key", []byte("v"))))
	list := func(by client.Caller) (text string) {
		for after := ""; ; {
			page, err := r.Secrets(by, "", after, 1)
			check(t, err)
			for _, s := range page.Secrets {
				text += fmt.Sprintf("%s/%s by %s;", s.Owner, s.Name, s.By)
			}
			if after = page.Next; after == "" {
				return text
			}
		}
	}
	equal(t, "bo's list", list(bo), "bo/key by op;")
	equal(t, "an admin's list", list(operator), "ana/api by ana;ana/db by ana;bo/key by op;")

	check(t, r.applyAs(ana, "{name: a, command: x, secrets: {S: db}}"))
	wantError(t, r.DeleteSecret(ctx, bo, "", "db"), ErrNotFound, "db")
	wantError(t, r.DeleteSecret(ctx, ana, "", "db"), ErrConflict, "db")
	check(t, r.DeleteSecret(ctx, ana, "", "api"))
	equal(t, "ana's list", list(ana), "ana/db by ana;")
}

func TestStoredSecretsNeedTheirKey(t *testing.T) {
	config := configFor(t, absentMaster(t))
	config.SecretsKeyFile = filepath.Join(t.TempDir(), "key")
	r := start(t, config)
	wantError(t, second(os.Stat(config.SecretsKeyFile)), os.ErrNotExist, "")
	check(t, second(r.SetSecret(t.Context(), ana, "", "db", []byte("v"))))
	check(t, r.shutDown())
	key, err := os.ReadFile(config.SecretsKeyFile)
	check(t, err)

	check(t, os.Remove(config.SecretsKeyFile))
	wantError(t, second(Open(config)), nil, "holds secrets, and their key "+config.SecretsKeyFile+" is missing")
	for text, want := range map[string]string{strings.Repeat("ab", 32): "does not fit the store", "short": "is no key for secrets"} {
		check(t, os.WriteFile(config.SecretsKeyFile, []byte(text), 0o600))
		wantError(t, second(Open(config)), nil, want)
	}
	check(t, os.WriteFile(config.SecretsKeyFile, key, 0o600))
	check(t, start(t, config).applyAs(ana, "{name: a, command: x, secrets: {S: db}}"))
}

func TestPlansAreMadeAFewAtATime(t *testing.T) {
	t.Parallel()
	r := startWithUser(t, "svc")
	specs := []jobs.Spec{{Name: "web", Command: "x"}}
	for range maxPlans {
		r.planners <- struct{}{}
	}
	wantError(t, second(r.Plan(t.Context(), ana, specs)), ErrUnavailable, "other plans")
	<-r.planners
	for range 2 {
		plan, err := r.Plan(t.Context(), ana, specs)
		check(t, err)
		equal(t, "outcome", plan.Jobs[0].Outcome, client.Created)
	}
}
