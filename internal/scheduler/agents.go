package scheduler

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// The states of an agent.
const (
	agentActive = "active"
	// agentInactive is known to the master, which does not offer it: it is
	// disconnected or deactivated, or has yet to return after a failover.
	agentInactive    = "inactive"
	agentUnreachable = "unreachable"
)

// agents are known from the master's list and, where that is not to be had, from offers.
type agents struct {
	byID map[string]*agent
	ids  []string // sorted
	// byNumber has a gap for each of spare.
	byNumber []*agent
	spare    []int
	listed   bool
	// leaving may be forgotten, as they are unreachable and have no tasks.
	leaving []*agent
	// askedBack has the agent of each inverse offer that is not answered yet.
	askedBack map[string]*agent
	draining  int
	outage    outage
	// relabelled counts the agents that have come, gone, or changed their hostname or attributes.
	relabelled uint64
	lastStock  *stock
}

type agent struct {
	number            int
	id, hostname, url string
	attributes        []protos.Attribute
	state             string
	total             offers.Resources
	hasGPUs           bool
	// others is what other frameworks used at the last listing.
	others    offers.Resources
	tasks     taskList
	live      int
	allocated sum
	partition *partition
	// usable is its part of its partition's capacity.
	usable  offers.Quantities
	hold    *hold
	heat    *heat // nil until it is polled
	volumes []*volume
	drain   *drain
	// inverseOffers are accepted once the agent is drained.
	inverseOffers []protos.OfferID
	alarm         alarm
	// unreachable counts tasks. In a large outage, they are replaced at replaceAt.
	unreachable int
	replaceAt   moment
	// An agent is trusted for a while after its offer, which can be newer than a list.
	trustedUntil moment
	// stored is whether a task has been launched there: only then is there a record.
	stored, dirty bool

	// These are for readers. size is that of its total, and ports are those of its live tasks.
	size   draw
	gauges gauges
	stock  *stock
	ports  []uint32
	// onReserved counts the live tasks that have reserved resources, which total may not show yet.
	onReserved int
}

func (a *agent) attribute(name string) (string, bool) {
	return offers.AttributeOf(a.hostname, a.attributes, name)
}

func (c *Core) agentWithID(id string) *agent {
	as := &c.agents
	a := as.byID[id]
	if a != nil {
		return a
	}
	a = &agent{id: id, number: len(as.byNumber), state: agentUnreachable}
	if last := len(as.spare) - 1; last >= 0 {
		a.number, as.spare = as.spare[last], as.spare[:last]
	} else {
		as.byNumber = append(as.byNumber, nil)
	}
	i, _ := slices.BinarySearch(as.ids, id)
	as.byID[id], as.byNumber[a.number], as.ids = a, a, slices.Insert(as.ids, i, id)
	as.relabelled++
	c.readGauges(a)
	return a
}

// setAgent is the one place where an agent's part of the capacity changes.
func (c *Core) setAgent(a *agent, state string, total offers.Resources) {
	same := a.total.Contains(total) && total.Contains(a.total)
	if same && state == a.state {
		return
	}
	if a.state == agentActive {
		c.totals.capacity.add(a.total.Scalars(), -1)
	}
	scalars := total.Scalars()
	if state == agentActive {
		c.totals.capacity.add(scalars, 1)
	}
	a.state, a.total, a.hasGPUs, a.size = state, total, scalars.Get("gpus") > 0, drawOf(scalars)
	if !same {
		c.agentChanged(a)
	}
	c.enrol(a)
	a.partition.largest = nil
	c.agents.mayLeave(a)
}

// describeAgent sets what constraints look at. An agent may gain attributes when it restarts.
func (c *Core) describeAgent(a *agent, hostname string, attributes []protos.Attribute) {
	if a.hostname == hostname && slices.EqualFunc(a.attributes, attributes, func(x, y protos.Attribute) bool {
		return x.Name == y.Name && offers.AttributeText(x) == offers.AttributeText(y)
	}) {
		return
	}
	count := func(d int) {
		for t := range a.tasks.after(0) {
			if t.job != nil && t.counted.present {
				t.job.locate(a, d)
			}
		}
	}
	count(-1)
	a.hostname, a.attributes = hostname, attributes
	c.agents.relabelled++
	count(1)
	c.enrol(a)
	c.agentChanged(a)
}

func (c *Core) locateAgent(a *agent, url string) {
	if url != a.url {
		a.url = url
		c.agentChanged(a)
	}
}

// settledAfter is how long a task must have run before it is certain that an
// offer does not already hold its resources, with the news of its end to follow.
const settledAfter = 10 * time.Second

// trustedFor is how long an offer counts as proof that the master has its agent.
const trustedFor = 30 * time.Second

func (c *Core) offeringAgent(o *protos.Offer) *agent {
	a := c.agentWithID(o.AgentID.Value)
	a.trustedUntil = c.now.after(trustedFor)
	c.describeAgent(a, o.Hostname, o.Attributes)
	if u := o.URL; u != nil {
		host := u.Address.GetIP()
		if host == "" {
			host = u.Address.GetHostname()
		}
		if strings.Contains(host, ":") {
			host = "[" + host + "]"
		}
		c.locateAgent(a, u.Scheme+"://"+host+":"+strconv.Itoa(int(u.Address.Port)))
	}
	total := a.total
	if !c.agents.listed || total.IsZero() {
		// The most that has been seen there at once.
		seen := offers.FromProto(o.Resources)
		for t := range a.tasks.after(0) {
			if t.State() == tasks.Running && t.since.after(settledAfter) <= c.now {
				seen = seen.Add(t.Resources)
			}
		}
		total = total.Add(seen.Sub(total))
	} else if a.state == agentActive {
		return a
	}
	c.setAgent(a, agentActive, total)
	return a
}

// masterHas reports whether the master is taken not to have given up an agent. The news of a loss is not
// repeated, so without a list that takes a recent offer, or a subscription whose first list may yet come.
func (c *Core) masterHas(a *agent) bool {
	return a.state != agentUnreachable && (c.agents.listed || c.now < max(a.trustedUntil, c.subscribedAt.after(trustedFor)))
}

// AgentsListed takes the master's answer to GET_AGENTS, which must not change afterwards.
func (c *Core) AgentsListed(list *protos.MasterResponse_GetAgents, now time.Time) {
	c.advance(now)
	c.agents.listed = true
	listed := make(map[*agent]bool, len(list.GetAgents()))
	enter := func(info *protos.AgentInfo, state string, total []protos.Resource) *agent {
		a := c.agentWithID(info.ID.GetValue())
		listed[a] = true
		c.describeAgent(a, info.Hostname, info.Attributes)
		c.setAgent(a, state, offers.FromProto(total))
		return a
	}
	for i := range list.GetAgents() {
		entry, state := &list.Agents[i], agentActive
		if !entry.Active || entry.GetDeactivated() {
			state = agentInactive
		}
		a := enter(&entry.AgentInfo, state, entry.TotalResources)
		// Only an offer tells the scheme.
		if _, address, found := strings.Cut(entry.GetPID(), "@"); found && !strings.HasSuffix(a.url, "/"+address) {
			c.locateAgent(a, "http://"+address)
		}
		used, shared := offers.FromProto(entry.AllocatedResources), !a.others.IsZero()
		if a.others = (offers.Resources{}); len(used.Scalars().Sub(offers.Quantities(a.allocated))) > 0 {
			a.others, shared = a.lessTasks(used, none), true
		}
		if shared {
			c.enrol(a)
		}
		for _, vol := range a.volumes {
			c.forgetIfAbsent(vol, a.total)
		}
	}
	for i := range list.GetRecoveredAgents() {
		enter(&list.RecoveredAgents[i], agentInactive, list.RecoveredAgents[i].Resources)
	}
	for _, a := range c.agents.byNumber {
		if a != nil && !listed[a] && a.trustedUntil <= c.now {
			c.setAgent(a, agentUnreachable, a.total)
		}
	}
}

// lessTasks subtracts what Tender's live tasks on the agent have, but for those that are taken to be gone.
func (a *agent) lessTasks(r offers.Resources, gone func(*task) bool) offers.Resources {
	var ports offers.Ranges
	for t := range a.tasks.after(0) {
		if !gone(t) && t.State().Live() {
			r = r.Sub(t.Resources)
			for _, port := range t.Ports {
				ports = append(ports, offers.Range{Begin: uint64(port.Host), End: uint64(port.Host)})
			}
		}
	}
	return r.WithoutPorts(ports.Add(nil))
}

// room is what is believed to be free on the agent, if one task were gone.
// Tender holds no offers, so this is how it tells why something does not fit.
func (a *agent) room(without *task) offers.Resources {
	return a.lessTasks(a.total, func(t *task) bool { return t == without }).Sub(a.others)
}

// idle reports whether there is no reason to remember the agent. An operator's
// drain is one: it must still hold when the machine is back.
func (a *agent) idle() bool {
	return a.state == agentUnreachable && a.tasks.len() == 0 && a.hold == nil && len(a.volumes) == 0 && (a.drain == nil || a.drain.record.Maintenance)
}

func (as *agents) mayLeave(a *agent) {
	if a.idle() {
		as.leaving = append(as.leaving, a)
	}
}

func (c *Core) forgetAgents() {
	as := &c.agents
	if c.pool.Len() > 0 && !c.placer.idle {
		return // offers refer to agents by number
	}
	for _, a := range as.leaving {
		if a.idle() && as.byID[a.id] == a {
			c.endDrain(a, "")
			delete(as.byID, a.id)
			i, _ := slices.BinarySearch(as.ids, a.id)
			as.ids = slices.Delete(as.ids, i, i+1)
			as.byNumber[a.number], as.spare = nil, append(as.spare, a.number)
			as.relabelled++
			c.usage.ForgetAgent(a.id)
			c.agentChanged(a)
		}
	}
	as.leaving = nil
}

func (as *agents) sortedIDs() []string { return as.ids }
