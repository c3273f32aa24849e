package server

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/jobs"
)

var (
	ana = access.Caller{User: "ana", Level: access.Submit}
	bo  = access.Caller{User: "bo", Level: access.Submit}
)

func (r *running) applyAs(by access.Caller, text string) error {
	r.t.Helper()
	specs, err := jobs.Read("job.yaml", []byte(text))
	check(r.t, err)
	return second(r.Apply(r.t.Context(), by, specs, nil, false))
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
	keys := []string{"owner: bo", "image: i, volumes: [{host: /etc, container: /e, read_only: true}]", "image: i, volumes: [{host: ./link, container: /e}]",
		"image: i, env: {LD_PRELOAD: x}", "image: i, env: {PATH: x}", "image: i, env: {DOCKER_HOST: x}", "image: i, task_env: {LD_PRELOAD: x}",
		"image: i, privileged: true", "image: i, docker_options: [pid=host]", "image: i, network_name: inner"}
	for _, user := range []string{"root", "ROOT", "toor", "root@corp", "0", "00", "+0", "-0", "-1", "0x0", "0:0", "root:root", "nobody:0", "#0", "4294967296", "007"} {
		keys = append(keys, fmt.Sprintf("image: i, user: %q", user))
	}
	for i, key := range keys {
		job := fmt.Sprintf("{name: j%d, command: x, %s}", i, key)
		wantError(t, r.applyAs(ana, "[{name: fine, command: x}, "+job+"]"), ErrForbidden, "only an admin")
		check(t, r.applyAs(operator, job))
	}
	wantError(t, second(r.Job("fine")), ErrNotFound, "")
	for _, key := range []string{"owner: ana", "user: www-data", "user: '1000'", "user: rootless", "env: {PATH: x}", "image: i, env: {CLASSPATH: x}",
		"image: i, force_pull: true, task_env: {MESOS_TASK_ID: '${TENDER_TASK_ID}'}"} {
		check(t, r.applyAs(ana, "{name: fine, command: x, "+key+"}"))
	}
	for _, by := range []access.Caller{{}, {Level: access.Admin}, {User: "ana"}, {User: "ana", Level: access.Read}} {
		wantError(t, r.applyAs(by, "{name: fine, command: y}"), ErrForbidden, "level submit")
	}
}

func TestASubmittersJobWithoutAUserNeverRunsAsRoot(t *testing.T) {
	for _, c := range []struct{ defaultUser, runs, want string }{
		{"svc", "command: x", ""}, {"root", "command: x", "nobody"}, {"0", "command: x", "nobody"}, {"svc", "image: i", "nobody"},
	} {
		r := startWithUser(t, c.defaultUser)
		for _, by := range []access.Caller{ana, operator, ana} {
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
		second(r.Scale(ctx, ana, "web", 9, 0)), second(r.StartRun(ctx, ana, "fix", client.RunRequest{})), second(r.SetSecret(ctx, ana, "", "s", []byte("two"))),
	} {
		wantError(t, err, ErrForbidden, "only an admin")
	}
	run, err := r.StartRun(ctx, operator, "fix", client.RunRequest{})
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
		for n, by := range []access.Caller{ana, bo} {
			both.Go(func() {
				refusals[n] = second(r.Apply(t.Context(), by, []jobs.Spec{{Name: name, Command: by.User}}, nil, false))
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
	list := func(by access.Caller) (text string) {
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

func TestOnlyAnAdminAsksForWhatMesosDoesAsRoot(t *testing.T) {
	const (
		web     = "image: i, ports: [{name: http}], health: {http: /}"
		checked = "health: {command: 'true'}"
		mounted = "role: prod, persistent: {path: data, size: 8}, volumes: [{host: data, container: /data}]"
	)
	for _, c := range []struct{ containerizer, keys, refusal string }{
		{"mesos", "image: i, " + checked, "health.command"}, {"docker", "image: i, " + checked, ""},
		{"mesos", checked, ""}, {"mesos", web, ""},
		{"docker", web + ", env: {CURL_HOME: x}", "CURL_HOME"}, {"mesos", web + ", env: {XDG_CONFIG_HOME: x}", "XDG_CONFIG_HOME"},
		{"docker", web + ", secrets: {SSLKEYLOGFILE: s}", "SSLKEYLOGFILE"},
		{"docker", web + ", env: {http_proxy: x}", "http_proxy"}, {"docker", web + ", env: {ALL_PROXY: x}", "ALL_PROXY"},
		{"docker", web + ", env: {NO_PROXY: x, TRUST_PROXY: x}", ""}, {"docker", "image: i, env: {http_proxy: x}", ""},
		{"docker", "env: {CURL_HOME: x}", ""},
		{"docker", mounted, "without an image"}, {"mesos", mounted, "without an image"}, {"docker", "image: i, " + mounted, ""},
	} {
		t.Run(c.containerizer+" "+c.keys, func(t *testing.T) {
			config := configFor(t, absentMaster(t))
			config.User, config.Containerizer, config.Roles = "svc", c.containerizer, []string{"*", "prod"}
			r, job := start(t, config), "{name: a, owner: ana, command: x, "+c.keys+"}"
			check(t, second(r.SetSecret(t.Context(), ana, "", "s", []byte("v"))))
			if c.refusal == "" {
				check(t, r.applyAs(ana, job))
				return
			}
			wantError(t, r.applyAs(ana, job), ErrForbidden, c.refusal)
			check(t, r.applyAs(operator, job))
		})
	}
}

const briskly = "rollout: {min_healthy: 0s}, leave_delay: 0s"

// startOnAnAgent gives ana and bo a secret s each.
func startOnAnAgent(t *testing.T) *running {
	config := configFor(t, startCluster(t, `agents: [{resources: "cpus:2;mem:1024"}]`, true).URL())
	config.User = "svc"
	r := start(t, config)
	for _, by := range []access.Caller{ana, bo} {
		check(t, second(r.SetSecret(t.Context(), by, "", "s", []byte("one"))))
	}
	return r
}

func TestASecretOfAnAdminOnlyVersionInUseIsAnAdminsToChange(t *testing.T) {
	for name, first := range map[string]string{"stable": briskly, "only with a live task": "rollout: {min_healthy: 5m}, leave_delay: 0s"} {
		t.Run(name, func(t *testing.T) {
			r := startOnAnAgent(t)
			set := func(by access.Caller) error { return second(r.SetSecret(t.Context(), by, "ana", "s", []byte("two"))) }
			r.apply("{name: web, command: x, owner: ana, user: root, secrets: {S: s}, " + first + "}")
			await(t, func() (client.Job, error) { return r.Job("web") }, func(j client.Job) bool {
				return j.Running == 1 && (first != briskly || j.State == client.Healthy)
			})
			r.apply("{name: web, command: x, resources: {cpus: 99}, " + briskly + "}") // which never starts
			wantError(t, set(ana), ErrForbidden, "version 1 in use")
			check(t, set(operator))
			r.apply("{name: web, command: x, " + briskly + "}")
			until(t, func() bool { return set(ana) == nil })
		})
	}
}

func TestANewOwnerWaitsUntilTheOldOwnersVersionsAreOutOfUse(t *testing.T) {
	r, ctx := startOnAnAgent(t), t.Context()
	check(t, r.applyAs(bo, "{name: web, command: x, instances: 2, secrets: {S: s}, "+briskly+"}"))
	r.waitState("web", client.Healthy)
	r.apply("{name: web, command: y, instances: 2, owner: ana, rollout: {canary: 1, min_healthy: 0s}, leave_delay: 0s}")
	for _, err := range []error{
		second(r.Scale(ctx, ana, "web", 3, 0)), second(r.Pause(ctx, ana, "web", true, 0)),
		second(r.Restart(ctx, ana, "web", 0)), r.applyAs(ana, "{name: web, command: z, instances: 3}"),
	} {
		wantError(t, err, ErrForbidden, "version 1 in use, which belongs to bo")
	}
	if t.Failed() {
		return
	}
	wantError(t, second(r.Scale(ctx, bo, "web", 3, 0)), ErrForbidden, "belongs to ana")
	check(t, second(r.Promote(ctx, operator, "web", 0)))
	until(t, func() bool { return second(r.Scale(ctx, ana, "web", 3, 0)) == nil })
}

func TestAJobThatOnlyChangesHandsBecomesTheNewOwnersToScale(t *testing.T) {
	r := startOnAnAgent(t)
	check(t, r.applyAs(bo, "{name: web, command: x, "+briskly+"}"))
	r.waitState("web", client.Healthy)
	r.apply("{name: web, command: x, owner: ana, " + briskly + "}")
	until(t, func() bool { return second(r.Scale(t.Context(), ana, "web", 2, 0)) == nil })
	check(t, r.applyAs(ana, "{name: web, command: y, instances: 2, rollout: {canary: 1, min_healthy: 0s}, leave_delay: 0s}"))
	check(t, second(r.Promote(t.Context(), ana, "web", 0)))
}

func TestARevertGivesAJobBackToTheStableVersionsOwner(t *testing.T) {
	r := startOnAnAgent(t)
	check(t, r.applyAs(bo, "{name: web, command: x, "+briskly+"}"))
	r.waitState("web", client.Healthy)
	r.apply("{name: web, command: x, owner: ana, resources: {cpus: 99}, rollout: {min_healthy: 0s, deadline: 1s, auto_revert: true}}")
	until(t, func() bool { return r.spec("web").Owner == "bo" })
	wantError(t, second(r.Scale(t.Context(), ana, "web", 2, 0)), ErrForbidden, "belongs to bo")
	check(t, second(r.Scale(t.Context(), bo, "web", 2, 0)))
}
