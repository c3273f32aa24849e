package executor

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

const (
	// innerSandbox is where Mesos mounts the sandbox in a container by default.
	innerSandbox = "/mnt/mesos/sandbox"
	// bridgeName is the one CNI network that the agents have. It stands for the engine's bridge.
	bridgeName = "mesos-bridge"
)

// Image is the one that the task runs in, or empty.
func Image(task *protos.TaskInfo) string {
	if task.Container.GetType() == protos.ContainerInfo_DOCKER {
		return task.Container.GetDocker().GetImage()
	}
	return task.Container.GetMesos().GetImage().GetDocker().GetName()
}

// checkWithoutImage refuses what a plain process on this machine cannot be given.
func checkWithoutImage(info *protos.ContainerInfo) error {
	switch {
	case info == nil:
		return nil
	case info.GetType() == protos.ContainerInfo_DOCKER || info.Mesos.GetImage() != nil:
		return errors.New("the container names no Docker image")
	case len(info.Volumes) > 0:
		return errors.New("the local cluster mounts volumes only into a task with an image: give it one, or use the host's paths")
	case info.Hostname != nil || slices.ContainsFunc(info.NetworkInfos, func(n protos.NetworkInfo) bool { return n.Name != nil }):
		return errors.New("the local cluster gives a network or a hostname only to a task with an image")
	}
	return nil
}

// limitOptions set no CPU quota, as Mesos by default. The Docker containerizer's executor
// runs outside the container, so only Mesos's own counts in the executor's share.
func (c *container) limitOptions() []string {
	const leastShares, leastMiB = 2, 32
	limits := offers.FromProto(c.task.Resources).Scalars()
	if !c.byDocker {
		limits = limits.Add(Share)
	}
	return []string{
		fmt.Sprintf("--cpu-shares=%d", max(int64(limits.Get("cpus").Float()*1024), leastShares)),
		fmt.Sprintf("--memory=%d", int64(max(limits.Get("mem").Float(), leastMiB)*(1<<20))),
	}
}

func networkOf(info *protos.ContainerInfo) (name string, ports []protos.NetworkInfo_PortMapping, err error) {
	if info.GetType() == protos.ContainerInfo_MESOS {
		name = "host"
		for _, network := range info.NetworkInfos {
			if network.Name == nil {
				continue
			}
			if *network.Name != bridgeName || name != "host" {
				return "", nil, fmt.Errorf("cannot join the CNI network %q: the local cluster has only %s, to be joined once", *network.Name, bridgeName)
			}
			name, ports = "bridge", network.PortMappings
		}
		return name, ports, nil
	}
	for _, p := range info.Docker.PortMappings {
		ports = append(ports, protos.NetworkInfo_PortMapping(p))
	}
	if kind := info.Docker.GetNetwork(); kind != protos.ContainerInfo_DockerInfo_USER {
		return strings.ToLower(kind.String()), ports, nil
	}
	if len(info.NetworkInfos) != 1 || info.NetworkInfos[0].Name == nil {
		return "", nil, errors.New("the network USER needs exactly one network_infos, with a name")
	}
	return *info.NetworkInfos[0].Name, ports, nil
}

func (c *container) networkOptions() ([]string, error) {
	info := c.task.Container
	network, ports, err := networkOf(info)
	switch {
	case err != nil:
		return nil, err
	case network == "host" && info.Hostname != nil:
		return nil, errors.New("a container on the host's network cannot have a hostname")
	case (network == "host" || network == "none") && len(ports) > 0:
		return nil, fmt.Errorf("ports cannot be mapped on the network %s", network)
	}
	options := []string{"--network=" + network}
	if info.Hostname != nil {
		options = append(options, "--hostname="+*info.Hostname)
	}
	host := c.site.PublishIP
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	own := offers.FromProto(c.task.Resources).Ports()
	for _, p := range ports {
		if !own.Contains(offers.Ranges{{Begin: uint64(p.HostPort), End: uint64(p.HostPort)}}) {
			return nil, fmt.Errorf("the port %d is mapped, but is not among the task's resources", p.HostPort)
		}
		options = append(options, fmt.Sprintf("--publish=%s:%d:%d/%s", host, p.HostPort, p.ContainerPort, strings.ToLower(cmp.Or(p.GetProtocol(), "tcp"))))
	}
	return options, nil
}

// mountOption is CSV, unlike --volume, so a path may hold any character.
func mountOption(source, target string, readOnly bool) string {
	var text strings.Builder
	// Writing to a Builder cannot fail.
	_ = csv.NewWriter(&text).WriteAll([][]string{{"type=bind", "source=" + source, "target=" + target, fmt.Sprint("readonly=", readOnly)}})
	return "--mount=" + strings.TrimSuffix(text.String(), "\n")
}

func (c *container) mountOptions() ([]string, error) {
	options := []string{mountOption(c.site.Sandbox, innerSandbox, false)}
	for _, v := range c.site.Volumes {
		if v.mountable() {
			options = append(options, mountOption(v.Source, path.Join(innerSandbox, v.Path), v.ReadOnly))
		}
	}
	for _, v := range c.task.Container.Volumes {
		source, target, readOnly := v.GetHostPath(), v.ContainerPath, v.GetMode() == protos.Volume_RO
		if !path.IsAbs(target) {
			target = path.Join(innerSandbox, target)
		}
		if !path.IsAbs(source) {
			if !filepath.IsLocal(source) || c.byDocker && !path.IsAbs(v.ContainerPath) {
				return nil, fmt.Errorf("the relative host_path %q must stay in the sandbox, and needs an absolute container_path", source)
			}
			source = c.site.hostPath(source)
			if err := os.MkdirAll(source, 0o755); err != nil && !exists(source) {
				return nil, err
			}
		}
		if c.byDocker && !exists(source) {
			// Only --volume has the engine make the directory, as under Mesos's Docker containerizer.
			options = append(options, fmt.Sprintf("--volume=%s:%s:%s", source, target, strings.ToLower(v.GetMode().String())))
		} else {
			options = append(options, mountOption(source, target, readOnly))
		}
	}
	return options, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// imageDefaults is what an image says of how to run it.
type imageDefaults struct {
	Entrypoint, Cmd []string
	WorkingDir      string
}

// commandOptions ends the command line. Without a shell, Mesos's Docker containerizer hands value
// and arguments to the image's entrypoint; its own runs value, with arguments that begin at argv[0].
func (c *container) commandOptions(defaults imageDefaults) ([]string, error) {
	command := c.task.Command
	var program *string
	args := command.Arguments
	switch {
	case command.GetShell() && command.Value == nil:
		return nil, errors.New("a shell command needs a value")
	case command.GetShell():
		program, args = new("/bin/sh"), []string{"-c", *command.Value}
	case c.byDocker && command.Value != nil:
		args = append([]string{*command.Value}, args...)
	case command.Value != nil:
		program, args = command.Value, args[min(1, len(args)):]
	case !c.byDocker && len(args) > 0 && len(defaults.Entrypoint) == 0 && len(defaults.Cmd) > 0:
		program = &defaults.Cmd[0]
	}
	var options []string
	if program != nil {
		options = append(options, "--entrypoint="+*program)
	}
	return slices.Concat(options, []string{"--", Image(c.task)}, args), nil
}

var (
	variableName = regexp.MustCompile(`^[!"$-<>-~][!-<>-~]*$`)
	steersDocker = regexp.MustCompile(`^(DOCKER_.*|HOME|PATH)$`)
)

// passVariables must be called while cmd has only options. It keeps the values
// out of its arguments, which every user of the machine can read: they go as a file
// on standard input or, if they do not fit on a line of one, in the command's environment.
func passVariables(cmd *exec.Cmd, variables map[string]string) error {
	var file strings.Builder
	cmd.Args, cmd.Env = append(cmd.Args, "--env-file=/dev/stdin"), os.Environ()
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		switch line := name + "=" + variables[name]; {
		case !variableName.MatchString(name) || !utf8.ValidString(line) || strings.Contains(line, "\x00"):
			return fmt.Errorf("variable %q: Docker takes only a name without blanks, and a value in UTF-8 without NUL", name)
		case !strings.ContainsAny(line, "\r\n") && len(line) < bufio.MaxScanTokenSize-1:
			file.WriteString(line + "\n")
		case steersDocker.MatchString(name):
			return fmt.Errorf("variable %s: its value must be one line, of under 64 KiB", name)
		default:
			cmd.Args, cmd.Env = append(cmd.Args, "--env="+name), append(cmd.Env, line)
		}
	}
	cmd.Stdin = strings.NewReader(file.String())
	return nil
}
