package convert

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tender/tender/jobs"
)

func (a *app) health() {
	checks := a.get("healthChecks").items()
	if len(checks) == 0 {
		return
	}
	for _, other := range checks[1:] {
		other.note("left out: a job has one health check, and this one has the first")
	}
	v := checks[0]
	kind, byMesos := strings.CutPrefix(v.get("protocol").choice("HTTP", "HTTP", "HTTPS", "TCP", "COMMAND", "MESOS_HTTP", "MESOS_HTTPS", "MESOS_TCP"), "MESOS_")
	a.Health = &jobs.Health{
		Interval: new(v.get("intervalSeconds").seconds(60)), Timeout: new(v.get("timeoutSeconds").seconds(20)),
		Grace: new(v.get("gracePeriodSeconds").seconds(300)), Failures: new(cmp.Or(or(v.get("maxConsecutiveFailures"), 3), neverKill)),
	}
	if byMesos || kind == "COMMAND" {
		// Tender checks from the start, so the grace has to cover the time that had no checks.
		*a.Health.Grace = max(*a.Health.Grace, v.get("delaySeconds").seconds(15))
	}
	v.ignore("delaySeconds path port portIndex portName")
	v.get("ignoreHttp1xx").lose("Mesos runs the check, and takes a status from 200 to 399", "false")
	v.get("ipProtocol").lose("the check goes to 127.0.0.1", "IPv4")
	switch kind {
	case "COMMAND":
		a.Health.Command = v.need("command").need("value").text()
		return
	case "TCP":
		a.Health.TCP = true
	default:
		a.Health.HTTP, a.Health.TLS = httpPath(v.get("path")), kind == "HTTPS"
	}
	v.get("command").lose("the check's protocol is not COMMAND")
	a.checkedPort(v, byMesos)
}

func (a *app) checkedPort(v *value, byMesos bool) {
	number, name := v.get("port").port(), v.get("portName")
	index := or(v.get("portIndex"), 0)
	switch {
	case number != 0 && !v.get("portIndex").given:
		// Marathon's own checks came from outside, to the agent unless the container had an address.
		a.checkNumber(v, number, a.Network != jobs.Bridge || !byMesos && a.NetworkName == "")
		return
	case name.given && !v.get("portIndex").given:
		if index = slices.IndexFunc(a.Ports, func(p jobs.Port) bool { return p.Name == name.text() }); index < 0 {
			name.refuse("the app has no port of this name")
			return
		}
	default:
		v.get("port").lose("the check goes to the port at portIndex", "0")
		name.lose("the check goes to the port at portIndex")
	}
	a.check(v, index)
}

// upgrade gives a rollout that takes the steps that Marathon did at the app's instances. It
// has percentages where those do, as Marathon rounds the surge down and Tender up.
func (a *app) upgrade() {
	strategy, healthy, over := a.get("upgradeStrategy"), 1.0, 1.0
	if a.Persistent != nil {
		healthy, over = 0.5, 0
	}
	healthy, over = or(strategy.get("minimumHealthCapacity"), healthy), or(strategy.get("maximumOverCapacity"), over)
	if min(healthy, over) < 0 || max(healthy, over) > 1 {
		strategy.refuse("both capacities must be from 0 to 1")
		return
	}
	if a.Persistent != nil && over > 0 {
		strategy.get("maximumOverCapacity").note("left out: two tasks cannot share an instance's volume")
		over = 0
	}
	n := max(*a.Instances, 1)
	surge, unavailable := int(float64(n)*(1+over))-n, n-int(math.Ceil(float64(n)*healthy))
	if surge == 0 && unavailable == 0 && a.Persistent != nil {
		unavailable = 1
	} else if surge == 0 && unavailable == 0 {
		surge = 1
	}
	percent := func(part float64) *jobs.Count { return &jobs.Count{N: int(math.Round(100 * part)), Percent: true} }
	// Marathon never goes back by itself.
	a.Rollout = &jobs.Rollout{MaxSurge: percent(over), MaxUnavailable: percent(1 - healthy), Canary: &jobs.Count{}, AutoRevert: new(false)}
	if s, u, _ := a.Rollout.Limits(n); s != surge || u != unavailable || a.Rollout.MaxSurge.N+a.Rollout.MaxUnavailable.N == 0 {
		a.Rollout.MaxSurge, a.Rollout.MaxUnavailable = &jobs.Count{N: surge}, &jobs.Count{N: unavailable}
	}
	a.outlastGrace()
}

func (a *app) unreachable() {
	switch v := a.get("unreachableStrategy"); {
	case v.given && !v.isMapping():
		if v.choice("", "disabled"); a.Persistent == nil { // an instance with a volume waits anyway
			a.ReplaceAfter = new(forever)
		}
	case v.given || a.Persistent == nil:
		a.ReplaceAfter = new(v.get("inactiveAfterSeconds").seconds(0))
		if expunge := v.get("expungeAfterSeconds"); expunge.seconds(0) > *a.ReplaceAfter {
			expunge.note("left out: when a replaced task comes back, one of the two is stopped at once")
		}
	}
}
