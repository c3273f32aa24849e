package executor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/tender/tender/protos"
)

// container is a task on the Docker engine. The supervisor reaps every child, so
// once it has begun to, only its own goroutine may wait for a docker command.
type container struct {
	task     *protos.TaskInfo
	site     Site
	byDocker bool        // It stands for Mesos's Docker containerizer, not for its own.
	mayExist atomic.Bool // The engine may have something to remove.
	id       string
}

// containerState is a part of what `docker inspect` says.
type containerState struct {
	State struct {
		Status, Error string
		ExitCode      int
		OOMKilled     bool
	}
	HostConfig      struct{ NetworkMode string }
	NetworkSettings struct {
		Networks map[string]struct{ IPAddress string }
	}
}

// newContainer returns nil for a task without an image.
func newContainer(task *protos.TaskInfo, site Site) *container {
	if Image(task) == "" {
		return nil
	}
	return &container{task: task, site: site, byDocker: task.Container.GetType() == protos.ContainerInfo_DOCKER}
}

// create pulls the image if the engine lacks it.
func (c *container) create(ctx context.Context, env map[string]string, user account) error {
	network, badNetwork := c.networkOptions()
	mounts, badMounts := c.mountOptions()
	if err := errors.Join(badNetwork, badMounts); err != nil {
		return err
	}
	if _, err := docker("version", "--format={{.Server.Version}}"); err != nil {
		return fmt.Errorf("the image %s needs a Docker engine, and the local cluster found none: %w; start one, or run the task without an image", Image(c.task), err)
	}
	c.mayExist.Store(true)
	name := "tender-local-" + c.site.Run
	env["MESOS_SANDBOX"] = innerSandbox
	options := slices.Concat(c.limitOptions(), network, mounts)
	defaults, err := c.pull(ctx)
	if err != nil {
		return err
	}
	if info := c.task.Container; c.byDocker {
		env["MESOS_CONTAINER_NAME"] = name
		options = append(options, fmt.Sprint("--privileged=", info.Docker.GetPrivileged()))
		// The parameter "user" is the only way to choose one: this containerizer does not pass on the task's.
		for _, p := range info.Docker.Parameters {
			options = append(options, "--"+p.Key+"="+p.Value)
		}
	} else {
		// Under Mesos's own containerizer the command is not process 1, and a kill reaches its children too.
		env["TINI_KILL_PROCESS_GROUP"] = "1"
		options = append(options, "--init", fmt.Sprintf("--user=%d:%d", user.uid, user.gid), "--workdir="+cmp.Or(defaults.WorkingDir, innerSandbox))
	}
	// The output goes to the sandbox, so the engine need not keep a copy.
	cmd := c.createCommand(ctx, append(append([]string{"--log-driver=none"}, options...), "--name="+name))
	command, err := c.commandOptions(defaults)
	if err := errors.Join(err, passVariables(cmd, env)); err != nil {
		return err
	}
	cmd.Args = append(cmd.Args, command...)
	if c.id, err = output(cmd); err != nil && c.byDocker {
		return refusal{err}
	}
	return err
}

// refusal is why the engine made no container. Mesos's Docker containerizer leaves that
// in the task's stderr, and reports only the exit status of `docker run`.
type refusal struct{ error }

const refusedMessage = "Container exited with status 125"

// createCommand puts the labels last, where no parameter of the task overrides them.
func (c *container) createCommand(ctx context.Context, options []string) *exec.Cmd {
	for _, label := range c.site.labels() {
		options = append(options, "--label="+label)
	}
	return exec.CommandContext(ctx, "docker", append([]string{"create"}, options...)...)
}

// pull asks the registry if the task wants that, or the engine lacks the image.
func (c *container) pull(ctx context.Context) (defaults imageDefaults, err error) {
	always := c.task.Container.GetDocker().GetForcePullImage()
	if !c.byDocker {
		always = !c.task.Container.Mesos.Image.GetCached()
	}
	inspect := []string{"image", "inspect", "--format={{json .Config}}", "--", Image(c.task)}
	text, err := docker(inspect...)
	if err != nil || always {
		// Unlike `docker pull`, this does not take an image's ID for the name of one in a registry.
		pull := c.createCommand(ctx, nil)
		if always {
			pull.Args = append(pull.Args, "--pull=always")
		}
		pull.Args = append(pull.Args, "--", Image(c.task), "never-run")
		if _, err := output(pull); err != nil {
			return defaults, err
		}
		if text, err = docker(inspect...); err != nil {
			return defaults, err
		}
	}
	return defaults, json.Unmarshal([]byte(text), &defaults)
}

// leave starts a docker command for the supervisor to reap.
func leave(cmd *exec.Cmd, stdout, stderr *os.File) (pid int, err error) {
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = stdout, stderr, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	pid = cmd.Process.Pid
	return pid, cmd.Process.Release()
}

// start gives a process that copies the container's output and ends with it.
func (c *container) start(place *workplace) (pid int, err error) {
	return leave(exec.Command("docker", "start", "--attach", c.id), place.stdout, place.stderr)
}

// startCheck runs a health check's command inside the container.
func (c *container) startCheck(command *protos.CommandInfo, place *workplace) (pid int, err error) {
	args := []string{"sh", "-c", command.GetValue()}
	switch {
	case command.GetShell():
	case c.byDocker:
		args = append([]string{command.GetValue()}, command.Arguments...)
	default:
		args = append([]string{command.GetValue()}, command.Arguments[min(1, len(command.Arguments)):]...)
	}
	cmd := exec.Command("docker", "exec")
	if !c.byDocker { // The Docker containerizer does not pass on a check's variables.
		variables := map[string]string{}
		if err := errors.Join(addVariables(variables, command), passVariables(cmd, variables)); err != nil {
			return 0, err
		}
	}
	cmd.Args = append(append(cmd.Args, c.id), args...)
	return leave(cmd, place.stderr, place.stderr)
}

func (c *container) inspect() (state containerState, err error) {
	text, err := docker("container", "inspect", "--format={{json .}}", c.id)
	if err != nil {
		return state, err
	}
	return state, json.Unmarshal([]byte(text), &state)
}

// address is where the container's own ports are reached: empty on the host's network.
func (s containerState) address() (string, error) {
	if s.HostConfig.NetworkMode == "host" {
		return "", nil
	}
	if ip := s.NetworkSettings.Networks[s.HostConfig.NetworkMode].IPAddress; ip != "" {
		return ip, nil
	}
	return "", errors.New("the container has no address")
}

func (c *container) signal(sig syscall.Signal) error {
	_, err := docker("kill", fmt.Sprintf("--signal=%d", sig), c.id)
	return err
}

// ending says how the container ended, in the words of the containerizer that it stands for.
func (c *container) ending(killed bool) Report {
	const notStarted, signalled = 128, 128
	inspected, err := c.inspect()
	state := inspected.State
	r := Report{State: protos.TASK_FAILED}
	switch {
	case err != nil || state.Status == "running" || state.Status == "created" && state.Error == "":
		r.Message = "Failed to get exit status of container"
		return r
	case c.byDocker && state.Error != "" && state.ExitCode == notStarted:
		r.Message = refusedMessage
	case c.byDocker:
		r.Message = fmt.Sprintf("Container exited with status %d", state.ExitCode)
	case state.Error != "":
		return LaunchFailure(errors.New(state.Error))
	case state.OOMKilled && !killed:
		return Report{protos.TASK_FAILED, OutOfMemory, "Memory limit exceeded"}
	case killed && (state.ExitCode == signalled+int(syscall.SIGTERM) || state.ExitCode == signalled+int(syscall.SIGKILL)):
		r.Message = "Command " + describe(syscall.WaitStatus(state.ExitCode-signalled))
	default:
		r.Message = fmt.Sprintf("Command exited with status %d", state.ExitCode)
	}
	if state.ExitCode == 0 {
		r.State = protos.TASK_FINISHED
	}
	return r
}
