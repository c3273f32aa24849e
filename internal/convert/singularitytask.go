package convert

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/jobs"
)

// task reads what the deploy says of each task.
func (d *deployment) task() {
	v, resources := d.deploy, d.deploy.get("resources")
	d.Resources = map[string]float64{"cpus": or(resources.get("cpus"), 1.0), "mem": resources.get("memoryMb").size(64), "disk": resources.get("diskMb").size(0)}
	if ports := resources.get("numPorts"); ports.port() > maxPorts {
		ports.refuse("is more than %d", maxPorts)
	} else {
		d.Ports = make([]jobs.Port, ports.port())
	}
	d.container()
	d.command()
	d.health()
	d.rollout()
	d.variables()
	for _, file := range v.get("uris").items() {
		d.fetch(file, "outputFile")
	}
	for _, label := range v.get("mesosLabels").items() {
		d.label(label, label.need("key").text(), label.get("value").text())
	}
	if old := v.get("labels"); len(d.Labels) == 0 { // the API's answers have both
		for _, label := range old.entries() {
			d.label(label, label.name, label.text())
		}
	}
	for _, entry := range v.get("metadata").entries() {
		d.label(entry, entry.name, entry.text())
	}
	d.describe(v.get("version"), "version", v.get("version").text())
	v.ignore("timestamp")
	v.get("taskEnv").forbid("all instances of a job have the same variables; have the command choose by $INSTANCE_NO")
	v.get("skipHealthchecksOnDeploy").lose("a rollout waits for the health check", "false")
	v.loseAll("taskLabels mesosTaskLabels", "all instances of a job have the same labels")
	v.loseAll("runImmediately", "start a run with tender run")
	v.loseAll("healthcheckMaxTotalTimeoutSeconds maxTaskRetries s3UploaderAdditionalFiles customExecutorId customExecutorSource customExecutorResources", noSuchSetting)
	v.loseAll(`serviceBasePath loadBalancerGroups loadBalancerPortIndex loadBalancerOptions loadBalancerDomains loadBalancerAdditionalRoutes
		loadBalancerTemplate loadBalancerServiceIdOverride loadBalancerUpstreamGroup`, noBalancers)
}

func (d *deployment) container() {
	v := d.deploy.get("containerInfo")
	docker, image := v.get("docker"), v.get("mesos").get("image")
	switch kind := v.get("type"); {
	case docker.given:
		d.Image, d.ForcePull, d.Privileged = docker.need("image").text(), docker.get("forcePullImage").flag(), docker.get("privileged").flag()
		d.engine(kind)
		d.dockerOptions(docker.get("dockerParameters"))
		if old := docker.get("parameters"); !docker.get("dockerParameters").given {
			for _, option := range old.entries() {
				d.dockerOption(option, option.name, option.text())
			}
		}
		d.dockerNetwork(docker)
	case image.given:
		image.get("type").choice("", "DOCKER")
		d.Image, d.ForcePull = image.need("docker").need("name").text(), !or(image.get("cached"), true)
		d.engine(kind)
	}
	for i, network := range v.get("networkInfos").items() {
		network.get("groups").lose(noNetworkLabels)
		network.get("portMappings").forbid("the mappings of a named network are not read; take them out, and add them to the job's ports")
		if d.NetworkName = network.need("name").text(); i > 0 || d.byDocker {
			network.refuse("a job joins one network")
			break
		}
		for i := range d.Ports {
			d.Ports[i].Protocol = jobs.TCPAndUDP
		}
	}
	for _, volume := range v.get("volumes").items() {
		if source := volume.get("source"); source.given {
			source.refuse(noExternalVolumes)
			continue
		}
		d.volume(volume, "RO")
		last := &d.Volumes[len(d.Volumes)-1]
		if last.Host, last.Container = d.fillIn(last.Host), d.fillIn(last.Container); ofTask.MatchString(last.Host + last.Container) {
			volume.refuse("all tasks of a job mount the same paths; mount the directory above")
		}
	}
}

func (d *deployment) dockerNetwork(docker *value) {
	mappings := docker.get("portMappings")
	switch docker.get("network").choice("HOST", "HOST", "BRIDGE", "NONE") {
	case "NONE":
		d.noNetwork()
		fallthrough
	case "HOST":
		mappings.lose("only a bridge network maps ports")
		return
	}
	if len(mappings.items()) > maxPorts {
		mappings.refuse("there are more than %d", maxPorts)
		return
	}
	d.Network = jobs.Bridge
	offered := len(d.Ports)
	for _, v := range mappings.items() {
		fromOffer := func(key string) bool { return v.get(key).choice("LITERAL", "LITERAL", "FROM_OFFER") == "FROM_OFFER" }
		host, index := v.get("hostPort").port(), int(v.get("hostPort").port())
		port := jobs.Port{Container: v.get("containerPort").port(), Protocol: protocol(v.get("protocol"))}
		if fromOffer("containerPortType") {
			if !fromOffer("hostPortType") || port.Container != host {
				v.refuse("in Tender a container's port is a number, or the same as the agent's")
			}
			port.Container = 0
		}
		if !fromOffer("hostPortType") {
			port.Host = host
			if index = slices.IndexFunc(d.Ports, func(p jobs.Port) bool { return p.Host == host && host != 0 }); index < 0 {
				index, d.Ports = len(d.Ports), append(d.Ports, jobs.Port{})
			}
		} else if index >= offered {
			v.refuse("is for port %d, counting from 0, and numPorts is %d", index, offered)
			continue
		}
		if before := d.Ports[index]; before.Protocol != "" && before.Container != port.Container {
			v.refuse("in Tender a port of the agent leads to one port of the container")
		} else if before.Protocol != "" && before.Protocol != port.Protocol {
			port.Protocol = jobs.TCPAndUDP
		}
		d.Ports[index] = port
	}
}

var plainWords = regexp.MustCompile(`^[\w ./:=,@%+-]*$`)

func (d *deployment) command() {
	v, executor, data := d.deploy, d.deploy.get("customExecutorCmd"), d.deploy.get("executorData")
	d.runAs(v.get("user"))
	if executor.text() == "" {
		data.lose("it is for a custom executor, and the deploy has none")
		arguments := v.get("arguments")
		d.run(v.get("command").text(), arguments, or(v.get("shell"), len(arguments.items()) == 0 && !v.get("containerInfo").given))
		return
	}
	if path.Base(executor.text()) != "singularity-executor" || !data.given {
		executor.refuse(noCustomExecutors)
		return
	}
	executor.note("Mesos's own executor runs executorData.cmd, and neither rotates nor uploads its logs")
	v.loseAll("command arguments shell", "Singularity too ignores it beside its executor")
	line := strings.Join(append([]string{data.get("cmd").text()}, data.get("extraCmdLineArgs").texts()...), " ")
	switch {
	case !d.byDocker:
		d.Command = line
	case plainWords.MatchString(line):
		d.ImageArgs = strings.Fields(line)
	default:
		data.refuse("the executor had a shell on the agent expand this command for Docker; give the deploy a command or arguments instead")
	}
	d.runAs(data.get("user"))
	if grace := data.get("sigKillProcessesAfterMillis"); grace.given {
		d.KillGrace = new(grace.duration(0, time.Millisecond))
	}
	for _, key := range []string{"embeddedArtifacts", "externalArtifacts", "s3Artifacts", "s3ArtifactSignatures"} {
		data.get(key).forbid("the task would lack these files, which Singularity's executor fetched; give them as the deploy's uris")
	}
	if codes := data.get("successfulExitCodes"); slices.ContainsFunc(codes.texts(), func(code string) bool { return code != "0" }) {
		codes.note("left out: only 0 is a success")
	}
	data.loseAll(`runningSentinel loggingTag loggingExtraFields maxTaskThreads maxOpenFiles preserveTaskSandboxAfterFinish
		skipLogrotateAndCompress logrotateFrequency`, "it is a setting of Singularity's executor")
}

// placeholders are those of Singularity that differ for each task, with their templates.
var placeholders = map[string]string{
	"TASK_ID": "${TENDER_TASK_ID}", "TASK_HOST": "${HOST}", "TASK_INSTANCE_NO": "${TENDER_INSTANCE+1}", "TASK_STARTED_AT": "${LAUNCH_MS}",
}

var (
	ofTask = regexp.MustCompile(`\$\{(TASK_RACK_ID|` + strings.Join(slices.Sorted(maps.Keys(placeholders)), "|") + `)\}`)
	dollar = regexp.MustCompile(ofTask.String() + `|\$`)
	ofRack = regexp.MustCompile(`\$\{?(TASK_RACK_ID|AVAILABILITY_ZONE)\b`)
)

// fillIn replaces the placeholders that are the same for all tasks.
func (d *deployment) fillIn(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "${TASK_REQUEST_ID}", d.id), "${TASK_DEPLOY_ID}", d.deployID)
}

func (d *deployment) variables() {
	const noRack = "Tender does not tell a task its agent's rack; have the task look it up by $TASK_HOST"
	d.Env = map[string]string{"TASK_REQUEST_ID": d.id, "TASK_DEPLOY_ID": d.deployID}
	d.TaskEnv = map[string]jobs.Template{
		"INSTANCE_NO": "${TENDER_INSTANCE+1}", "TASK_HOST": "${HOST}", "TASK_ID": "${TENDER_TASK_ID}", "ESTIMATED_INSTANCE_COUNT": "${TENDER_INSTANCES}",
	}
	for _, v := range d.deploy.get("env").entries() {
		switch text := d.fillIn(v.text()); {
		case len(d.Ports) > 0 && v.name == "PORT" || v.name != "HOST" && d.isSetByTender(v.name):
			v.note("left out: Singularity too replaces it with the port's number")
		case strings.Contains(text, "${TASK_RACK_ID}"):
			v.refuse(noRack)
		case ofTask.MatchString(text):
			d.setTaskEnv(v.name, dollar.ReplaceAllStringFunc(text, func(found string) string {
				if found == "$" {
					return "$$"
				}
				return placeholders[found[2:len(found)-1]]
			}))
		default:
			d.setEnv(v.name, text)
		}
	}
	if len(d.Ports) > 0 {
		d.setTaskEnv("PORT", portValue(0))
	}
	if used := ofRack.FindStringSubmatch(d.Command); used != nil && d.Env[used[1]] == "" {
		d.deploy.get("command").refuse(noRack)
	}
}
