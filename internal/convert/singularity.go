package convert

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
)

// halves are what the files have of one of Singularity's requests. It takes both to make a job.
type halves struct {
	id                string
	requests, deploys []*value
	// updated is the request that came with the deploy, and replaces another.
	updated, state *value
	// deployed says that the deploy is the active one in an answer of the API.
	deployed bool
}

// Singularity reads requests and deploys, bare or as the API takes and gives them, and pairs them across files.
func Singularity(files []File, o Options) Result {
	im := newImporter(o)
	var all []*halves
	byID := map[string]*halves{}
	find := func(id *value) *halves {
		if byID[id.text()] == nil {
			byID[id.text()] = &halves{id: id.text()}
			all = append(all, byID[id.text()])
		}
		return byID[id.text()]
	}
	im.read(files, func(document yamlfile.Node) {
		for _, node := range document.Items() {
			im.sortOut(definition(node), find)
		}
	})
	for _, h := range all {
		im.pair(h)
	}
	return im.Result
}

func (im *importer) sortOut(v *value, find func(id *value) *halves) {
	request, deploy := v.get("request"), v.get("deploy")
	switch {
	case request.given:
		deploy = v.get("activeDeploy")
		v.ignore("state requestDeployState pendingDeployState taskIds")
		v.get("pendingDeploy").lose("the job is made from the active deploy")
		v.loseAll("expiringBounce expiringPause expiringScale expiringPriority expiringSkipHealthchecks", "Tender undoes no change after a time")
	case deploy.given:
		v.ignore("message unpauseOnSuccessfulDeploy updatedRequest")
	case v.get("requestId").given:
		deploy = v
	default:
		request = v
	}
	if request.given && request.need("id").text() != "" {
		h := find(request.get("id"))
		h.requests, h.state = append(h.requests, request), v.get("state")
	} else if request.given && len(v.refusals) == 0 {
		request.refuse("the id is empty")
	}
	if deploy.given && deploy.need("requestId").given {
		h := find(deploy.get("requestId"))
		h.deploys, h.updated, h.deployed = append(h.deploys, deploy), v.get("updatedRequest"), request.given
	}
	// The two are read afresh once they are paired.
	if request.below, deploy.below = nil, nil; request != v && deploy != v {
		v.noteUnread()
	}
	im.keep(v.verdict, "")
}

func (im *importer) pair(h *halves) {
	if h.updated != nil && h.updated.given {
		h.requests = []*value{h.updated}
	}
	if len(h.deploys) == 0 {
		im.Refusals = append(im.Refusals, h.requests[0].node.Fault(fmt.Sprintf("the request %.130q does not say what to run; import it together with its deploy", h.id)))
		return
	}
	d := deployment{job: newJob(jobs.Service), deploy: definition(h.deploys[0].node), id: h.id}
	d.request = &value{verdict: d.deploy.verdict, node: d.deploy.node}
	for _, list := range [][]*value{h.requests, h.deploys} {
		if len(list) > 1 {
			first := list[0].node.Fault("")
			d.deploy.fault(list[1].node.Fault(fmt.Sprintf("another is at %s:%d; import one request and one deploy for each job", first.File, first.Line)))
		}
	}
	switch {
	case len(h.requests) > 0:
		d.request.node, d.request.given = h.requests[0].node, true
	case d.deploy.get("healthcheck").given || d.deploy.get("healthcheckUri").given:
		d.deploy.note("its request is not among the files; as it has a health check, it is taken for a service of one instance")
	default:
		d.deploy.refuse("a deploy does not say whether it is a service or a batch job; import it together with its request")
	}
	d.convert(im.Role)
	if h.state != nil && strings.EqualFold(h.state.text(), "PAUSED") {
		d.pause(h.state)
	} else if kind := d.request.get("requestType"); h.deployed && strings.EqualFold(kind.text(), "RUN_ONCE") {
		d.OnDemand = true
		kind.note("Singularity has started this deploy's one run, so the job runs only on demand")
	}
	d.request.noteUnread()
	im.add(d.deploy, d.Spec, h.id)
}

// deployment is a request with its deploy, on the way to a job.
type deployment struct {
	job
	request, deploy *value
	id, deployID    string
}

const maxID = 128

func (d *deployment) convert(role string) {
	d.request.ignore("id")
	d.deployID = d.deploy.get("id").text()
	d.rename(d.deploy.get("requestId"))
	// Placeholders multiply them.
	if len(d.id) > maxID || len(d.deployID) > maxID {
		d.deploy.refuse("the ID of a request or a deploy has at most %d bytes", maxID)
		return
	}
	d.kind()
	d.placement(role)
	d.task()
	d.owners(d.request.get("owners"), strings.Join(d.request.get("owners").texts(), ","))
	d.request.loseAll("group readWriteGroups readOnlyGroups actionPermissions", "Tender has owners, and a submit list for each queue")
	d.request.loseAll("emailConfigurationOverrides scheduledExpectedRuntimeMillis taskLogErrorRegex", "Tender sends no mail; use a webhook")
	d.request.loseAll("maxScale maxTasksPerOffer dataCenter waitAtLeastMillisAfterTaskFinishesForReschedule killOldNonLongRunningTasksAfterMillis", noSuchSetting)
	d.request.ignore("taskLogErrorRegexCaseSensitive hideEvenNumberAcrossRacks hideEvenNumberAcrossRacksHint")
	d.request.get("loadBalanced").lose(noBalancers, "false")
	d.request.get("bounceAfterScale").lose("scaling restarts no task; use tender restart", "false")
	d.request.get("allowBounceToSameHost").lose("constraints hold during a restart too", "false")
	d.request.get("taskPriorityLevel").lose("Tender's priority counts within a queue; set it on the job")
}

const noBalancers = "Tender configures no load balancer; point yours at its discovery"

func (d *deployment) kind() {
	r, standard := d.request, "WORKER"
	schedule, quartz, instances, daemon := r.get("schedule"), r.get("quartzSchedule"), r.get("instances"), or(r.get("daemon"), true)
	if schedule.given || quartz.given {
		standard = "SCHEDULED"
	} else if !daemon {
		standard = "ON_DEMAND"
	}
	kind := r.get("requestType").choice(standard, "SERVICE", "WORKER", "SCHEDULED", "ON_DEMAND", "RUN_ONCE")
	style, zone := r.get("scheduleType"), r.get("scheduleTimeZone")
	retries, limit := r.get("numRetriesOnFailure"), r.get("taskExecutionTimeLimitMillis")
	if (kind == "SCHEDULED") != (standard == "SCHEDULED") {
		r.get("requestType").refuse("a request has a schedule exactly if it is SCHEDULED")
	}
	switch d.Instances = new(or(instances, 1)); kind {
	case "SERVICE", "WORKER":
		retries.lose("a service's tasks are always started again", "0")
		limit.lose("a service has no time limit")
		return
	case "SCHEDULED":
		if d.Timezone = zone.text(); quartz.given {
			schedule = quartz
		}
		if form := style.choice("CRON", "CRON", "QUARTZ", "RFC5545"); form == "RFC5545" {
			style.refuse("Tender reads no RFC 5545 rule; write the schedule for cron")
		} else {
			d.Schedule = cronLine(schedule, quartz.given || form == "QUARTZ")
		}
	case "ON_DEMAND": // its instances are how many runs may overlap
		if d.OnDemand, d.Overlap = true, jobs.OverlapAllow; instances.given && *d.Instances == 1 {
			d.Overlap = jobs.OverlapQueue
		}
		fallthrough
	default:
		d.Instances = nil
		instances.lose("each run has one task, and Tender does not count the runs that overlap", "1")
	}
	d.Kind, d.Retries, d.Timeout = jobs.Batch, or(retries, 0), limit.duration(0, time.Millisecond)
}

func (d *deployment) pause(state *value) {
	if d.Kind == jobs.Service {
		d.Instances = new(0)
	} else {
		d.Schedule, d.Timezone, d.OnDemand = "", "", true
	}
	d.deploy.notes = append(d.deploy.notes, state.node.Fault("the request is paused, so the job has no instances or runs only on demand; take this key out to import it as it would run"))
}

// rackAttribute is the one that Singularity reads by default.
const rackAttribute = "rackid"

// renamed finds a key by its present name, or by the older one that the API's answers have too.
func renamed(v *value, key, older string) *value {
	if old := v.get(older); !v.get(key).given {
		return old
	}
	return v.get(key)
}

func (d *deployment) placement(role string) {
	r := d.request
	required := r.get("requiredRole").text()
	d.Role, d.ReservedOnly = cmp.Or(required, role), required != "" && required != "*"
	constrain := func(attribute string, op jobs.Op, operand string) {
		d.Constraints = append(d.Constraints, jobs.Constraint{Attribute: attribute, Op: op, Value: operand})
	}
	switch v := renamed(r, "agentPlacement", "slavePlacement"); v.choice("GREEDY", "GREEDY", "OPTIMISTIC", "SEPARATE", "SEPARATE_BY_DEPLOY", "SEPARATE_BY_REQUEST", "SPREAD_ALL_AGENTS", "SPREAD_ALL_SLAVES") {
	case "GREEDY":
	case "OPTIMISTIC":
		d.Placement = jobs.Spread
	case "SEPARATE_BY_REQUEST":
		constrain("hostname", jobs.Unique, "")
	case "SPREAD_ALL_AGENTS", "SPREAD_ALL_SLAVES":
		v.note("the job has at most one task on an agent, but its instances do not follow the number of agents")
		fallthrough
	default:
		if constrain("hostname", jobs.Unique, ""); d.Kind == jobs.Service {
			v.note(countsOldTasks)
		}
	}
	if r.get("rackSensitive").flag() {
		constrain(rackAttribute, jobs.GroupBy, "")
	}
	var racks []string
	for _, rack := range r.get("rackAffinity").texts() {
		racks = append(racks, regexp.QuoteMeta(rack))
	}
	if racks != nil {
		constrain(rackAttribute, jobs.Like, strings.Join(racks, "|"))
	}
	for _, v := range renamed(r, "requiredAgentAttributes", "requiredSlaveAttributes").entries() {
		constrain(v.name, jobs.Is, v.text())
	}
	renamed(r, "allowedAgentAttributes", "allowedSlaveAttributes").lose("Tender sets agents aside by partitions, and a job runs in one")
	renamed(r, "agentAttributeMinimums", "slaveAttributeMinimums").lose("Tender keeps no least share of tasks for an attribute's value; see group_by")
}

func (d *deployment) health() {
	v := d.deploy.get("healthcheck")
	setting := func(key, older string) *value {
		if old := d.deploy.get(older); !v.given {
			return old
		}
		return v.get(key)
	}
	uri, index, scheme := setting("uri", "healthcheckUri"), setting("portIndex", "healthcheckPortIndex"), setting("protocol", "healthcheckProtocol")
	interval := max(setting("intervalSeconds", "healthcheckIntervalSeconds").seconds(5), jobs.Duration(time.Second))
	timeout, retries := setting("responseTimeoutSeconds", "healthcheckTimeoutSeconds").seconds(5), setting("maxRetries", "healthcheckMaxRetries")
	skipped := d.request.get("skipHealthchecks").flag()
	if d.Kind != jobs.Service || skipped || !uri.given || v.get("healthcheckResultFilePath").given {
		renamed(d.deploy, "healthcheck", "healthcheckUri").lose("Tender checks only a service, by a uri, and not if its request skips the checks")
		return
	}
	// Without a limit of retries, Singularity gave a task ten minutes.
	const patience = jobs.Duration(10 * time.Minute)
	d.Health = &jobs.Health{
		HTTP: httpPath(uri), TLS: scheme.choice("HTTP", "HTTP", "HTTPS") == "HTTPS", Interval: &interval, Timeout: &timeout,
		Grace:    new(v.get("startupDelaySeconds").seconds(0) + v.get("startupTimeoutSeconds").seconds(45)),
		Failures: new(or(retries, max(int(patience/interval)-1, 0)) + 1),
	}
	v.get("method").lose("the check is a GET", "GET")
	v.get("startupIntervalSeconds").lose("the check has one interval", "2")
	v.get("failureStatusCodes").lose("every status outside 200 to 399 is one failure")
	if number := v.get("portNumber").port(); number == 0 {
		d.check(index, or(index, 0))
	} else {
		d.checkNumber(index, number, true)
	}
}

func (d *deployment) rollout() {
	v, canary := d.deploy, d.deploy.get("canaryDeploySettings")
	step, advances := or(v.get("deployInstanceCountPerStep"), 0), or(v.get("autoAdvanceDeploySteps"), true)
	minHealthy, deadline := v.get("considerHealthyAfterRunningForSeconds").seconds(5), v.get("deployHealthTimeoutSeconds")
	v.get("deployStepWaitTimeMs").lose("a rollout waits for rollout.min_healthy", "0")
	if canary.get("enableCanaryDeploy").flag() {
		step = or(canary.get("instanceGroupSize"), 1)
		canary.get("acceptanceMode").lose("a rollout goes on when its tasks are healthy; see rollout.canary", "NONE")
		canary.get("waitMillisBetweenGroups").lose("a rollout waits for rollout.min_healthy", "0")
		canary.get("allowedTasksFailuresPerGroup").lose("a rollout fails at its deadline", "0")
		canary.get("canaryCycleCount").lose("all steps of a rollout are alike", "3")
	} else {
		v.ignore("canaryDeploySettings")
	}
	if d.Kind != jobs.Service {
		return
	}
	d.Rollout = &jobs.Rollout{MaxSurge: &jobs.Count{N: 100, Percent: true}, MinHealthy: &minHealthy}
	if step > 0 {
		if d.Rollout.MaxSurge = (&jobs.Count{N: step}); !advances {
			d.Rollout.Canary = &jobs.Count{N: step}
		}
	}
	if d.outlastGrace(); deadline.given || minHealthy > jobs.Duration(5*time.Minute) {
		if d.Rollout.Deadline = new(deadline.seconds(120) + minHealthy); d.Health != nil {
			*d.Rollout.Deadline += *d.Health.Grace
		}
	}
}
