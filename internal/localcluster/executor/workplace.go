package executor

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/tender/tender/internal/localcluster/fetch"
	"github.com/tender/tender/internal/localcluster/proctree"
	"github.com/tender/tender/protos"
)

// workplace is what a task's command and its health checks share.
type workplace struct {
	env                   map[string]string
	stdin, stdout, stderr *os.File
}

// prepare moves this process into the sandbox as the task's user, and fetches.
// So a task can fetch only what its user may read.
func prepare(launch order, command *protos.CommandInfo) (*workplace, error) {
	if err := errors.Join(proctree.AdoptOrphans(), os.Chdir(launch.Sandbox)); err != nil {
		return nil, err
	}
	w := &workplace{env: map[string]string{}}
	for _, variable := range append(os.Environ(), launch.Env...) {
		name, value, _ := strings.Cut(variable, "=")
		w.env[name] = value
	}
	if err := w.become(launch.User); err != nil {
		return nil, fmt.Errorf("run as user %q: %w", launch.User, err)
	}
	if err := w.openStreams(); err != nil {
		return nil, err
	}
	if err := addVariables(w.env, command); err != nil {
		return nil, err
	}
	sandbox, err := os.OpenRoot(".")
	if err != nil {
		return nil, err
	}
	defer sandbox.Close()
	for i := range command.URIs {
		if err := fetch.Into(sandbox, &command.URIs[i]); err != nil {
			err = fmt.Errorf("fetch URI %d of %d: %w", i+1, len(command.URIs), err)
			fmt.Fprintln(w.stderr, err)
			return nil, err
		}
	}
	// Programs are looked up on the task's PATH.
	return w, os.Setenv("PATH", w.env["PATH"])
}

func (w *workplace) openStreams() error {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_APPEND
	var in, out, err error
	w.stdin, in = os.Open(os.DevNull)
	w.stdout, out = os.OpenFile("stdout", flags, 0o644)
	w.stderr, err = os.OpenFile("stderr", flags, 0o644)
	return errors.Join(in, out, err)
}

func (w *workplace) become(name string) error {
	if name == "" {
		return nil
	}
	account, err := user.Lookup(name)
	if err != nil {
		return err
	}
	if account.Uid == strconv.Itoa(os.Getuid()) {
		return nil
	}
	if os.Geteuid() != 0 {
		return errors.New("only a local cluster that runs as root can change user")
	}
	groups, err := account.GroupIds()
	if err != nil {
		return err
	}
	var ids []int
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := strconv.Atoi(text)
		if err != nil {
			return err
		}
		ids = append(ids, id)
	}
	uid, gid := ids[0], ids[1]
	w.env["HOME"], w.env["USER"], w.env["LOGNAME"] = account.HomeDir, name, name
	return errors.Join(os.Chown(".", uid, gid), syscall.Setgroups(ids[2:]), syscall.Setgid(gid), syscall.Setuid(uid))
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
