package localcluster

import (
	"bytes"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/protos"
)

func launched(t *testing.T, m *master, info protos.FrameworkInfo) *peer {
	p := subscribed(m, info)
	o := p.offer(t)
	p.call(acceptCall(o, taskInfo("t", o, oneAgent[0], "")))
	return p
}

func TestUpdatesAreRepeatedUntilAcknowledged(t *testing.T) {
	withMaster(t, oneAgent, func(t *testing.T, m *master) {
		p := launched(t, m, frameworkInfo("f", "a"))
		first := p.wantUpdates(t, protos.TASK_STARTING)[0]
		wrong := first
		wrong.UUID = randomUUID()
		p.call(acknowledgeCall(wrong))
		for _, gap := range []time.Duration{10, 20, 40, 80, 160, 320, 600, 600} {
			p.wait((gap - 1) * time.Second)
			p.wantUpdates(t)
			p.wait(time.Second)
			if again := p.wantUpdates(t, protos.TASK_STARTING)[0]; !bytes.Equal(again.UUID, first.UUID) {
				t.Fatal("the repeat has another uuid")
			}
		}
		p.leave()
		p = subscribed(m, frameworkInfo("f", "a"))
		p.wantStory(t, protos.TASK_STARTING, protos.TASK_RUNNING)
		p.wait(time.Hour)
		p.wantUpdates(t)
	})
}

func TestAnEndedTaskFreesItsResourcesAtOnceAndItsIDWhenAcknowledged(t *testing.T) {
	withMaster(t, oneAgent, func(t *testing.T, m *master) {
		p := launched(t, m, frameworkInfo("", "a"))
		starting := p.wantUpdates(t, protos.TASK_STARTING)[0]
		p.call(killCall("t"))
		o := p.offer(t)
		p.call(acceptCall(o, taskInfo("t", o, "cpus:1", "")))
		p.call(reconcileCall(nil))
		p.wantUpdates(t, protos.TASK_ERROR, protos.TASK_STARTING)
		p.call(acknowledgeCall(starting))
		p.wantStory(t, protos.TASK_RUNNING, protos.TASK_KILLED)
		p.call(reconcileCall(&o.AgentID))
		p.call(killCall("t"))
		p.wantUpdates(t, protos.TASK_GONE, protos.TASK_UNKNOWN)
	})
}

func TestAKillForAnotherAgentIsDropped(t *testing.T) {
	withMaster(t, oneAgent, func(t *testing.T, m *master) {
		p := launched(t, m, frameworkInfo("", "a"))
		p.wantStory(t, protos.TASK_STARTING, protos.TASK_RUNNING)
		call := killCall("t")
		call.Kill.AgentID = &protos.AgentID{Value: "other"}
		p.call(call)
		p.wantUpdates(t)
	})
}

func TestAFrameworkWithoutCapabilitiesHearsLost(t *testing.T) {
	withMaster(t, oneAgent, func(t *testing.T, m *master) {
		p := subscribed(m, protos.FrameworkInfo{})
		o := p.offer(t)
		if o.Resources[0].Role == nil || o.AllocationInfo.GetRole() != "*" {
			t.Errorf("got %v, want the role * in the old spelling", o)
		}
		p.call(declineCall(o, 0))
		p.call(acceptCall(o, taskInfo("t", o, "cpus:1", "")))
		p.call(reconcileCall(&o.AgentID))
		p.call(reconcileCall(nil))
		p.wantUpdates(t, protos.TASK_LOST, protos.TASK_LOST, protos.TASK_LOST)
	})
}

func TestFailoverTimeoutCountsFromTheLastDisconnection(t *testing.T) {
	withMaster(t, oneAgent, func(t *testing.T, m *master) {
		p := launched(t, m, frameworkInfo("f", "a"))
		other := subscribed(m, frameworkInfo("", "b"))
		p.leave()
		p.wait(59 * time.Minute)
		subscribed(m, frameworkInfo("f", "a")).leave()
		p.wait(59 * time.Minute)
		other.wantOffers(t)
		p.wait(time.Minute)
		other.wantOffers(t, oneAgent[0])
		if _, err := trySubscribe(m, &protos.Call_Subscribe{FrameworkInfo: frameworkInfo("f", "a")}); !errors.Is(err, errRemoved) {
			t.Errorf("got %v, want %v", err, errRemoved)
		}
	})
}

func TestInvalidSubscriptionsLeaveTheCurrentOneAlone(t *testing.T) {
	m := quietMaster(oneAgent...)
	defer m.stop()
	current := subscribed(m, frameworkInfo("f", "a"))
	for want, spoil := range map[string]func(*protos.Call_Subscribe){
		"not role":         func(c *protos.Call_Subscribe) { c.FrameworkInfo.Role = new("a") },
		"only a MULTI":     func(c *protos.Call_Subscribe) { c.FrameworkInfo.Capabilities = nil },
		"twice":            func(c *protos.Call_Subscribe) { c.FrameworkInfo.Roles = []string{"a", "a"} },
		"white space":      func(c *protos.Call_Subscribe) { c.FrameworkInfo.Roles = []string{"a b"} },
		"suppressed":       func(c *protos.Call_Subscribe) { c.SuppressedRoles = []string{"b"} },
		"failover_timeout": func(c *protos.Call_Subscribe) { c.FrameworkInfo.FailoverTimeout = new(1e10) },
		"slash":            func(c *protos.Call_Subscribe) { c.FrameworkInfo.ID.Value = "../f" },
		"principal":        func(c *protos.Call_Subscribe) { c.FrameworkInfo.Principal = new("other") },
	} {
		call := &protos.Call_Subscribe{FrameworkInfo: frameworkInfo("f", "a")}
		spoil(call)
		if _, err := trySubscribe(m, call); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if _, ended := current.stream.take(); ended {
		t.Error("the current subscription was ended")
	}
}

func TestInvalidTasksGetAnErrorAndGiveTheirResourcesBack(t *testing.T) {
	type info = protos.TaskInfo
	variable := func(v protos.Environment_Variable) func(*info) {
		return func(i *info) {
			i.Command.Environment = &protos.Environment{Variables: []protos.Environment_Variable{v}}
		}
	}
	ports := func(spans ...protos.Value_Range) func(*info) {
		return func(i *info) {
			i.Resources[0] = protos.Resource{Name: "ports", Type: protos.Value_RANGES, Ranges: &protos.Value_Ranges{Range: spans}}
		}
	}
	for want, spoil := range map[string]func(*info){
		"cannot be a task ID": func(i *info) { i.TaskID.Value = ".." },
		"255 bytes":           func(i *info) { i.TaskID.Value = strings.Repeat("x", 256) },
		"names the agent":     func(i *info) { i.AgentID.Value = "other" },
		"grace_period":        func(i *info) { i.KillPolicy = &protos.KillPolicy{GracePeriod: &protos.DurationInfo{Nanoseconds: -1}} },
		"max_completion_time": func(i *info) { i.MaxCompletionTime = &protos.DurationInfo{Nanoseconds: -1} },
		"either a command":    func(i *info) { i.Command = nil },
		"custom executors":    func(i *info) { i.Command, i.Executor = nil, &protos.ExecutorInfo{} },
		"no resources":        func(i *info) { i.Resources = nil },
		"have only":           func(i *info) { i.Resources[0].Scalar.Value = 4.001 },
		"needs cpus(a)":       func(i *info) { i.Resources[0].Role = new("a") },
		"0.0001 is neither":   func(i *info) { i.Resources[0].Scalar.Value = 0.0001 },
		"NaN is neither":      func(i *info) { i.Resources[0].Scalar.Value = math.NaN() },
		"its type names":      func(i *info) { i.Resources[0].Scalar = nil },
		"whole number":        func(i *info) { i.Resources[0].Name, i.Resources[0].Scalar.Value = "gpus", 0.5 },
		"allocated to b":      func(i *info) { i.Resources[0].AllocationInfo = &protos.Resource_AllocationInfo{Role: new("b")} },
		"needs a type":        func(i *info) { i.Resources[0].Reservations = []protos.Resource_ReservationInfo{{Role: new("a")}} },
		"2-1 is reversed":     ports(protos.Value_Range{Begin: 2, End: 1}),
		"overlaps":            ports(protos.Value_Range{Begin: 1, End: 2}, protos.Value_Range{Begin: 2, End: 2}),
		"only a value":        variable(protos.Environment_Variable{Name: "A"}),
		"NUL": variable(protos.Environment_Variable{
			Type: new(protos.Environment_Variable_SECRET), Secret: &protos.Secret{Value: &protos.Secret_Value{Data: []byte{0}}},
		}),
		"needs the type":   func(i *info) { i.HealthCheck = &protos.HealthCheck{TCP: &protos.HealthCheck_TCPCheckInfo{}} },
		"time is negative": func(i *info) { i.HealthCheck = &protos.HealthCheck{Command: i.Command, DelaySeconds: new(-1.0)} },
		"start with /": func(i *info) {
			i.HealthCheck = &protos.HealthCheck{HTTP: &protos.HealthCheck_HTTPCheckInfo{Path: new("x")}}
		},
	} {
		withMaster(t, oneAgent, func(t *testing.T, m *master) {
			p := subscribed(m, frameworkInfo("", "a"))
			o := p.offer(t)
			task := taskInfo("t", o, "cpus:1", "true")
			spoil(&task)
			p.call(acceptCall(o, task))
			if got := p.wantUpdates(t, protos.TASK_ERROR)[0]; !strings.Contains(got.GetMessage(), want) || got.UUID != nil {
				t.Errorf("got %v, want a message with %q and no uuid", got, want)
			}
			p.wantOffers(t, oneAgent[0])
		})
	}
}

func TestAMalformedResourceFailsItsWholeOperation(t *testing.T) {
	withMaster(t, oneAgent, func(t *testing.T, m *master) {
		p := subscribed(m, frameworkInfo("", "a"))
		o := p.offer(t)
		bad := taskInfo("bad", o, "cpus:1", "")
		bad.Resources[0].Scalar.Value = -1
		p.call(acceptCall(o, taskInfo("good", o, "cpus:1", ""), bad))
		p.wantUpdates(t, protos.TASK_ERROR, protos.TASK_ERROR)
	})
}

func TestOtherOperationsAreDroppedAndTheLaunchGoesOn(t *testing.T) {
	withMaster(t, oneAgent, func(t *testing.T, m *master) {
		p := subscribed(m, frameworkInfo("", "a"))
		o := p.offer(t)
		call := acceptCall(o, taskInfo("t", o, "cpus:1", ""))
		reserve := protos.Offer_Operation{Type: protos.Offer_Operation_RESERVE, Reserve: &protos.Offer_Operation_Reserve{Resources: o.Resources}}
		call.Accept.Operations = append([]protos.Offer_Operation{reserve}, call.Accept.Operations...)
		p.call(call)
		p.wantStory(t, protos.TASK_STARTING, protos.TASK_RUNNING)
		p.wantOffers(t, "cpus:3;mem:1024")
	})
}

func FuzzCall(f *testing.F) {
	o := protos.Offer{ID: protos.OfferID{Value: "m-O1"}, AgentID: protos.AgentID{Value: quietMaster(oneAgent...).agentList[0].id}}
	task := taskInfo("t", o, "cpus:1;ports(a):[1-2]", "true")
	task.HealthCheck = &protos.HealthCheck{Command: task.Command}
	for _, call := range []*protos.Call{
		acceptCall(o, taskInfo("u", o, "cpus:1", "true"), task), declineCall(o, 1), killCall("t"), reconcileCall(nil),
		operateCall(o, reserveOp(reserved("cpus:1", "a")...), createOp(volume("v", 1)), destroyOp(volume("v", 1)), unreserveOp(reserved("cpus:1", "a")...)),
		{Type: protos.Call_SUBSCRIBE, Subscribe: &protos.Call_Subscribe{FrameworkInfo: frameworkInfo("f", "b")}},
	} {
		call.FrameworkID = &protos.FrameworkID{Value: "f"}
		f.Add(must(jsonEncoding.marshal(call)), true)
		f.Add(must(call.Marshal()), false)
	}
	f.Fuzz(func(t *testing.T, data []byte, asJSON bool) {
		e := protobufEncoding
		if asJSON {
			e = jsonEncoding
		}
		var call protos.Call
		if e.unmarshal(data, &call) != nil || callFault(&call) != "" {
			return
		}
		m := quietMaster(oneAgent...)
		defer m.stop()
		m.id = "m"
		p := subscribed(m, frameworkInfo("f", "a"))
		m.mu.Lock()
		m.allocate()
		m.mu.Unlock()
		if call.Type == protos.Call_SUBSCRIBE {
			_, _ = trySubscribe(m, call.Subscribe)
		} else {
			m.call(&call, p.stream.id)
		}
		checkBooks(t, m)
		events, _ := p.stream.take()
		for _, event := range events {
			if _, err := e.marshal(event); err != nil {
				t.Errorf("%v cannot be sent: %v", event, err)
			}
		}
	})
}
