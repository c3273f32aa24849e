package convert

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tender/tender/jobs"
)

// job is a spec under way. Its methods are for what several frameworks say alike.
type job struct {
	jobs.Spec
	// byDocker says that it ran in Mesos's Docker containerizer.
	byDocker bool
	// setByTender has the variables that only task_env can replace.
	setByTender map[string]bool
}

func newJob(kind jobs.Kind) job {
	return job{Spec: jobs.Spec{
		Kind: kind, Env: map[string]string{}, TaskEnv: map[string]jobs.Template{}, Secrets: map[string]string{}, Labels: map[string]string{},
	}}
}

var notInName = regexp.MustCompile(`[^a-z0-9_.-]+`)

// plainName makes a job's name of one that may have capitals and spaces.
func plainName(name string) string {
	return strings.Join(strings.Fields(notInName.ReplaceAllString(strings.ToLower(name), " ")), "-")
}

func (j *job) rename(v *value) {
	name := v.text()
	if j.Name = plainName(name); j.Name == "" && v.given {
		v.refuse("needs a letter from a to z or a digit, to make a job's name of")
	} else if j.Name != name {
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
	if j.setByTender == nil {
		j.setByTender = map[string]bool{"HOST": true}
		for i, port := range j.Ports {
			j.setByTender[portVariable(i)], j.setByTender[port.Variable()] = true, true
		}
	}
	return j.setByTender[name]
}

// maxPorts is far more than an agent offers one task.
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

func (j *job) owners(v *value, addresses string) {
	if j.describe(v, "owner", addresses); addresses != "" {
		v.note("kept only as the label owner, as Tender sends no mail; use a webhook")
	}
}

// run reads a command and its arguments as Mesos does, after the container.
func (j *job) run(command string, arguments *value, shell bool) {
	switch args := arguments.texts(); {
	case command == "":
		j.ImageArgs = args
	case shell:
		j.Command = command
		arguments.lose("Mesos too passes no arguments to a shell's command")
	case j.byDocker:
		j.ImageArgs = append([]string{command}, args...)
	default:
		if j.Args = append([]string{command}, args[min(1, len(args)):]...); len(args) > 0 && path.Base(args[0]) != path.Base(command) {
			arguments.note("left out: %.60q, as Mesos gave the program the first one as its own name", args[0])
		}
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
	host := v.need("hostPath").text()
	if host != "" && !path.IsAbs(host) { // to Mesos that is in the sandbox, as a persistent volume is
		host = "./" + host
	}
	j.Volumes = append(j.Volumes, jobs.Volume{
		Host: host, Container: v.need("containerPath").text(), ReadOnly: v.get("mode").choice(standardMode, "RO", "RW") == "RO",
	})
}

const (
	noSuchSetting     = "Tender has no such setting"
	noNetworkLabels   = "Tender gives a network no labels or groups"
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
	case "link":
		v.note("no container of Tender has a name to link to, so the task fails unless another has; use discovery")
		fallthrough
	default:
		j.DockerOptions = append(j.DockerOptions, name+"="+text)
	}
}

// runAs sets the user, unless a Docker option has.
func (j *job) runAs(v *value) {
	if user := v.text(); user != "" && j.User == "" {
		if j.User = user; j.byDocker {
			v.note("the container now runs as %.60q too, where only its sandbox was that user's; remove user to keep the image's", user)
		}
	}
}

// engine reads the type of a container that has an image.
func (j *job) engine(v *value) {
	if j.byDocker = v.choice("DOCKER", "DOCKER", "MESOS") == "DOCKER"; !j.byDocker {
		v.note("Tender chooses the containerizer for all jobs; to keep Mesos's own, run the server with --containerizer mesos")
	}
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

// checkNumber points the health check at a port of the agent, or else of the container.
func (j *job) checkNumber(v *value, number uint32, onAgent bool) {
	index := slices.IndexFunc(j.Ports, func(p jobs.Port) bool { return onAgent && p.Host == number || !onAgent && p.Container == number })
	if index < 0 {
		j.Health.PortNumber = uint16(number)
	} else {
		j.check(v, index)
	}
}

// outlastGrace keeps a rollout from failing while a slow task is still allowed to start.
func (j *job) outlastGrace() {
	if j.Health != nil && *j.Health.Grace > jobs.Duration(5*time.Minute) {
		j.Rollout.Deadline = new(min(*j.Health.Grace*2, forever))
	}
}

// countsOldTasks is the note on a constraint that the old framework held only among the tasks of one version.
const countsOldTasks = "in Tender this counts the tasks of older versions too, so a rollout needs a spare place; if there is none, set rollout.max_unavailable to 1"

// neverKill is the most failures that a health check may wait for.
const neverKill = 1_000_000

func httpPath(v *value) string { return "/" + strings.TrimPrefix(v.text(), "/") }
