package jobs

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tender/tender/offers"
)

// Network says whose network a container uses.
type Network string

// The networks.
const (
	Host   Network = "host"   // the agent's
	Bridge Network = "bridge" // its own, reached through the job's ports
)

// Volume is a path of the agent that a task sees at a path of its own.
type Volume struct {
	// Host is an absolute path, the path of the job's persistent volume, or one in the sandbox that starts with "./".
	Host      string `json:"host" doc:"An absolute path on the agent, the path of the job's persistent volume, or one in the sandbox such as ./conf."`
	Container string `json:"container" doc:"Where the task finds it."`
	ReadOnly  bool   `json:"read_only,omitempty" doc:"Whether the task is kept from writing to it."`
}

// Persistent is a directory that each instance of a service keeps from task to task.
type Persistent struct {
	// Path is the directory's name in the sandbox.
	Path string `json:"path" doc:"The directory's name in the sandbox."`
	// Size is in MiB.
	Size float64 `json:"size" size:"yes" doc:"MiB, or a number and a unit such as 10GiB."`
}

// The parts of an image's name, as Docker takes them. As it reaches the command line of docker, it never starts with "-".
const (
	hostPart = `[A-Za-z0-9](-*[A-Za-z0-9])*`
	pathPart = `[a-z0-9]((\.|__?|-*)[a-z0-9])*`
)

var validImage = regexp.MustCompile(`^(?P<name>(` + hostPart + `(\.` + hostPart + `)*(:[0-9]+)?/)?` + pathPart + `(/` + pathPart + `)*)` +
	`(:\w[\w.-]{0,127})?(@sha(256:[0-9a-f]{64}|384:[0-9a-f]{96}|512:[0-9a-f]{128}))?$`) // tag and digest

func (c *checker) image(image string) {
	const longestName = 255
	if parts := validImage.FindStringSubmatch(image); image != "" && (parts == nil || len(parts[validImage.SubexpIndex("name")]) > longestName) {
		c.fail("image", "%.60q is not an image's name; write [registry/]name[:tag][@digest] with the name in lower case, such as nginx:1.27", image)
	}
}

func (c *checker) needImage(s Spec) {
	need := func(key string, given bool) {
		if given && s.Image == "" {
			c.fail(key, "is only for a job with an image")
		}
	}
	need("image_args", len(s.ImageArgs) > 0)
	need("force_pull", s.ForcePull)
	need("privileged", s.Privileged)
	need("docker_options", len(s.DockerOptions) > 0)
	need("network_name", s.NetworkName != "")
}

func (c *checker) imageArgs(s Spec) []string {
	if len(s.ImageArgs) > 0 && (s.Command != "" || len(s.Args) > 0) {
		c.fail("image_args", "go to the image's entrypoint, which command and args replace; keep one of the three")
	}
	for i, arg := range s.ImageArgs {
		c.text(fmt.Sprintf("image_args[%d]", i), arg)
	}
	return append([]string(nil), s.ImageArgs...)
}

var (
	validOption  = regexp.MustCompile(`^[a-z][a-z0-9-]*=`)
	validNetwork = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,254}$`)
)

func (c *checker) dockerOptions(options []string) []string {
	var normal []string
	for i, option := range options {
		key := fmt.Sprintf("docker_options[%d]", i)
		option = strings.TrimPrefix(option, "--")
		if c.text(key, option); !validOption.MatchString(option) {
			c.fail(key, "%.60q must be a long option of docker run with its value, such as shm-size=1g or init=true", option)
		} else if strings.HasPrefix(option, "name=") {
			c.fail(key, "Mesos finds a container by the name that it gave it, and would lose this one; remove the option")
		}
		normal = append(normal, option)
	}
	return normal
}

func (c *checker) network(s Spec) Network {
	network := s.Network
	if network == "" && s.Image != "" && (s.NetworkName != "" || slices.ContainsFunc(s.Ports, func(p Port) bool { return p.Container != 0 })) {
		network = Bridge
	}
	network = choose(c, "network", cmp.Or(network, Host), Host, Bridge)
	switch name := s.NetworkName; {
	case name == "" || s.Image == "":
	case !validNetwork.MatchString(name) || name == "host" || name == "none":
		c.fail("network_name", `%.60q must name a network on which a container has an address of its own: letters, digits, "-", "_" and "."`, name)
	case network == Host:
		c.fail("network_name", "cannot go with network: host; remove one of them")
	}
	if network == Bridge && s.Image == "" {
		c.fail("network", "bridge needs an image; without one a task uses its agent's network")
	}
	for i, port := range s.Ports {
		switch key := fmt.Sprintf("ports[%d].container", i); {
		case port.Container > math.MaxUint16:
			c.fail(key, "is %d, and the highest port is %d", port.Container, math.MaxUint16)
		case port.Container != 0 && network == Host:
			c.fail(key, "needs an image and network: bridge; on the agent's network a task listens on the host port itself")
		}
	}
	if s.Image == "" {
		return ""
	}
	return network
}

func (c *checker) volumes(s Spec) []Volume {
	var normal []Volume
	mounted := map[string]int{}
	for i, volume := range s.Volumes {
		key := fmt.Sprintf("volumes[%d]", i)
		inSandbox := strings.HasPrefix(volume.Host, "./")
		volume.Host, volume.Container = c.path(key+".host", volume.Host), c.path(key+".container", volume.Container)
		switch {
		case volume.Host == "" || volume.Host == "." || path.IsAbs(volume.Host) || s.Persistent != nil && volume.Host == path.Clean(s.Persistent.Path):
		case inSandbox:
			volume.Host = "./" + volume.Host
		default: // a slip in the persistent volume's name would put its data where the next task does not find it
			c.fail(key+".host", `%.60q must be an absolute path on the agent or the path of the job's persistent volume, or start with "./" for the sandbox`, volume.Host)
		}
		switch first, taken := mounted[volume.Container]; {
		case volume.Container == "":
		case volume.Container == "/" || volume.Container == ".":
			c.fail(key+".container", "a volume cannot replace %q; choose a path below it", volume.Container)
		case volume.Host != "" && !path.IsAbs(volume.Host) && !path.IsAbs(volume.Container):
			c.fail(key+".container", "%.60q must be absolute, as Mesos does not mount one part of a sandbox on another", volume.Container)
		case taken:
			c.fail(key+".container", "volumes[%d] is at %.60q already", first, volume.Container)
		case s.Persistent != nil && volume.Container == path.Clean(s.Persistent.Path):
			c.fail(key+".container", "the persistent volume is at %.60q already", volume.Container)
		default:
			mounted[volume.Container] = i
		}
		normal = append(normal, volume)
	}
	return normal
}

// path returns the path in its shortest form, or "" if it is refused.
func (c *checker) path(key, name string) string {
	before := len(c.faults)
	switch {
	case strings.TrimSpace(name) == "":
		c.fail(key, "needs a path")
	case strings.Contains(name, ":") || strings.ContainsFunc(name, unicode.IsControl):
		// Mesos joins a volume's paths and its mode with colons for docker.
		c.fail(key, `%.60q must not hold ":" or control characters`, name)
	case slices.Contains(strings.Split(name, "/"), ".."):
		c.fail(key, `%.60q must not hold ".."`, name)
	default:
		c.text(key, name)
	}
	if len(c.faults) > before {
		return ""
	}
	return path.Clean(name)
}

func (c *checker) persistent(s Spec) *Persistent {
	if s.Persistent == nil {
		return nil
	}
	if s.Role == "" {
		c.fail("persistent", `needs a role, as a volume lives on reserved resources and Mesos reserves nothing for "*"`)
	} else if s.ReservedOnly {
		c.fail("persistent", "cannot go with reserved_only, as Tender makes the reservation itself from unreserved resources")
	}
	p := Persistent{Path: c.path("persistent.path", s.Persistent.Path), Size: s.Persistent.Size}
	// Mesos starts the task without its volume if the path has a slash.
	if strings.Contains(p.Path, "/") || p.Path == "." {
		c.fail("persistent.path", `%.60q must be a relative path without "/", such as data, as Mesos puts the volume right in the sandbox; volumes can mount it elsewhere`, p.Path)
	}
	if p.Size >= 1 && p.Size <= maxAmount {
		p.Size = offers.AmountOf(p.Size).Float()
	} else {
		c.fail("persistent.size", "is %v, and must be from 1 to %d MiB, such as 512 or 10GiB", p.Size, int(maxAmount))
	}
	return &p
}
