package convert

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tender/tender/jobs"
)

// job is a spec under way. Its methods are for what several frameworks say alike.
type job struct{ jobs.Spec }

func newJob(kind jobs.Kind) job {
	return job{jobs.Spec{
		Kind: kind, Env: map[string]string{}, TaskEnv: map[string]jobs.Template{}, Secrets: map[string]string{}, Labels: map[string]string{},
	}}
}

var notInName = regexp.MustCompile(`[^a-z0-9_.-]+`)

// plainName makes a job's name of one that may have capitals and spaces.
func plainName(name string) string {
	return notInName.ReplaceAllString(strings.ToLower(strings.TrimSpace(name)), "-")
}

func (j *job) rename(v *value) {
	name := v.text()
	if j.Name = plainName(name); j.Name != name {
		v.note("the job is named %.130s, as Tender's names are lower-case letters, digits, \"-\", \"_\" and \".\"", j.Name)
	}
}

// setEnv gives a variable a value, in place of any that it had. The job's ports must be known.
func (j *job) setEnv(name, value string) {
	delete(j.TaskEnv, name)
	if j.isSetByTender(name) {
		j.TaskEnv[name] = jobs.Template(strings.ReplaceAll(value, "$", "$$"))
	} else {
		j.Env[name] = value
	}
}

func (j *job) setTaskEnv(name, template string) {
	delete(j.Env, name)
	j.TaskEnv[name] = jobs.Template(template)
}

func (j *job) isSetByTender(name string) bool {
	if !strings.HasPrefix(name, "PORT") {
		return name == "HOST"
	}
	for i, port := range j.Ports {
		if name == portVariable(i) || name == port.Variable() {
			return true
		}
	}
	return false
}

// maxPorts is far more than an agent offers one task, and bounds the work for each variable.
const maxPorts = 1000

func portVariable(index int) string { return "PORT" + strconv.Itoa(index) }

// portValue is a template for the number of a port on the agent.
func portValue(index int) string { return "${" + portVariable(index) + "}" }

func (j *job) label(v *value, name, text string) {
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		v.note("left out: a label's name in Tender is one word")
	} else if _, taken := j.Labels[name]; taken {
		v.note("left out: the job has a label %.60q already", name)
	} else {
		j.Labels[name] = text
	}
}

// describe keeps in a label what is only for people to read.
func (j *job) describe(v *value, name, text string) {
	if text != "" {
		j.label(v, name, text)
	}
}

// fetch reads a file to fetch, which is a URI or a mapping with its output file under outputKey.
func (j *job) fetch(v *value, outputKey string) {
	if !v.isMapping() {
		j.Fetch = append(j.Fetch, jobs.Fetch{URI: v.text()})
		return
	}
	j.Fetch = append(j.Fetch, jobs.Fetch{
		URI: v.need("uri").text(), Output: v.get(outputKey).text(),
		Extract: new(or(v.get("extract"), true)), Executable: v.get("executable").flag(), Cache: v.get("cache").flag(),
	})
}

func (j *job) volume(v *value, standardMode string) {
	j.Volumes = append(j.Volumes, jobs.Volume{
		Host: v.need("hostPath").text(), Container: v.need("containerPath").text(), ReadOnly: v.get("mode").choice(standardMode, "RO", "RW") == "RO",
	})
}

const (
	noExternalVolumes = "Tender has no external volumes, and the task would run without its data; mount the volume on the agents and give a hostPath"
	noCustomExecutors = "Tender runs no custom executor; make what it does a command"
)

// dockerOptions reads a list of {key, value}.
func (j *job) dockerOptions(list *value) {
	for _, v := range list.items() {
		j.dockerOption(v, v.need("key").text(), v.get("value").text())
	}
}

func (j *job) dockerOption(v *value, name, text string) {
	switch name {
	case "name":
		v.note("left out: Mesos finds a container by the name that it gave it, so nothing can link to %.60q; use discovery", text)
	case "user":
		j.User = text
	default:
		j.DockerOptions = append(j.DockerOptions, name+"="+text)
	}
}

// runAs sets the user, unless a Docker option has.
func (j *job) runAs(v *value, byDocker bool) {
	if user := v.text(); user != "" && j.User == "" {
		if j.User = user; byDocker {
			v.note("the container now runs as %.60q too, where only its sandbox was that user's; remove user to keep the image's", user)
		}
	}
}

func noteMesosContainerizer(v *value) {
	v.note("Tender chooses the containerizer for all jobs; to keep Mesos's own, run the server with --containerizer mesos")
}

// noNetwork cuts the container off, which Tender has no key for.
func (j *job) noNetwork() { j.DockerOptions = append(j.DockerOptions, "network=none") }

func protocol(v *value) jobs.Protocol {
	switch v.choice("tcp", "tcp", "udp", "tcp,udp", "udp,tcp") {
	case "tcp":
		return jobs.TCP
	case "udp":
		return jobs.UDP
	}
	return jobs.TCPAndUDP
}

// check points the health check at one of the job's ports. Tender knows those after the first by name.
func (j *job) check(v *value, index int) {
	if index < 0 || index >= len(j.Ports) {
		v.refuse("the health check is for port %d, counting from 0, and there are %d", index, len(j.Ports))
		return
	}
	if index > 0 && j.Ports[index].Name == "" {
		name := "health"
		for slices.ContainsFunc(j.Ports, func(p jobs.Port) bool { return strings.EqualFold(p.Name, name) }) {
			name += "0"
		}
		j.Ports[index].Name = name
	}
	j.Health.Port = j.Ports[index].Name
}

// neverKill is the most failures that a health check may wait for.
const neverKill = 1_000_000

func httpPath(v *value) string { return "/" + strings.TrimPrefix(v.text(), "/") }
