package scheduler

import (
	"slices"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// An agent gets a new ID when it reboots with other resources or attributes, or when its
// meta/slaves/latest is removed. It keeps what is reserved, so volumes move between the IDs of a machine.

// followVolumes gives an agent the volumes that it offers, if its machine had them under another ID.
func (c *Core) followVolumes(a *agent, offered []protos.Resource) {
	for i := range offered {
		// Another machine may have a copy of the disk, and even the same hostname.
		vol := c.volumeLabelled(offered[i].Reservations)
		if vol != nil && vol.agent != a && vol.record.Hostname == a.hostname && !c.masterHas(vol.agent) && vol.user() == nil {
			c.moveVolume(vol, a)
		}
	}
}

// reclaimVolume gives a volume back to the agent of a task that has returned
// and is kept. The agent that it went to has only a copy.
func (c *Core) reclaimVolume(t *task) {
	if vol := c.volumes[volumeKey{t.Job, t.Instance}]; vol != nil && vol.agent != t.agent && t.Stop == "" && vol.takenBy(t) {
		c.moveVolume(vol, t.agent)
	}
}

func (c *Core) moveVolume(vol *volume, to *agent) {
	c.leaveAgent(vol)
	vol.agent, vol.record.AgentID, to.volumes = to, to.id, append(to.volumes, vol)
	c.volumeChanged(vol)
	c.storeAgent(to)
}

// heirOf gives another active agent that has the volume and its hostname, or nil.
func (c *Core) heirOf(vol *volume) *agent {
	i := slices.IndexFunc(c.agents.byNumber, func(a *agent) bool {
		if a == nil || a == vol.agent || a.state != agentActive || a.hostname != vol.record.Hostname {
			return false
		}
		_, disk := vol.find(a.total)
		return disk != nil
	})
	if i < 0 {
		return nil
	}
	return c.agents.byNumber[i]
}

// volumeLabelled gives the volume that something is reserved for, or nil.
func (c *Core) volumeLabelled(reservations []protos.Resource_ReservationInfo) *volume {
	for i := range reservations {
		for _, label := range reservations[i].GetLabels().GetLabels() {
			if label.Key != offers.InstanceLabel {
				continue
			}
			id, _ := tasks.ParseID(label.GetValue())
			if vol := c.volumes[volumeKey{id.Job, id.Instance}]; vol != nil && vol.record.ID == label.GetValue() {
				return vol
			}
		}
	}
	return nil
}
