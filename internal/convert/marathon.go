package convert

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
)

// Marathon reads apps, groups, lists of them, and the answers of /v2/apps and /v2/groups.
func Marathon(files []File, o Options) Result {
	im := newImporter(o)
	im.read(files, func(document yamlfile.Node) {
		for _, node := range document.Items() {
			switch v := definition(node); {
			case v.get("app").given:
				im.app(v.get("app").node, "/", "")
				v.noteUnread()
				im.keep(v.verdict, "")
			case v.get("apps").given || v.get("groups").given || v.get("pods").given:
				im.group(node, "/")
			default:
				im.app(node, "/", "")
			}
		}
	})
	return im.Result
}

var appIDPart = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`)

// JobName is the name of an app's job: /shop/web is shop_web. An ID has no "_", so no two apps share a name.
func JobName(appID string) (string, error) {
	parts := strings.Split(within("/", appID)[1:], "/")
	if slices.ContainsFunc(parts, func(part string) bool { return !appIDPart.MatchString(part) }) {
		return "", fmt.Errorf(`%.130q is not an ID of Marathon, whose parts are lower-case letters and digits, with "-" and "." between them`, appID)
	}
	return strings.Join(parts, "_"), nil
}

const appIDVariable = "MARATHON_APP_ID"

// AppID undoes JobName. A name such as "_web" or "a-" is no app's.
func AppID(jobName string) (id string, isApp bool) {
	id = "/" + strings.ReplaceAll(jobName, "_", "/")
	name, err := JobName(id)
	return id, err == nil && name == jobName
}

// within makes an ID absolute.
func within(group, id string) string {
	if path.IsAbs(id) {
		return path.Clean(id)
	}
	return path.Join(group, id)
}

const (
	noPods         = "Tender has no pods; make each container an app, or start them from one command"
	noDependencies = "Tender starts services in no order; apply them one after the other, with --wait"
)

func (im *importer) group(node yamlfile.Node, parent string) {
	v := definition(node)
	id := within(parent, v.get("id").text())
	v.ignore("version")
	v.get("dependencies").lose(noDependencies)
	v.get("scaleBy").lose("give each app its instances")
	outer := im.Role
	if role, _, _ := strings.Cut(id[1:], "/"); v.get("enforceRole").flag() && role != "" {
		im.Role = role
	}
	for _, app := range v.get("apps").items() {
		im.app(app.node, id, "")
	}
	for _, group := range v.get("groups").items() {
		im.group(group.node, id)
	}
	for _, pod := range v.get("pods").items() {
		im.Refusals = append(im.Refusals, pod.node.Fault(noPods))
	}
	im.Role = outer
	v.noteUnread()
	im.keep(v.verdict, "")
}

// app is a Marathon app on its way to a job.
type app struct {
	job
	*value
	id     string
	served bool
}

func (im *importer) app(node yamlfile.Node, group, id string) {
	a := app{job: newJob(jobs.Service), value: definition(node), served: im.served}
	if a.identify(group, id); len(a.refusals) > 0 {
		im.keep(a.verdict, a.id)
		return
	}
	a.Instances = new(or(a.get("instances"), 1))
	a.Resources = map[string]float64{"cpus": or(a.get("cpus"), 1.0), "mem": a.get("mem").size(128), "disk": a.get("disk").size(0), "gpus": or(a.get("gpus"), 0.0)}
	a.container()
	a.command()
	a.files()
	a.labels()
	a.portVariables(a.network())
	a.health()
	a.variables(im.secrets)
	a.roles(im.Role)
	a.upgrade()
	a.constraints()
	a.unreachable()
	if grace := a.get("taskKillGracePeriodSeconds"); grace.given {
		a.KillGrace = new(grace.seconds(0))
	}
	a.losses()
	im.add(a.value, a.Spec, a.id)
}

func (a *app) identify(group, want string) {
	id := a.get("id")
	if want != "" && !id.given {
		a.id = within(group, want)
	} else if a.need("id").given {
		a.id = within(group, id.text())
	}
	var err error
	switch a.Name, err = JobName(a.id); {
	case len(a.refusals) > 0:
	case a.get("containers").given:
		a.refuse(noPods)
	case err != nil:
		id.refuse("%v", err)
	case want != "" && a.id != within(group, want):
		id.refuse("%.130q is expected here; make them agree, or leave the key out", want)
	}
}

func (a *app) losses() {
	const backoff = "Tender has its own waits between the restarts of a task that fails"
	a.ignore("version versionInfo deployments tasks tasksStaged tasksRunning tasksHealthy tasksUnhealthy tasksStats taskStats lastTaskFailure readinessCheckResults")
	a.get("executor").forbid(noCustomExecutors, "//cmd")
	a.get("executorResources").lose("Tender runs no custom executor")
	a.get("dependencies").lose(noDependencies)
	a.get("backoffSeconds").lose(backoff, "1")
	a.get("backoffFactor").lose(backoff, "1.15")
	a.get("maxLaunchDelaySeconds").lose(backoff, "300", "3600") // older versions had the second
	a.get("killSelection").lose("Tender stops the instances with the highest numbers", "YOUNGEST_FIRST")
	a.get("readinessChecks").lose("a rollout goes by the health check, and rollout.min_healthy")
	a.get("check").lose("Tender runs only health checks")
	a.get("resourceLimits").lose("Tender sets no limits beyond a task's resources")
	a.get("storeUrls").lose("Tender has no store of artifacts; fetch the files")
	a.get("tty").lose("a task has no terminal", "false")
	residency := a.get("residency")
	residency.get("relaunchEscalationTimeoutSeconds").lose("an instance waits for its volume's agent", "3600")
	residency.get("taskLostBehavior").lose("an instance waits for its volume's agent", "WAIT_FOREVER")
}

func (a *app) container() {
	container := a.get("container")
	kind, docker := container.get("type"), container.get("docker")
	if docker.given {
		a.Image, a.ForcePull, a.Privileged = docker.need("image").text(), docker.get("forcePullImage").flag(), docker.get("privileged").flag()
		a.dockerOptions(docker.get("parameters"))
		a.engine(kind)
	}
	const login = "give the agents the registry's credentials, with their flag --docker_config"
	docker.get("credential").lose(login)
	docker.get("pullConfig").lose(login)
	container.get("appc").forbid("Tender runs only Docker images")
	container.get("linuxInfo").forbid("Tender sets no seccomp profile or IPC mode, and the task would run with the agent's; remove the key if that will do")
	for _, volume := range container.get("volumes").items() {
		switch {
		case volume.get("external").given:
			volume.get("external").refuse(noExternalVolumes)
		case volume.get("secret").given:
			volume.get("secret").refuse("Tender passes a secret only as a variable; have the command write it to the file")
		case volume.get("persistent").given:
			a.persistent(volume)
		default:
			a.volume(volume, "RW")
		}
	}
	a.runAs(a.get("user"))
}

func (a *app) persistent(volume *value) {
	if a.Persistent != nil {
		volume.refuse("a job has one persistent volume; make one that is large enough for both")
	}
	const rootDisk = "Tender makes the volume on an agent's root disk"
	info := volume.get("persistent")
	a.Persistent = &jobs.Persistent{Path: volume.need("containerPath").text(), Size: info.need("size").size(0)}
	volume.get("mode").lose("a persistent volume can be written", "RW")
	info.get("type").lose(rootDisk, "root")
	info.loseAll("maxSize profileName constraints", rootDisk)
}

func (a *app) command() {
	a.Command = a.get("cmd").text()
	switch args := a.get("args").texts(); {
	case a.Command != "" && len(args) > 0:
		a.get("args").refuse("an app has either cmd or args, and Marathon too refuses both")
	case a.Command == "" && len(args) == 0 && a.Image == "":
		a.refuse("an app needs cmd, args or a container with an image")
	case a.Image != "":
		a.ImageArgs = args
	default:
		a.Args = args
	}
}

func (a *app) files() {
	// Marathon unpacks one of the uris only if it is named like an archive, which is all that Mesos unpacks.
	for _, file := range slices.Concat(a.get("uris").items(), a.get("fetch").items()) {
		a.fetch(file, "destPath")
	}
}

func (a *app) labels() {
	for _, label := range a.get("labels").entries() {
		a.label(label, label.name, label.text())
	}
}

var notInVariable = regexp.MustCompile(`\W+`)

// isOwnVariable matches what ownVariables puts into Env.
var isOwnVariable = regexp.MustCompile(`^MARATHON_APP_(ID|RESOURCE_(CPUS|MEM|DISK|GPUS)|DOCKER_IMAGE|LABELS|LABEL_.*)$`).MatchString

// ownVariables are those that Marathon gives every task, but for its ports.
func (a *app) ownVariables() {
	a.TaskEnv["MESOS_TASK_ID"], a.TaskEnv["MARATHON_APP_VERSION"] = "${TENDER_TASK_ID}", "${TENDER_VERSION}"
	a.Env[appIDVariable] = a.id
	for _, name := range []string{"cpus", "mem", "disk"} {
		a.Env["MARATHON_APP_RESOURCE_"+strings.ToUpper(name)] = javaDouble(a.Resources[name])
	}
	a.Env["MARATHON_APP_RESOURCE_GPUS"] = strconv.Itoa(int(a.Resources["gpus"]))
	if a.byDocker {
		a.Env["MARATHON_APP_DOCKER_IMAGE"] = a.Image
	}
	const prefix, longest = "MARATHON_APP_LABEL_", 512
	names := map[string]bool{}
	for _, label := range a.get("labels").entries() {
		if name := strings.ToUpper(notInVariable.ReplaceAllString(label.name, "_")); len(prefix+label.name) < longest && len(label.text()) < longest {
			a.Env[prefix+name], names[name] = label.text(), true
		}
	}
	if len(names) > 0 {
		a.Env["MARATHON_APP_LABELS"] = strings.Join(slices.Sorted(maps.Keys(names)), " ")
	}
}

// variables lets the app's own replace Marathon's. sources has the source of each secret's name so far.
func (a *app) variables(sources map[string]string) {
	a.ownVariables()
	secrets, used := map[string]string{}, map[string]bool{}
	for _, secret := range a.get("secrets").entries() {
		secrets[secret.name] = secret.need("source").text()
	}
	for _, v := range a.get("env").entries() {
		switch {
		case v.name == appIDVariable:
			v.lose("the variable holds the app's ID", a.id)
		case !v.isMapping():
			a.setEnv(v.name, v.text())
		default:
			key := v.need("secret").text()
			a.secret(v, strings.Trim(secrets[key], "/"), sources)
			used[key] = true
		}
	}
	for _, secret := range a.get("secrets").entries() {
		if !used[secret.name] {
			secret.note("left out: no variable uses it")
		}
	}
}

var notInSecret = regexp.MustCompile(`[^\w.-]`)

func (a *app) secret(v *value, source string, sources map[string]string) {
	name := notInSecret.ReplaceAllString(source, "_")
	switch other := cmp.Or(sources[name], source); {
	case source == "":
		v.refuse("names a secret that is not a key of the app's secrets")
	case other != source:
		v.refuse("the secrets %.130q and %.130q would both be named %.130s; rename one", other, source, name)
	default:
		delete(a.Env, v.name)
		delete(a.TaskEnv, v.name)
		a.Secrets[v.name], sources[name] = name, source
		if !a.served {
			v.note("the secret's value is not in the file; store it with: tender secret set %.130s", name)
		}
	}
}

func (a *app) constraints() {
	for _, v := range a.get("constraints").items() {
		parts := v.texts()
		if len(parts) < 2 || len(parts) > 3 {
			v.refuse(`a constraint is a field, an operator and perhaps a value, such as ["hostname", "UNIQUE"]`)
			continue
		}
		a.Constraints = append(a.Constraints, jobs.Constraint{Attribute: parts[0], Op: jobs.Op(parts[1]), Value: strings.Join(parts[2:], "")})
		if op := jobs.Op(strings.ToLower(parts[1])); (op == jobs.Unique || op == jobs.MaxPer) && a.Rollout != nil {
			if _, unavailable, _ := a.Rollout.Limits(max(*a.Instances, 1)); unavailable == 0 {
				v.note(countsOldTasks)
			}
		}
	}
}

// assumedRole stands in where a volume needs a role and nothing names one.
const assumedRole = "marathon"

func (a *app) roles(standard string) {
	list := a.get("acceptedResourceRoles")
	accepted := list.texts()
	reserved := slices.DeleteFunc(slices.Clone(accepted), func(role string) bool { return role == "*" })
	a.Role = cmp.Or(a.get("role").text(), standard)
	switch {
	case len(reserved) > 0:
		if !slices.Contains(reserved, a.Role) {
			a.Role = reserved[0]
			a.get("role").lose("the job has the role that acceptedResourceRoles names", "*")
		}
		if len(reserved) > 1 {
			list.note("a job has one role, and this one has %.60q; the others are left out", a.Role)
		}
		if a.ReservedOnly = len(reserved) == len(accepted); a.ReservedOnly && a.Persistent != nil {
			a.ReservedOnly = false
			list.note("the job takes unreserved resources, which Tender reserves for its volume itself")
		}
	case len(accepted) > 0 && a.Persistent == nil:
		a.Role = ""
		a.get("role").lose("a job that takes only unreserved resources has no role, and counts against the quota of the server's first", "*")
	}
	if a.Persistent != nil && (a.Role == "" || a.Role == "*") {
		a.Role = assumedRole
		a.get("container").get("volumes").note("a persistent volume needs a role, and %q is assumed; give Marathon's --mesos_role with --role", assumedRole)
	}
}
