package scheduler

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/tender/tender/jobs"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// bridgeNetwork is the CNI network that stands for a bridge in Mesos's own
// containerizer, which has none built in. Marathon's clusters have it by this name.
const bridgeNetwork = "mesos-bridge"

// usesDocker is false for a job without an image, which the Docker containerizer does not take.
func (c *Core) usesDocker(spec *jobs.Spec) bool {
	return spec.Image != "" && c.config.Containerizer != "mesos"
}

// foundNoDocker reports whether a task ends as it does on an agent without the Docker containerizer,
// which says why only in its own log. An agent that restarts says the same of tasks that it has lost.
func (c *Core) foundNoDocker(t *task, end tasks.Step) bool {
	return end.State == tasks.Failed && end.Message == "Abnormal executor termination: unknown container" &&
		(t.State() == tasks.Launched || t.State() == tasks.Staging) && t.job != nil && c.usesDocker(&t.job.active.spec)
}

// checkContainer refuses a job that the containerizer would not run as it is written.
func (c *Core) checkContainer(spec *jobs.Spec) error {
	if c.usesDocker(spec) && spec.Resources["gpus"] > 0 {
		return errors.New("resources.gpus: Mesos's Docker containerizer passes no GPU to a container; " +
			"remove them or the image, or run the server with the containerizer mesos")
	}
	if !c.usesDocker(spec) && (spec.Privileged || len(spec.DockerOptions) > 0) {
		return errors.New("privileged and docker_options: Mesos's own containerizer has neither; " +
			"remove them, or run the server with the containerizer docker")
	}
	return nil
}

// commandInfo says what to run, without the environment. Args means the same
// with any image, although the two containerizers read a CommandInfo differently.
func commandInfo(spec *jobs.Spec, docker bool) protos.CommandInfo {
	switch {
	case spec.Command != "":
		return protos.CommandInfo{Value: &spec.Command}
	case len(spec.Args) == 0:
		return protos.CommandInfo{Shell: new(false), Arguments: spec.ImageArgs} // for the image's own entrypoint
	case docker:
		// Both value and arguments would go to the image's entrypoint, so dockerInfo replaces that.
		return protos.CommandInfo{Shell: new(false), Arguments: spec.Args[1:]}
	default:
		return protos.CommandInfo{Shell: new(false), Value: &spec.Args[0], Arguments: spec.Args}
	}
}

// containerInfo lacks the port mappings, and is nil for a plain process. A
// persistent volume needs no entry: both containerizers mount it in the sandbox.
func containerInfo(spec *jobs.Spec, docker bool) *protos.ContainerInfo {
	if spec.Image == "" && len(spec.Volumes) == 0 {
		return nil
	}
	info := &protos.ContainerInfo{Type: new(protos.ContainerInfo_MESOS)}
	for _, v := range spec.Volumes {
		mode := protos.Volume_RW
		if v.ReadOnly {
			mode = protos.Volume_RO
		}
		// Both containerizers look for a relative host path in the sandbox.
		info.Volumes = append(info.Volumes, protos.Volume{Mode: &mode, HostPath: &v.Host, ContainerPath: v.Container})
	}
	switch {
	case docker:
		info.Type, info.Docker = new(protos.ContainerInfo_DOCKER), dockerInfo(spec)
		if spec.NetworkName != "" {
			info.Docker.Network, info.NetworkInfos = new(protos.ContainerInfo_DockerInfo_USER), []protos.NetworkInfo{{Name: &spec.NetworkName}}
		}
	case spec.Image != "":
		image := &protos.Image{Type: new(protos.Image_DOCKER), Docker: &protos.Image_Docker{Name: spec.Image}}
		if spec.ForcePull {
			image.Cached = new(false)
		}
		info.Mesos = &protos.ContainerInfo_MesosInfo{Image: image}
		if spec.Network == jobs.Bridge {
			info.NetworkInfos = []protos.NetworkInfo{{Name: new(cmp.Or(spec.NetworkName, bridgeNetwork))}}
		}
	}
	return info
}

func dockerInfo(spec *jobs.Spec) *protos.ContainerInfo_DockerInfo {
	info := &protos.ContainerInfo_DockerInfo{Image: spec.Image, Network: new(protos.ContainerInfo_DockerInfo_HOST)}
	if spec.Network == jobs.Bridge {
		info.Network = new(protos.ContainerInfo_DockerInfo_BRIDGE)
	}
	if len(spec.Args) > 0 {
		info.Parameters = append(info.Parameters, protos.Parameter{Key: "entrypoint", Value: spec.Args[0]})
	}
	// The command's user only comes to own the sandbox. Docker is not told of it.
	if spec.User != "" {
		info.Parameters = append(info.Parameters, protos.Parameter{Key: "user", Value: spec.User})
	}
	for _, option := range spec.DockerOptions {
		name, value, _ := strings.Cut(option, "=")
		info.Parameters = append(info.Parameters, protos.Parameter{Key: name, Value: value})
	}
	if spec.Privileged {
		info.Privileged = &spec.Privileged
	}
	if spec.ForcePull {
		info.ForcePullImage = &spec.ForcePull
	}
	return info
}

// secretVariable keeps the value out of plain variables where it can. The Docker
// containerizer would set a variable of type SECRET to "".
func secretVariable(name string, value []byte, docker bool) protos.Environment_Variable {
	if docker || len(value) == 0 {
		return variable(name, string(value))
	}
	secret := &protos.Secret{Type: new(protos.Secret_VALUE), Value: &protos.Secret_Value{Data: value}}
	return protos.Environment_Variable{Name: name, Type: new(protos.Environment_Variable_SECRET), Secret: secret}
}

// healthCheck lacks the port's number, unless the job gives that in place of a name.
func healthCheck(h *jobs.Health) *protos.HealthCheck {
	check := &protos.HealthCheck{
		// Mesos would wait 15 s for the first check. The grace period covers a slow start.
		DelaySeconds: new(0.0), IntervalSeconds: seconds(h.Interval), TimeoutSeconds: seconds(h.Timeout),
		GracePeriodSeconds: seconds(h.Grace), ConsecutiveFailures: new(uint32(*h.Failures)),
	}
	switch {
	case h.HTTP != "":
		check.Type, check.HTTP = new(protos.HealthCheck_HTTP), &protos.HealthCheck_HTTPCheckInfo{Port: uint32(h.PortNumber), Path: &h.HTTP}
		if h.TLS {
			check.HTTP.Scheme = new("https")
		}
	case h.TCP:
		check.Type, check.TCP = new(protos.HealthCheck_TCP), &protos.HealthCheck_TCPCheckInfo{Port: uint32(h.PortNumber)}
	default:
		// It inherits the task's variables from the executor, or from the container.
		check.Type, check.Command = new(protos.HealthCheck_COMMAND), &protos.CommandInfo{Value: &h.Command}
	}
	return check
}

func seconds(d *jobs.Duration) *float64 { return new(time.Duration(*d).Seconds()) }
