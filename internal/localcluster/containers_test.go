package localcluster

import (
	"strings"
	"testing"

	"github.com/tender/tender/protos"
)

const (
	byDocker = protos.ContainerInfo_DOCKER
	byMesos  = protos.ContainerInfo_MESOS
)

// inImage runs the arguments with the image's entrypoint.
func inImage(kind protos.ContainerInfo_Type, image string, args ...string) func(*protos.TaskInfo) {
	return func(i *protos.TaskInfo) {
		i.Command = &protos.CommandInfo{Shell: new(false), Arguments: args}
		i.Container = &protos.ContainerInfo{Type: &kind}
		if kind == byDocker {
			i.Container.Docker = &protos.ContainerInfo_DockerInfo{Image: image}
		} else {
			i.Container.Mesos = &protos.ContainerInfo_MesosInfo{Image: &protos.Image{Type: new(protos.Image_DOCKER), Docker: &protos.Image_Docker{Name: image}}}
		}
	}
}

func mounting(host, container string, mode protos.Volume_Mode) func(*protos.TaskInfo) {
	return func(i *protos.TaskInfo) {
		i.Container.Volumes = append(i.Container.Volumes, protos.Volume{HostPath: &host, ContainerPath: container, Mode: &mode})
	}
}

// bridged maps the port to 8080.
func bridged(port uint32) func(*protos.TaskInfo) {
	return func(i *protos.TaskInfo) {
		if docker := i.Container.Docker; docker != nil {
			docker.Network = new(protos.ContainerInfo_DockerInfo_BRIDGE)
			docker.PortMappings = []protos.ContainerInfo_DockerInfo_PortMapping{{HostPort: port, ContainerPort: 8080}}
		} else {
			i.Container.NetworkInfos = []protos.NetworkInfo{{
				Name: new("mesos-bridge"), PortMappings: []protos.NetworkInfo_PortMapping{{HostPort: port, ContainerPort: 8080}},
			}}
		}
	}
}

func TestContainersThatCannotRunSayWhy(t *testing.T) {
	t.Setenv("PATH", t.TempDir()) // No docker command.
	_, c := onOneAgent(t)
	type change = func(*protos.TaskInfo)
	docker, mesos := inImage(byDocker, "image"), inImage(byMesos, "image")
	noImage := func(i *protos.TaskInfo) { i.Container = &protos.ContainerInfo{Type: new(byMesos)} }
	for _, test := range []struct {
		state   protos.TaskState
		text    string
		changes []change
	}{
		{protos.TASK_ERROR, "needs the field docker", []change{docker, func(i *protos.TaskInfo) { i.Container.Docker = nil }}},
		{protos.TASK_ERROR, "parameter name", []change{docker, func(i *protos.TaskInfo) { i.Container.Docker.Parameters = []protos.Parameter{{Key: "name"}} }}},
		{protos.TASK_ERROR, "needs a host_path", []change{mesos, mounting("", "/x", protos.Volume_RW), func(i *protos.TaskInfo) { i.Container.Volumes[0].HostPath = nil }}},
		{protos.TASK_FAILED, "needs a Docker engine", []change{docker}},
		{protos.TASK_FAILED, "needs a Docker engine", []change{mesos}},
		{protos.TASK_FAILED, "not among the task's resources", []change{docker, bridged(1)}},
		{protos.TASK_FAILED, "cannot be mapped on the network host", []change{docker, bridged(1), func(i *protos.TaskInfo) { i.Container.Docker.Network = nil }}},
		{protos.TASK_FAILED, "cannot have a hostname", []change{docker, func(i *protos.TaskInfo) { i.Container.Hostname = new("h") }}},
		{protos.TASK_FAILED, `CNI network "other"`, []change{mesos, bridged(1), func(i *protos.TaskInfo) { i.Container.NetworkInfos[0].Name = new("other") }}},
		{protos.TASK_FAILED, "absolute container_path", []change{docker, mounting("a", "b", protos.Volume_RW)}},
		{protos.TASK_FAILED, "must stay in the sandbox", []change{mesos, mounting("../a", "/b", protos.Volume_RW)}},
		{protos.TASK_FAILED, "only into a task with an image", []change{noImage, mounting("/a", "b", protos.Volume_RW)}},
		{protos.TASK_FINISHED, "Command exited with status 0", []change{noImage}},
	} {
		c.launch("exit 0", test.changes...)
		if s := c.until(test.state); !strings.Contains(s.GetMessage(), test.text) {
			t.Errorf("got %q, want %q", s.GetMessage(), test.text)
		}
	}
}
