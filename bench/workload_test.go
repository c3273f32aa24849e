package bench

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

const (
	agentResources = "cpus:32;mem:131072;disk:1000000;ports:[31000-32000]"
	racks          = 50
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// w1 gives 10 tasks for each agent, in jobs of 100 and of 16 sizes.
func w1(agents int) []jobs.Spec {
	specs := make([]jobs.Spec, agents/10)
	for j := range specs {
		specs[j] = must(jobs.Spec{
			Name: fmt.Sprint("job", j), Command: "true", Instances: new(100), Placement: jobs.Pack, Ports: []jobs.Port{{Name: "http"}},
			Resources: map[string]float64{"cpus": []float64{0.5, 1, 2, 4}[j%4], "mem": []float64{512, 2048, 4096, 8192}[j/4%4], "disk": 1024},
		}.Normalize())
	}
	return specs
}

// w2 is w1 with each job's tasks on different agents.
func w2(agents int) []jobs.Spec {
	specs := w1(agents)
	for j := range specs {
		specs[j].Constraints = []jobs.Constraint{{Attribute: "hostname", Op: jobs.Unique}}
	}
	return specs
}

var workloads = []struct {
	name  string
	specs func(agents int) []jobs.Spec
}{{"W1", w1}, {"W2", w2}}

func offerOf(agent int, id string, resources offers.Resources) protos.Offer {
	return protos.Offer{
		ID: protos.OfferID{Value: id}, AgentID: protos.AgentID{Value: fmt.Sprintf("2a6ba9c4-2410-46b9-af29-a97f6aaacc74-S%d", agent)},
		Hostname: fmt.Sprint("host", agent), Resources: resources.Proto("*"), AllocationInfo: &protos.Resource_AllocationInfo{Role: new("*")},
		Attributes: []protos.Attribute{{Name: "rack", Type: protos.Value_TEXT, Text: &protos.Value_Text{Value: fmt.Sprint("r", agent%racks)}}},
	}
}

func wholeAgents(agents int) []protos.Offer {
	whole, list := must(offers.Parse(agentResources)), make([]protos.Offer, agents)
	for i := range list {
		list[i] = offerOf(i, fmt.Sprint("2a6ba9c4-2410-46b9-af29-a97f6aaacc74-O", i), whole)
	}
	return list
}

var start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

var coreConfig = scheduler.Config{Roles: []string{"*"}, Epoch: "k3f9a2xq"}

// introduce subscribes a core, and lists the agents to it.
func introduce(core *scheduler.Core, agents []protos.Offer) {
	core.Event(&protos.Event{Type: protos.Event_SUBSCRIBED, Subscribed: &protos.Event_Subscribed{FrameworkID: protos.FrameworkID{Value: "framework"}}}, start)
	var list protos.MasterResponse_GetAgents
	for _, o := range agents {
		list.Agents = append(list.Agents, protos.MasterResponse_GetAgents_Agent{
			AgentInfo: protos.AgentInfo{ID: &o.AgentID, Hostname: o.Hostname, Attributes: o.Attributes}, Active: true, TotalResources: o.Resources,
		})
	}
	core.AgentsListed(&list, start)
}

// waitingCore gives a subscribed core that knows the agents, with the jobs waiting.
func waitingCore(agents []protos.Offer, specs []jobs.Spec) *scheduler.Core {
	core := must(scheduler.New(coreConfig, nil, start))
	introduce(core, agents)
	must(core.Apply(specs, "ana", start))
	core.Flush(start)
	return core
}

// offerAll makes the offers, and hands over each output until all are used or given back.
func offerAll(core *scheduler.Core, list []protos.Offer, each func(scheduler.Output)) {
	core.Event(&protos.Event{Type: protos.Event_OFFERS, Offers: &protos.Event_Offers{Offers: list}}, start)
	for more := true; more; {
		out := core.Flush(start)
		each(out)
		more = out.Wake.Equal(start)
	}
}

// cpuTime is that of the whole process, the garbage collector included.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
