package server

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/tasks"
)

// The checks here read the core, so that they hold only under the lock. A write
// makes them in the same turn as its change.

// unprivileged stands in where a job that names no user would run as root.
const unprivileged = "nobody"

// maxOwner is the length of the longest owner that a job may have.
const maxOwner = 128

// canOwn reports whether a job's owner could be so named.
func canOwn(user string) bool {
	return user != "" && len(user) <= maxOwner && utf8.ValidString(user) &&
		!strings.ContainsFunc(user, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
}

func needs(by access.Caller, level access.Level) error {
	if !canOwn(by.User) || !by.Level.Includes(level) {
		return errorf(ErrForbidden, "this needs a user of level %s, and the caller is %.60q of level %q", level, by.User, by.Level)
	}
	return nil
}

// owns lets through a job's owner, and admins.
func (f *Framework) owns(by access.Caller, name string) error {
	if by.Level == access.Admin {
		return nil
	}
	job, err := f.findJob(name)
	if err == nil && job.Spec.Owner != by.User {
		err = errorf(ErrForbidden, "job %s belongs to %s, not to %s: ask its owner or an admin", name, cmp.Or(job.Spec.Owner, "no user"), by.User)
	}
	return err
}

// ownsTask is owns for a task's job. A task in doubt can outlive its job, and does
// not pass to whoever takes the name next.
func (f *Framework) ownsTask(by access.Caller, task tasks.Task) error {
	if err := f.owns(by, task.Job); err != nil || by.Level == access.Admin {
		return err
	}
	if job, _ := f.core.Job(task.Job); task.History[0].Time < job.Created.UnixNano() {
		return errorf(ErrForbidden, "task %s is of an earlier job of that name: ask an admin", task.ID)
	}
	return nil
}

// mayStart is the check for whatever makes a job start new tasks, or other ones.
// What an admin has allowed for one spec is not its owner's to vary or multiply,
// and nor is what an earlier owner ran, with that owner's secrets.
func (f *Framework) mayStart(by access.Caller, name string) error {
	if err := f.owns(by, name); err != nil || by.Level == access.Admin {
		return err
	}
	job, _ := f.core.Job(name)
	if privilege := f.privilegeInUse(job, func(jobs.Spec) bool { return true }); privilege != "" {
		return errorf(ErrForbidden, "job %s %s, so only an admin may change or run it; its owner may kill its tasks and delete it", name, privilege)
	}
	if v, found := f.otherOwnersVersion(job); found {
		return errorf(ErrForbidden, "job %s still has version %d in use, which belongs to %s, so only an admin may change or run it until that is replaced",
			name, v.Version, cmp.Or(v.Spec.Owner, "no user"))
	}
	return nil
}

// otherOwnersVersion finds a version in use whose owner is not the job's.
func (f *Framework) otherOwnersVersion(job scheduler.JobView) (scheduler.VersionView, bool) {
	history, _ := f.core.History(job.Name) // the job exists
	for _, v := range slices.Backward(history) {
		if v.Spec.Owner == job.Spec.Owner || !f.inUse(job, v.Version) {
			continue
		}
		// A job without secrets changes hands without new tasks. Those keep their version's
		// number for as long as they run, yet are just what the new owner's version would start.
		fingerprint := v.Spec.Fingerprint()
		takenOver := slices.ContainsFunc(history, func(own scheduler.VersionView) bool {
			return own.Spec.Owner == job.Spec.Owner && own.Spec.Fingerprint() == fingerprint
		})
		if !takenOver || mayLaunch(job, v.Version) {
			return v, true
		}
	}
	return scheduler.VersionView{}, false
}

// privilegeInUse is privilege for those versions of a job that are in use and that matter.
// A pause or a revert starts more of the stable version, and a held rollout keeps old tasks.
func (f *Framework) privilegeInUse(job scheduler.JobView, matters func(jobs.Spec) bool) string {
	history, _ := f.core.History(job.Name) // the job exists
	for _, v := range slices.Backward(history) {
		if !matters(v.Spec) {
			continue
		}
		switch privilege := f.privilege(v.Spec); {
		case privilege == "":
		case v.Version == job.Version:
			return privilege
		case f.inUse(job, v.Version):
			return fmt.Sprintf("still has version %d in use, which %s", v.Version, privilege)
		}
	}
	return ""
}

// mayLaunch reports whether an older version can still get new tasks: as the stable one, or in a run under way.
func mayLaunch(job scheduler.JobView, version uint64) bool {
	return job.Rollout != nil && job.Rollout.Stable == version || job.Run != nil && job.Run.Version == version && job.Run.Ended == 0
}

// inUse reports whether a version can get new tasks, or has one that may be running.
func (f *Framework) inUse(job scheduler.JobView, version uint64) bool {
	if mayLaunch(job, version) {
		return true
	}
	return slices.ContainsFunc(f.core.Census(job.Name), func(c scheduler.Cohort) bool { return c.Version == version })
}

// mayReturnTo holds a rollback to what admit asks of an apply.
func (f *Framework) mayReturnTo(by access.Caller, v scheduler.VersionView) error {
	if by.Level == access.Admin {
		return nil
	}
	if v.Spec.Owner != by.User {
		return errorf(ErrForbidden, "version %d of job %s belonged to %s, so only an admin may go back to it", v.Version, v.Spec.Name, cmp.Or(v.Spec.Owner, "no user"))
	}
	if privilege := f.privilege(v.Spec); privilege != "" {
		return errorf(ErrForbidden, "version %d of job %s %s, so only an admin may go back to it", v.Version, v.Spec.Name, privilege)
	}
	return f.mayFollow(by, v.Spec)
}

// admit returns normalized specs with their owners and users settled, if the caller may apply them all.
func (f *Framework) admit(by access.Caller, specs []jobs.Spec) ([]jobs.Spec, error) {
	specs = slices.Clone(specs)
	for i := range specs {
		spec := &specs[i]
		present, exists := f.core.Job(spec.Name)
		// An admin who applies a user's file does not thereby take the job, nor make it root's.
		spec.Owner = cmp.Or(spec.Owner, present.Spec.Owner, by.User)
		confined := by.Level != access.Admin || spec.Owner != by.User && present.Spec.User == unprivileged
		if confined && spec.User == "" && f.mayBeRoot(*spec) {
			spec.User = unprivileged
		}
		if exists {
			if err := cmp.Or(f.mayStart(by, spec.Name), suitsWaitingRuns(present, *spec)); err != nil {
				return nil, err
			}
		}
		if by.Level == access.Admin {
			continue
		}
		if spec.Owner != by.User {
			return nil, errorf(ErrForbidden, "job %s names the owner %s, and only an admin may name another than %s", spec.Name, spec.Owner, by.User)
		}
		if privilege := f.privilege(*spec); privilege != "" {
			return nil, errorf(ErrForbidden, "job %s %s, which only an admin may ask for", spec.Name, privilege)
		}
		if err := f.mayFollow(by, *spec); err != nil {
			return nil, err
		}
	}
	return specs, nil
}

// mayFollow lets a job take on only parents of the caller's, as it keeps them from being
// deleted. One that an admin has given it may stay.
func (f *Framework) mayFollow(by access.Caller, spec jobs.Spec) error {
	for _, name := range spec.After {
		if parent, exists := f.core.Job(name); exists && parent.Spec.Owner != by.User && !slices.Contains(parent.Children, spec.Name) {
			return errorf(ErrForbidden, "job %s: after: %s belongs to %s, and only an admin may have a job run after another user's",
				spec.Name, name, cmp.Or(parent.Spec.Owner, "no user"))
		}
	}
	return nil
}

// Mesos gives a task's variables to its executor too, and for an image that runs
// on the agent as root. These choose what it, its libraries, Docker's client or the curl
// of its health checks load, run or write.
var steersExecutor = regexp.MustCompile(`^((LD|MESOS|LIBPROCESS|DOCKER|GLOG|GLIBC|MALLOC|OPENSSL|SASL|BASH|CURL|XDG)_|(PATH|HOME|TMPDIR|GCONV_PATH|LOCPATH|NLSPATH|SSLKEYLOGFILE)$)`)

// These choose where that curl connects to. Many images need them, so they count only with an HTTP check.
var steersCheck = regexp.MustCompile(`^(?i:http|https|ftp|ftps|all)_(?i:proxy)$`)

// privilege says what a spec does that only an admin may ask for, or is "".
func (f *Framework) privilege(spec jobs.Spec) string {
	for _, volume := range spec.Volumes {
		if spec.Persistent == nil || volume.Host != spec.Persistent.Path {
			return fmt.Sprintf("mounts the host path %.200q", volume.Host)
		}
		if spec.Image == "" {
			return fmt.Sprintf("mounts a volume without an image (so over the agent's own %.200q)", volume.Container)
		}
	}
	switch {
	case spec.Privileged:
		return "runs a privileged container"
	case len(spec.DockerOptions) > 0:
		return "has docker_options (which can give a container anything of its agent)"
	case spec.NetworkName != "":
		return fmt.Sprintf("joins the network %.60q (which may be meant to keep others out)", spec.NetworkName)
	}
	// The executor runs the check itself, in the task's mounts but not as its user. Docker's goes through docker exec.
	if spec.Image != "" && spec.Health != nil && spec.Health.Command != "" && f.config.Containerizer == "mesos" {
		return "has an image and health.command (which the mesos containerizer runs as root; use an http or tcp check instead)"
	}
	if privilege := cmp.Or(privilegedVariable(spec, spec.Env), privilegedVariable(spec, spec.Secrets), privilegedVariable(spec, spec.TaskEnv)); privilege != "" {
		return privilege
	}
	switch {
	case !f.mayBeRoot(spec):
		return ""
	case spec.User == "":
		return "names no user, and so may run as root"
	default:
		return fmt.Sprintf("runs as %.60q (root, or not plainly another user)", spec.User)
	}
}

// privilegedVariable is privilege for variables of a job's tasks.
func privilegedVariable[Value any](spec jobs.Spec, set map[string]Value) string {
	if spec.Image == "" {
		return ""
	}
	checksHTTP := spec.Health != nil && spec.Health.HTTP != ""
	for _, name := range slices.Sorted(maps.Keys(set)) {
		// MESOS_TASK_ID is a custom of frameworks. No part of Mesos reads it.
		if steersExecutor.MatchString(name) && name != "MESOS_TASK_ID" || checksHTTP && steersCheck.MatchString(name) {
			return fmt.Sprintf("has an image and sets %.60s (which also reaches Mesos's executor, run as root; set it in the command instead)", name)
		}
	}
	return ""
}

func (f *Framework) mayBeRoot(spec jobs.Spec) bool {
	if spec.User == "" && spec.Image != "" {
		return true // the image decides
	}
	return !plainlyNotRoot(cmp.Or(spec.User, f.config.User))
}

var (
	loginName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.@-]*$`)
	rootName  = regexp.MustCompile(`^(?i:root|toor)(@|$)`)
)

// plainlyNotRoot lists what is safe rather than what is not: Docker also takes
// 00, +0 and nobody:0, and an ID that overflows can become 0.
func plainlyNotRoot(user string) bool {
	if id, err := strconv.ParseInt(user, 10, 32); err == nil {
		return id > 0 && strconv.FormatInt(id, 10) == user
	}
	return loginName.MatchString(user) && !rootName.MatchString(user)
}
