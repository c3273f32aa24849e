package localcluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

var diskAgent = []string{"cpus:4;disk:1000;mem:1000"}

func dynamic(role string) protos.Resource_ReservationInfo {
	return protos.Resource_ReservationInfo{Type: new(protos.Resource_ReservationInfo_DYNAMIC), Role: &role}
}

// reserved adds a dynamic reservation for each of the roles.
func reserved(text string, roles ...string) []protos.Resource {
	list := must(offers.Parse(text)).Proto("")
	for i := range list {
		for _, role := range roles {
			list[i].Reservations = append(slices.Clone(list[i].Reservations), dynamic(role))
		}
	}
	return list
}

// volume is reserved for the role "a", and appears as "data".
func volume(id string, size int, changes ...func(*protos.Resource)) protos.Resource {
	r := reserved(fmt.Sprint("disk:", size), "a")[0]
	r.Disk = &protos.Resource_DiskInfo{
		Persistence: &protos.Resource_DiskInfo_Persistence{ID: id},
		Volume:      &protos.Volume{Mode: new(protos.Volume_RW), ContainerPath: "data"},
	}
	for _, change := range changes {
		change(&r)
	}
	return r
}

func reserveOp(list ...protos.Resource) protos.Offer_Operation {
	return protos.Offer_Operation{Type: protos.Offer_Operation_RESERVE, Reserve: &protos.Offer_Operation_Reserve{Resources: list}}
}

func unreserveOp(list ...protos.Resource) protos.Offer_Operation {
	return protos.Offer_Operation{Type: protos.Offer_Operation_UNRESERVE, Unreserve: &protos.Offer_Operation_Unreserve{Resources: list}}
}

func createOp(list ...protos.Resource) protos.Offer_Operation {
	return protos.Offer_Operation{Type: protos.Offer_Operation_CREATE, Create: &protos.Offer_Operation_Create{Volumes: list}}
}

func destroyOp(list ...protos.Resource) protos.Offer_Operation {
	return protos.Offer_Operation{Type: protos.Offer_Operation_DESTROY, Destroy: &protos.Offer_Operation_Destroy{Volumes: list}}
}

func operateCall(o protos.Offer, operations ...protos.Offer_Operation) *protos.Call {
	call := acceptCall(o)
	call.Accept.Operations = operations
	return call
}

// makeVolume leaves 100 MiB in the volume "v", and another 100 reserved.
var makeVolume = []protos.Offer_Operation{reserveOp(reserved("disk:200", "a")...), createOp(volume("v", 100))}

func with(r protos.Resource) func(*protos.TaskInfo) {
	return func(i *protos.TaskInfo) { i.Resources = append(i.Resources, r) }
}

func same(a, b []protos.Resource) bool {
	return offers.FromProto(a).Contains(offers.FromProto(b)) && offers.FromProto(b).Contains(offers.FromProto(a))
}

func TestInvalidOperationsAreDroppedWhole(t *testing.T) {
	withMaster(t, diskAgent, func(t *testing.T, m *master) {
		p := subscribed(m, frameworkInfo("", "a"))
		p.call(operateCall(p.offer(t), makeVolume...))
		o := p.offer(t)
		if want := slices.Concat(reserved("cpus:4;mem:1000;disk:800"), reserved("disk:100", "a"), []protos.Resource{volume("v", 100)}); !same(o.Resources, want) {
			t.Fatalf("offered %v, want %v", o.Resources, want)
		}
		for name, operation := range map[string]protos.Offer_Operation{
			"no body":             {Type: protos.Offer_Operation_RESERVE},
			"more than offered":   reserveOp(reserved("mem:1;cpus:5", "a")...),
			"for another role":    reserveOp(reserved("cpus:1", "b")...),
			"for a child role":    reserveOp(reserved("cpus:1", "a/b")...),
			"statically":          reserveOp(reserved("cpus(a):1")...),
			"twice for one role":  reserveOp(reserved("disk:1", "a", "a")...),
			"unreserve a volume":  unreserveOp(volume("v", 100)),
			"unreserve its disk":  unreserveOp(reserved("disk:200", "a")...),
			"unreserve plain":     unreserveOp(reserved("cpus:1")...),
			"a taken ID":          createOp(volume("v", 50)),
			"one ID twice":        createOp(volume("w", 10), volume("w", 20)),
			"an ID with a slash":  createOp(volume("../w", 50)),
			"too large a volume":  createOp(volume("w", 101)),
			"unreserved disk":     createOp(volume("w", 50, func(r *protos.Resource) { r.Reservations = nil })),
			"read-only":           createOp(volume("w", 50, func(r *protos.Resource) { r.Disk.Volume.Mode = new(protos.Volume_RO) })),
			"a host path":         createOp(volume("w", 50, func(r *protos.Resource) { r.Disk.Volume.HostPath = new("/x") })),
			"no path":             createOp(volume("w", 50, func(r *protos.Resource) { r.Disk.Volume = nil })),
			"plain disk":          createOp(reserved("disk:50", "a")...),
			"destroy a part":      destroyOp(volume("v", 50)),
			"destroy another":     destroyOp(volume("w", 100)),
			"destroy twice":       destroyOp(volume("v", 100), volume("v", 100)),
			"destroy plain disk":  destroyOp(reserved("disk:100", "a")...),
			"an unsupported kind": {Type: protos.Offer_Operation_GROW_VOLUME},
		} {
			p.call(operateCall(o, operation))
			next := p.offer(t)
			if !same(next.Resources, o.Resources) {
				t.Fatalf("%s: the agent now has %v", name, next.Resources)
			}
			checkBooks(t, m)
			o = next
		}
		part := taskInfo("t", o, "cpus:1", "")
		with(volume("v", 50))(&part)
		p.call(acceptCall(o, part))
		p.wantUpdates(t, protos.TASK_ERROR)
		p.call(operateCall(p.offer(t), destroyOp(volume("v", 100)), unreserveOp(reserved("disk:200", "a")...)))
		p.wantOffers(t, diskAgent...)
	})
}

func TestOperationsMustNameTheFrameworksPrincipal(t *testing.T) {
	withMaster(t, diskAgent, func(t *testing.T, m *master) {
		info := frameworkInfo("", "a")
		info.Principal = new("me")
		p := subscribed(m, info)
		mine := func(r *protos.Resource) { r.Reservations[0].Principal = new("me") }
		disk := reserved("disk:100", "a")[0]
		mine(&disk)
		signed := volume("signed", 100, mine, func(r *protos.Resource) { r.Disk.Persistence.Principal = new("me") })
		p.call(operateCall(p.offer(t), reserveOp(reserved("cpus:1", "a")...), reserveOp(disk), createOp(volume("v", 100, mine)), createOp(signed)))
		if got := p.offer(t).Resources; !same(got, append(reserved("cpus:4;mem:1000;disk:900"), signed)) {
			t.Errorf("offered %v", got)
		}
	})
}

func TestWhatAnAcceptReservesIsNotFiltered(t *testing.T) {
	withMaster(t, diskAgent, func(t *testing.T, m *master) {
		p := subscribed(m, frameworkInfo("", "a"))
		call := operateCall(p.offer(t), reserveOp(reserved("cpus:1", "a")...))
		call.Accept.Filters = nil
		p.call(call)
		p.wantOffers(t, "cpus(a):1;cpus:3;disk:1000;mem:1000")
		p.call(&protos.Call{Type: protos.Call_TEARDOWN})
		subscribed(m, frameworkInfo("", "b")).wantOffers(t, "cpus:3;disk:1000;mem:1000")
	})
}

func TestAnOlderFrameworkSeesTheOldSpellingAndNoRefinement(t *testing.T) {
	withMaster(t, []string{"cpus(a):2;mem:100"}, func(t *testing.T, m *master) {
		info := frameworkInfo("", "a/b")
		p := subscribed(m, info)
		p.call(operateCall(p.offer(t), reserveOp(reserved("cpus(a):2;mem:100", "a/b")...)))
		p.wantOffers(t, "cpus(a/b):2;mem(a/b):100")
		p.leave()
		info.Capabilities = info.Capabilities[:1]
		got := subscribed(m, info).offer(t).Resources
		if len(got) != 1 || got[0].Name != "mem" || got[0].GetRole() != "a/b" || got[0].Reservation == nil || got[0].Reservations != nil {
			t.Errorf("offered %v", got)
		}
	})
}

// offerWithAll declines until one offer has all of the agent's cpus.
func (c *client) offerWithAll() protos.Offer {
	for {
		o := c.offer()
		if offers.FromProto(o.Resources).Scalars().Get("cpus") == offers.AmountOf(4) {
			return o
		}
		c.call(declineCall(o, 0))
	}
}

func TestAVolumeKeepsItsDataAcrossARestartUntilItIsDestroyed(t *testing.T) {
	t.Parallel()
	config := Config{DataDir: t.TempDir(), Agents: agentsWith(diskAgent...)}
	var cluster *Cluster
	restart := func() *client {
		if cluster != nil && cluster.Close() != nil {
			t.Fatal(cluster.Close())
		}
		cluster = started(t, config)
		return connect(t, cluster.URL(), jsonEncoding)
	}
	c := restart()
	c.call(operateCall(c.offer(), makeVolume...))
	c.launch("echo kept > data/file", with(volume("v", 100)))
	c.until(protos.TASK_FINISHED)

	// While its agent is described otherwise, the volume is neither offered nor lost.
	config.Agents = agentsWith("cpus:4;disk:2000")
	if got := offers.FromProto(restart().offer().Resources).String(); got != "cpus:4;disk:2000" {
		t.Errorf("offered %s", got)
	}
	config.Agents = agentsWith(diskAgent...)
	c = restart()
	listed := listedAgents(t, cluster, protobufEncoding)[0]
	if !slices.ContainsFunc(listed.TotalResources, func(r protos.Resource) bool {
		return isVolume(&r) && r.GetRole() == "a" && r.Reservation != nil && len(r.Reservations) == 1
	}) || offers.FromProto(listed.AgentInfo.Resources).String() != diskAgent[0] {
		t.Errorf("listed %v", listed)
	}
	c.launch("cat elsewhere/file", with(volume("v", 100, func(r *protos.Resource) { r.Disk.Volume.ContainerPath = "elsewhere" })))
	if c.until(protos.TASK_FINISHED); c.file("stdout") != "kept\n" {
		t.Errorf("read %q", c.file("stdout"))
	}

	c.call(operateCall(c.offerWithAll(), destroyOp(volume("v", 100)), createOp(volume("v", 100))))
	c.launch("test -d data && test ! -e data/file", with(volume("v", 100)))
	c.until(protos.TASK_FINISHED)
	c.call(operateCall(c.offerWithAll(), destroyOp(volume("v", 100)), unreserveOp(reserved("disk:200", "a")...)))
	if got := offers.FromProto(restart().offer().Resources).String(); got != diskAgent[0] {
		t.Errorf("offered %s", got)
	}
	left := must(filepath.Glob(config.DataDir + "/volumes/*/*/*"))
	records := must(filepath.Glob(config.DataDir + "/volumes/*/*.json"))
	if len(left) > 0 || len(records) != 1 || len(must(os.ReadDir(config.DataDir+"/volumes"))) != 1 {
		t.Fatalf("left %v and %v", left, records)
	}

	if cluster.Close() != nil || os.WriteFile(records[0], []byte("["), 0o644) != nil {
		t.Fatal("cannot damage the record")
	}
	if _, err := Start(config); err == nil || !strings.Contains(err.Error(), records[0]) {
		t.Errorf("got %v, want the damaged file to be named", err)
	}
}
