package faults

import (
	"slices"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/sim/world"
	"github.com/tender/tender/protos"
)

// volumes is what has become of persistent volumes, by ID.
type volumes struct {
	// used has the volume that each instance last started with.
	used map[slot]string
	// agentIDs has the agent on which each was last used.
	agentIDs map[string]string
	// condemned are those that the user has had destroyed or forgotten.
	condemned, forgotten map[string]bool
	// cutOff has the agents that were ever partitioned, where a DESTROY can be lost without a word.
	cutOff map[int]bool
}

func newVolumes() volumes {
	return volumes{map[slot]string{}, map[string]string{}, map[string]bool{}, map[string]bool{}, map[int]bool{}}
}

func (r *run) volumeFault(format string, args ...any) { r.failed("volumes", format, args...) }

// checkMount checks that an instance comes back to its volume.
func (r *run) checkMount(t world.Task) {
	stored := r.disk.task(t.ID)
	if stored == nil || stored.Stop != "" || r.volumes.condemned[t.Volume] {
		return
	}
	if r.disk.version(t.Job, stored.Version).Spec != nil && (r.disk.spec(t.Job, stored.Version).Persistent != nil) != (t.Volume != "") {
		r.volumeFault("task %s has the volume %q, against its version", t.ID, t.Volume)
	}
	if t.Volume == "" {
		return
	}
	if made := r.volumes.agentIDs[t.Volume]; made != "" && made != stored.AgentID {
		r.saw("an instance finds its volume under a new agent ID")
	}
	r.volumes.agentIDs[t.Volume] = stored.AgentID
	key := slot{job: t.Job, instance: t.Instance}
	switch last := r.volumes.used[key]; {
	case last == t.Volume:
		r.saw("an instance comes back to its volume")
	case r.volumes.condemned[last]:
		r.saw("an instance gets a new volume")
	case last != "":
		r.volumeFault("task %s starts with volume %s, though its instance has %s", t.ID, t.Volume, last)
	}
	r.volumes.used[key] = t.Volume
}

// checkOperation checks that nothing is destroyed or made unless the user and the store say so.
func (r *run) checkOperation(operation *protos.Offer_Operation) {
	for _, v := range operation.Destroy.GetVolumes() {
		if id := v.Disk.Persistence.ID; !r.volumes.condemned[id] {
			r.volumeFault("volume %s is destroyed without the command", id)
		}
	}
	for _, v := range operation.Create.GetVolumes() {
		if _, stored := r.disk.volumes[v.Disk.Persistence.ID]; !stored {
			r.violated(2, "volume %s is created before it is stored", v.Disk.Persistence.ID)
		}
	}
}

// agentOfVolume gives -1 for a volume that does not exist.
func (r *run) agentOfVolume(id string) int {
	for agent := range r.agents {
		if slices.Contains(r.world.Volumes(agent), id) {
			return agent
		}
	}
	return -1
}

// homeOf gives the machine that has a volume or is to have it, or -1 if its agent has gone and taken it along.
func (r *run) homeOf(v records.Volume) int {
	return max(r.agentOfVolume(v.ID), r.agentWithID(v.AgentID))
}

func (r *run) checkVolumeRemoved(id string) {
	switch agent := r.agentOfVolume(id); {
	case agent < 0 || r.volumes.forgotten[id]:
	case !r.volumes.condemned[id]:
		r.volumeFault("volume %s is forgotten without the command", id)
	case !r.volumes.cutOff[agent]:
		r.volumeFault("volume %s is taken for destroyed, and is still there", id)
	}
}

// checkVolumesSettled checks that each destroy has ended, if its agent is still there.
func (r *run) checkVolumesSettled() {
	for _, v := range r.world.Core().Volumes("") {
		if v.State == "destroying" && r.homeOf(v) >= 0 {
			r.violated(16, "volume %s is still being destroyed", v.ID)
		}
	}
}
