package localcluster

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tender/tender/protos"
)

const (
	// removedFrameworksKept is Mesos's default; a framework removed earlier may come back.
	removedFrameworksKept = 50
	// shutdownGrace is what the tasks of a removed framework get between SIGTERM and SIGKILL.
	shutdownGrace = 3 * time.Second
)

type framework struct {
	id       string
	info     *protos.FrameworkInfo
	stream   *stream     // Nil while it is disconnected.
	agentsAt location    // As its last subscription was told.
	failover *time.Timer // Runs while it is disconnected.

	claims        map[string]*claim // By role; also those of roles that it has left.
	offers        set[*offer]
	inverseOffers set[*inverseOffer]
	tasks         map[string]*task // Until their last update is acknowledged.
	waiting       set[*task]       // Those with an unacknowledged update.
}

func hasCapability(info *protos.FrameworkInfo, wanted protos.FrameworkInfo_Capability_Type) bool {
	return slices.ContainsFunc(info.Capabilities, func(c protos.FrameworkInfo_Capability) bool { return c.Type == wanted })
}

func rolesOf(info *protos.FrameworkInfo) []string {
	if hasCapability(info, protos.FrameworkInfo_Capability_MULTI_ROLE) {
		return info.Roles
	}
	return []string{info.GetRole()}
}

func (f *framework) send(event *protos.Event) {
	if f.stream != nil {
		f.stream.send(event)
	}
}

func (m *master) subscribe(call *protos.Call_Subscribe, s *stream) (*framework, error) {
	info := &call.FrameworkInfo
	if err := validateSubscribe(call); err != nil {
		return nil, err
	}
	f, err := m.admit(info)
	if err != nil {
		return nil, err
	}
	if f.stream != nil {
		f.stream.fail("Framework failed over")
	}
	// Filters outlast a failover from a live subscription, but not a disconnection.
	m.voidOffers(f)
	stopTimer(&f.failover)
	f.info, f.stream, f.agentsAt = info, s, m.locate(s.address)
	m.setRoles(f, rolesOf(info), call.SuppressedRoles)
	s.send(&protos.Event{Type: protos.Event_SUBSCRIBED, Subscribed: &protos.Event_Subscribed{
		FrameworkID:              protos.FrameworkID{Value: f.id},
		HeartbeatIntervalSeconds: new(heartbeatInterval.Seconds()),
		MasterInfo:               m.info(s.address),
	}})
	s.send(&protos.Event{Type: protos.Event_HEARTBEAT})
	for t := range f.waiting {
		m.forward(t, firstRetry)
	}
	for a := range m.maintained {
		m.markChanged(a)
	}
	m.allChanged = true
	nudge(m.wake)
	m.log.Debug("framework subscribed", "framework", f.id, "name", info.Name)
	return f, nil
}

// admit finds or adds the framework. An ID that the master has never seen is
// taken at its word, as after a master's failover.
func (m *master) admit(info *protos.FrameworkInfo) (*framework, error) {
	id := info.ID.GetValue()
	if slices.Contains(m.removed, id) {
		return nil, errRemoved
	}
	if f := m.frameworks[id]; f != nil {
		if (f.info.Principal == nil) != (info.Principal == nil) || f.info.GetPrincipal() != info.GetPrincipal() {
			return nil, errors.New("a framework cannot change its principal")
		}
		info.User, info.Checkpoint = f.info.User, f.info.Checkpoint // Mesos ignores changes to these.
		return f, nil
	}
	for id == "" || m.frameworks[id] != nil {
		id = fmt.Sprintf("%s-%04d", m.id, m.frameworkSeq)
		m.frameworkSeq++
	}
	f := &framework{
		id: id, claims: map[string]*claim{}, offers: set[*offer]{}, inverseOffers: set[*inverseOffer]{},
		tasks: map[string]*task{}, waiting: set[*task]{},
	}
	m.frameworks[id] = f
	return f, nil
}

var errRemoved = errors.New("Framework has been removed") //nolint:staticcheck // Frameworks match Mesos's words.

func (m *master) setRoles(f *framework, roles, suppressed []string) {
	for role, c := range f.claims {
		if c.subscribed = slices.Contains(roles, role); !c.subscribed {
			c.clearFilters()
		}
	}
	for _, role := range roles {
		c := f.claims[role]
		if c == nil {
			c = m.newClaim(f, role)
			f.claims[role] = c
		}
		suppress := slices.Contains(suppressed, role)
		if c.suppressed && !suppress {
			c.clearFilters()
		}
		c.suppressed = suppress
	}
}

// voidOffers takes back the framework's offers without telling it.
func (m *master) voidOffers(f *framework) {
	for o := range f.offers {
		m.discard(o)
	}
	for o := range f.inverseOffers {
		m.dropInverseOffer(o)
	}
}

// disconnect starts the failover timeout, if s is still the framework's subscription.
func (m *master) disconnect(f *framework, s *stream) {
	if f.stream != s {
		return
	}
	f.stream = nil
	m.voidOffers(f)
	for _, c := range f.claims {
		c.clearFilters()
	}
	var timer *time.Timer
	timer = m.after(seconds(f.info.GetFailoverTimeout()), func() {
		if f.failover == timer {
			m.log.Info("removing a framework that stayed away past its failover timeout", "framework", f.id)
			m.removeFramework(f)
		}
	})
	f.failover = timer
}

func (m *master) removeFramework(f *framework) {
	if f.stream != nil {
		f.stream.end()
		f.stream = nil
	}
	stopTimer(&f.failover)
	m.voidOffers(f)
	for _, t := range f.tasks {
		if t.run != nil {
			t.run.executor.Kill(shutdownGrace)
		}
		m.release(t)
		stopTimer(&t.retry)
	}
	for _, c := range f.claims {
		m.dropClaim(c)
	}
	delete(m.frameworks, f.id)
	m.removed = append(m.removed, f.id)
	m.removed = m.removed[max(0, len(m.removed)-removedFrameworksKept):]
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
