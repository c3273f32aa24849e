package executor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tender/tender/internal/localcluster/fetch"
	"github.com/tender/tender/internal/localcluster/proctree"
	"github.com/tender/tender/protos"
)

// workplace is what a task's command and its health checks share.
type workplace struct {
	env                   map[string]string
	stdin, stdout, stderr *os.File
}

// prepare moves this process into the sandbox, and fetches as the task's user, so
// that a task can fetch only what its user may read. Then it creates the task's
// container or, if that is nil, becomes that user.
func prepare(ctx context.Context, task *protos.TaskInfo, site Site, c *container) (*workplace, error) {
	if err := errors.Join(proctree.AdoptOrphans(), os.Chdir(site.Sandbox)); err != nil {
		return nil, err
	}
	user, err := lookUp(site.User)
	if err != nil {
		return nil, fmt.Errorf("run as user %q: %w", site.User, err)
	}
	variables := site.Env
	if c == nil {
		if err := checkWithoutImage(task.Container); err != nil {
			return nil, err
		}
		variables = slices.Concat(os.Environ(), variables, []string{"MESOS_SANDBOX=" + site.Sandbox, "MESOS_DIRECTORY=" + site.Sandbox, "PWD=" + site.Sandbox})
		if user.foreign() {
			variables = append(variables, "HOME="+user.home, "USER="+user.name, "LOGNAME="+user.name)
		}
	}
	w := &workplace{env: map[string]string{}}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		w.env[name] = value
	}
	undo, err := user.assume(site.Volumes)
	if err != nil {
		return nil, fmt.Errorf("run as user %q: %w", site.User, err)
	}
	if err := errors.Join(w.furnish(task.Command, site.Volumes, c != nil), undo()); err != nil {
		return nil, err
	}
	if c == nil {
		// Programs are looked up on the task's PATH.
		return w, errors.Join(user.become(), os.Setenv("PATH", w.env["PATH"]))
	}
	if err = c.create(ctx, w.env, user); err != nil {
		fmt.Fprintln(w.stderr, err)
	}
	return w, err
}

func (w *workplace) furnish(command *protos.CommandInfo, volumes []Volume, mounted bool) error {
	if err := w.openStreams(); err != nil {
		return err
	}
	if err := errors.Join(addVariables(w.env, command), w.placeVolumes(volumes, mounted)); err != nil {
		return err
	}
	sandbox, err := os.OpenRoot(".")
	if err != nil {
		return err
	}
	defer sandbox.Close()
	for i := range command.URIs {
		if err := fetch.Into(sandbox, &command.URIs[i]); err != nil {
			err = fmt.Errorf("fetch URI %d of %d: %w", i+1, len(command.URIs), err)
			logLikeMesos(w.stderr, 'E', err.Error())
			return err
		}
	}
	return nil
}

func (w *workplace) openStreams() error {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_APPEND
	var in, out, err error
	w.stdin, in = os.Open(os.DevNull)
	w.stdout, out = os.OpenFile("stdout", flags, 0o644)
	w.stderr, err = os.OpenFile("stderr", flags, 0o644)
	return errors.Join(in, out, err)
}

func addVariables(env map[string]string, command *protos.CommandInfo) error {
	for _, v := range command.Environment.GetVariables() {
		switch {
		case v.GetType() != protos.Environment_Variable_SECRET:
			env[v.Name] = v.GetValue()
		case v.Secret.Value != nil:
			env[v.Name] = string(v.Secret.Value.Data)
		default:
			return fmt.Errorf("variable %s: the local cluster has no secret store, so give the secret by value", v.Name)
		}
	}
	return nil
}

// start runs a command in a process group of its own. The supervisor reaps it.
func (w *workplace) start(command *protos.CommandInfo, stdout *os.File) (pid int, err error) {
	if command.Value == nil {
		return 0, errors.New("the command has no value")
	}
	program, args := "/bin/sh", []string{"sh", "-c", *command.Value}
	if !command.GetShell() {
		if program, err = exec.LookPath(*command.Value); err != nil && !errors.Is(err, exec.ErrDot) {
			return 0, err
		}
		if args = command.Arguments; len(args) == 0 {
			args = []string{program}
		}
	}
	variables := maps.Clone(w.env)
	if err := addVariables(variables, command); err != nil {
		return 0, err
	}
	var env []string
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = append(env, name+"="+variables[name])
	}
	pid, err = syscall.ForkExec(program, args, &syscall.ProcAttr{
		Env: env, Files: []uintptr{w.stdin.Fd(), stdout.Fd(), w.stderr.Fd()},
		Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		return 0, fmt.Errorf("run %s: %w", program, err)
	}
	return pid, nil
}

// logLikeMesos adds an entry to a task's stderr, which in Mesos is also its executor's log. The level is I, W or E.
func logLikeMesos(stderr *os.File, level rune, message string) {
	fmt.Fprintf(stderr, "%c%s %5d executor.cpp:1] %s\n", level, time.Now().Format("0102 15:04:05.000000"), os.Getpid(), message)
}
