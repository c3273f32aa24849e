package convert

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"time"

	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
)

// Chronos reads jobs and lists of them, such as the answer of /scheduler/jobs.
func Chronos(files []File, o Options) Result {
	im := newImporter(o)
	var all []*chronosJob
	im.read(files, func(document yamlfile.Node) {
		for _, node := range document.Items() {
			c, before := &chronosJob{job: newJob(jobs.Batch), value: definition(node)}, len(im.Jobs)
			c.convert(o)
			im.add(c.value, c.Spec, c.Name)
			c.kept, all = len(im.Jobs) > before, append(all, c)
		}
	})
	im.checkParents(all)
	return im.Result
}

// checkParents refuses all jobs below one that is refused. Tender would take no file that has them,
// or else run them after another job whose name has become the same.
func (im *importer) checkParents(all []*chronosJob) {
	children, kept := map[string][]*chronosJob{}, map[string]bool{}
	for _, c := range all {
		if c.kept {
			kept[c.source] = true
			for _, parent := range c.parents {
				children[parent.text()] = append(children[parent.text()], c)
			}
		}
	}
	refused := slices.DeleteFunc(slices.Clone(all), func(c *chronosJob) bool { return kept[c.source] })
	for i := 0; i < len(refused); i++ {
		for _, c := range children[refused[i].source] {
			if c.kept {
				c.kept, refused = false, append(refused, c)
				delete(im.named, c.Name)
				im.Refusals = append(im.Refusals, c.get("parents").node.Fault(fmt.Sprintf("%.130q is refused, so this job would never run (%s)", refused[i].source, c.Name)))
			}
		}
	}
	im.Jobs = slices.DeleteFunc(im.Jobs, func(spec jobs.Spec) bool { return im.named[spec.Name] == nil })
	for _, c := range all {
		for _, parent := range c.parents {
			if name := plainName(parent.text()); c.kept && im.named[name] == nil {
				im.Notes = append(im.Notes, parent.node.Fault("the job "+name+" is not among these; it must exist, or be applied with them"))
			}
		}
	}
}

type chronosJob struct {
	job
	*value
	// source is its name in Chronos, and parents are those that are in force.
	source  string
	parents []*value
	kept    bool
}

func (c *chronosJob) convert(o Options) {
	c.source = c.get("name").text()
	if c.rename(c.need("name")); len(c.refusals) > 0 {
		return
	}
	c.Role = o.Role
	c.Resources = map[string]float64{ // to Chronos, 0 means the default
		"cpus": cmp.Or(or(c.get("cpus"), 0.0), 0.1), "mem": cmp.Or(c.get("mem").size(0), 128), "disk": cmp.Or(c.get("disk").size(0), 256),
	}
	c.Retries, c.Timeout = or(c.get("retries"), 2), c.get("maxCompletionTime").seconds(0)
	if c.Retries > 0 {
		c.RetryDelay = jobs.Duration(time.Minute)
	}
	if c.get("concurrent").flag() {
		c.Overlap = jobs.OverlapAllow
	}
	if c.get("highPriority").flag() {
		c.Priority = 1
	}
	c.container()
	c.command()
	c.variables()
	c.constraints()
	c.trigger(o.Now)
	c.owners(c.get("owner"), c.get("owner").text())
	c.describe(c.get("ownerName"), "owner_name", c.get("ownerName").text())
	c.describe(c.get("description"), "description", c.get("description").text())
	c.ignore("successCount errorCount lastSuccess lastError errorsSinceLastSuccess")
	c.get("executor").forbid(noCustomExecutors)
	c.get("executorFlags").lose("Tender runs no custom executor")
	c.get("taskInfoData").lose("Tender runs no custom executor")
	c.get("async").forbid("the job would count as done when its command ends, as Tender takes no report of its end; make the command wait", "false")
	c.get("softError").lose("only a success starts the jobs after this one; end the command with || true", "false")
	c.get("dataProcessingJobType").lose("Tender counts no elements that a job has processed", "false")
}

func (c *chronosJob) container() {
	v := c.get("container")
	if v.get("image").given {
		c.Image, c.ForcePull = v.get("image").text(), v.get("forcePullImage").flag()
		c.engine(v.get("type"))
		c.dockerOptions(v.get("parameters"))
		c.network(v)
	} else {
		v.forbid("the key image is missing, and Chronos ran the job without this container; give one, or take the container out")
	}
	for _, volume := range v.get("volumes").items() {
		if external := volume.get("external"); external.given {
			external.refuse(noExternalVolumes)
		} else {
			c.volume(volume, "RW")
		}
	}
	// Every answer of the API has root here, which never reached into a container of Docker.
	if user := c.get("runAsUser"); !c.byDocker || user.text() != "root" {
		c.runAs(user)
	}
}

func (c *chronosJob) network(container *value) {
	mode, names := container.get("network"), []*value{container.get("networkName")}
	for _, info := range container.get("networkInfos").items() {
		info.get("labels").lose(noNetworkLabels)
		info.get("protocol").lose("Chronos too ignores it")
		info.get("portMappings").lose("Chronos too ignores them")
		names = append(names, info.need("name"))
	}
	names = slices.DeleteFunc(names, func(name *value) bool { return name.text() == "" })
	switch kind := mode.choice("HOST", "HOST", "BRIDGE", "USER"); {
	case c.byDocker && kind != "USER":
		c.Network = jobs.Network(kind)
		for _, name := range names {
			name.lose("Docker joins it only with the network USER")
		}
	case len(names) > 1:
		names[1].refuse("a job joins one network")
	case len(names) == 1:
		c.NetworkName = names[0].text()
	case c.byDocker:
		mode.refuse("the network has no name; give networkName")
	default:
		mode.lose("Chronos too ignores it for a container of type MESOS", "HOST")
	}
}

var commandURL = regexp.MustCompile(`^(ht|f)tps?://\S+/[\w.+-]+$`)

func (c *chronosJob) command() {
	for _, file := range slices.Concat(c.get("fetch").items(), c.get("uris").items()) {
		c.fetch(file, "output_file")
	}
	command, shell := c.get("command").text(), or(c.get("shell"), true)
	if commandURL.MatchString(command) { // Chronos fetches such a command, and runs the file
		c.Fetch = append(c.Fetch, jobs.Fetch{URI: command, Executable: true})
		command, shell = "./"+path.Base(command), true
	}
	c.run(command, c.get("arguments"), shell)
}

// variables lets Chronos's own replace the job's.
func (c *chronosJob) variables() {
	c.TaskEnv = map[string]jobs.Template{
		"MESOS_TASK_ID": "${TENDER_TASK_ID}", "mesos_task_id": "${TENDER_TASK_ID}",
		"CHRONOS_JOB_RUN_ATTEMPT": "${TENDER_ATTEMPT-1}", "CHRONOS_JOB_RUN_TIME": "${LAUNCH_MS}",
	}
	c.Env = map[string]string{
		"CHRONOS_JOB_NAME": c.get("name").text(), "CHRONOS_JOB_OWNER": c.get("owner").text(), "CHRONOS_RESOURCE_CPU": javaDouble(c.Resources["cpus"]),
		"CHRONOS_RESOURCE_MEM": javaDouble(c.Resources["mem"]), "CHRONOS_RESOURCE_DISK": javaDouble(c.Resources["disk"]),
	}
	for _, v := range c.get("environmentVariables").items() {
		name, text := v.need("name").text(), v.need("value").text()
		if _, taken := c.Env[name]; taken || c.TaskEnv[name] != "" || name == "HOST" {
			v.note("left out: %.60s is set already, and Chronos too keeps the first value", name)
		} else {
			c.Env[name] = text
		}
	}
}

func (c *chronosJob) constraints() {
	for _, v := range c.get("constraints").items() {
		parts := v.items()
		if len(parts) != 3 {
			v.refuse(`a constraint is an attribute, an operator and a value, such as ["rack", "EQUALS", "r1"]`)
			continue
		}
		attribute := parts[0].text()
		op := map[string]jobs.Op{"EQUALS": jobs.Is, "LIKE": jobs.Like, "UNLIKE": jobs.Unlike}[parts[1].choice("", "EQUALS", "LIKE", "UNLIKE")]
		c.Constraints = append(c.Constraints, jobs.Constraint{Attribute: attribute, Op: op, Value: parts[2].text()})
		if op == jobs.Unlike && attribute != "hostname" { // in Chronos, an agent without the attribute fails this one too
			c.Constraints = append(c.Constraints, jobs.Constraint{Attribute: attribute, Op: jobs.Like, Value: ".*"})
		}
	}
}

func (c *chronosJob) trigger(now time.Time) {
	parents, schedule, zone, epsilon := c.get("parents"), c.get("schedule"), c.get("scheduleTimeZone"), c.get("epsilon")
	switch {
	case c.get("disabled").flag():
		c.OnDemand = true
		c.get("disabled").note("the job runs only on demand, and its schedule or parents are left out; to keep those, enable it here and pause it in Tender")
	case len(parents.items()) > 0:
		schedule.lose("Chronos too ignores it beside parents")
		c.parents = parents.items()
		for _, parent := range parents.texts() {
			c.After = append(c.After, plainName(parent))
		}
	case schedule.given:
		c.repeat(schedule, zone, now)
	default:
		c.OnDemand = parents.given // with neither, Chronos runs a job once
	}
	if c.Schedule == "" {
		return
	}
	lateness, ok := parsePeriod(cmp.Or(epsilon.text(), "PT60S"))
	if !ok || lateness.months > 0 {
		epsilon.refuse("%.60q is not an ISO 8601 duration of a fixed length, such as PT30M", epsilon.text())
	}
	c.MaxLateness = jobs.Duration(max(lateness.length(), time.Second))
}
