package scheduler

import (
	"slices"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

// find picks out of resources what is reserved beside the volume, and the volume itself.
func (vol *volume) find(resources offers.Resources) (reserved []protos.Resource, disk *protos.Resource) {
	for _, r := range resources.Proto(vol.record.Role) {
		ours := slices.ContainsFunc(r.Reservations, func(reservation protos.Resource_ReservationInfo) bool {
			return slices.ContainsFunc(reservation.GetLabels().GetLabels(), func(l protos.Label) bool {
				return l.Key == offers.InstanceLabel && l.GetValue() == vol.record.ID
			})
		})
		if ours && r.Disk.GetPersistence() != nil {
			disk = &r
		} else if ours {
			reserved = append(reserved, r)
		}
	}
	return reserved, disk
}

// mounted gives a volume as a task of the version asks for it.
func mounted(disk protos.Resource, persistence *protos.Resource_DiskInfo_Persistence, v *version) protos.Resource {
	disk.Disk = &protos.Resource_DiskInfo{Persistence: persistence, Volume: &protos.Volume{ContainerPath: v.spec.Persistent.Path, Mode: new(protos.Volume_RW)}}
	return disk
}

// launchOnNewVolume reserves what a task has taken, makes its volume and launches it,
// in one ACCEPT. An earlier one may have reserved some of it and then been refused.
func (c *Core) launchOnNewVolume(vol *volume, in *instance, v *version, m *offers.Merged, match offers.Match, earlier ...protos.Resource) {
	var principal *string
	if c.config.Principal != "" {
		principal = new(c.config.Principal)
	}
	id := vol.record.ID
	reservation := []protos.Resource_ReservationInfo{{
		Type: new(protos.Resource_ReservationInfo_DYNAMIC), Role: new(m.Role), Principal: principal,
		Labels: &protos.Labels{Labels: []protos.Label{{Key: offers.InstanceLabel, Value: &id}}},
	}}
	reserved := match.Scalars.Proto(m.Role)
	for i := range reserved {
		reserved[i].Reservations = reservation
	}
	all := slices.Concat(reserved, earlier)
	space := all[slices.IndexFunc(all, func(r protos.Resource) bool { return r.Name == "disk" })]
	space.Scalar = &protos.Value_Scalar{Value: offers.Amount(vol.record.Amount).Float()}
	disk := []protos.Resource{mounted(space, &protos.Resource_DiskInfo_Persistence{ID: id, Principal: principal}, v)}

	open := c.placer.opened(m)
	if len(reserved) > 0 {
		open.operations = append(open.operations, protos.Offer_Operation{Type: protos.Offer_Operation_RESERVE, Reserve: &protos.Offer_Operation_Reserve{Resources: reserved}})
	}
	open.operations = append(open.operations, protos.Offer_Operation{Type: protos.Offer_Operation_CREATE, Create: &protos.Offer_Operation_Create{Volumes: disk}})
	own := offers.FromProto(all).Sub(offers.FromProto([]protos.Resource{space})).Add(offers.FromProto(disk))
	if a, before := vol.agent, match.Scalars.Add(offers.FromProto(earlier)); a.total.Contains(before) {
		if _, shown := vol.find(a.total); shown == nil {
			c.setAgent(a, a.state, a.total.Sub(before).Add(own)) // as the next list will show it
		}
	}
	vol.seen = c.now
	match.Scalars, match.Reserved = own, true
	c.launch(in, v, m, match)
}

// placeAtVolumes does what waits for the offers of one particular agent.
func (c *Core) placeAtVolumes() {
	for _, m := range c.placer.atVolumes {
		if len(m.IDs) == 0 || c.pool.Find(m.IDs[0].Value) != m {
			continue // rescinded or used since
		}
		a, free := c.agents.byNumber[m.Agent.Number], m.Free()
		for _, vol := range a.volumes {
			if !vol.waits || vol.record.Role != m.Role || vol.usedIn == m {
				continue
			}
			if vol.record.State == volumeDestroying {
				c.destroy(vol, m, free)
			} else if a.drain == nil {
				c.launchOnVolume(vol, m, free)
			}
		}
	}
	c.placer.atVolumes = nil
	c.requeueTouched()
}

// needs gives what a task asks for besides its volume, or else with the room to make it.
func (vol *volume) needs(v *version, exists bool) offers.Request {
	request := v.spec.Request()
	if !exists {
		request.Scalars, request.Role = request.Scalars.Add(offers.Quantities{{Name: "disk", Amount: offers.Amount(vol.record.Amount)}}), ""
	}
	return request
}

// rest gives what a task needs beyond what is reserved beside its volume, and
// what it takes of that.
func rest(request offers.Request, reserved []protos.Resource) (_ offers.Request, taken []protos.Resource) {
	for _, r := range reserved {
		if amount := min(offers.AmountOf(r.Scalar.GetValue()), request.Scalars.Get(r.Name)); amount > 0 {
			r.Scalar = &protos.Value_Scalar{Value: amount.Float()}
			request.Scalars, taken = request.Scalars.Sub(offers.Quantities{{Name: r.Name, Amount: amount}}), append(taken, r)
		}
	}
	return request, taken
}

func (c *Core) launchOnVolume(vol *volume, m *offers.Merged, free offers.Resources) {
	in := c.instanceOf(vol)
	v := in.job.laneFor(in.number).version
	reserved, disk := vol.find(free)
	// Had the first ACCEPT made it after all, Mesos refuses a second of the same ID.
	if vol.user() != nil || vol.agent.partition != v.partition || disk == nil && vol.record.State != volumeCreating || !c.queueAdmits(in.job, v) {
		return
	}
	request, taken := rest(vol.needs(v, disk != nil), reserved)
	match, fits := c.pool.Take(m, request)
	if !fits {
		return
	}
	vol.usedIn = m
	if disk == nil {
		c.launchOnNewVolume(vol, in, v, m, match, taken...)
		return
	}
	match.Scalars, match.Reserved = match.Scalars.Add(offers.FromProto(append(taken, mounted(*disk, disk.Disk.Persistence, v)))), true
	c.launch(in, v, m, match)
}

func (c *Core) destroy(vol *volume, m *offers.Merged, free offers.Resources) {
	reserved, disk := vol.find(free)
	if reserved == nil && disk == nil {
		if !c.agents.listed {
			vol.missed = true
			c.forgetIfAbsent(vol, free)
			c.reviewMissed(vol.agent)
		}
		return
	}
	vol.seen, vol.usedIn = c.now, m
	open := c.placer.opened(m)
	if disk != nil {
		open.operations = append(open.operations, protos.Offer_Operation{Type: protos.Offer_Operation_DESTROY, Destroy: &protos.Offer_Operation_Destroy{Volumes: []protos.Resource{*disk}}})
		space := *disk
		space.Disk = nil
		reserved = offers.FromProto(append(reserved, space)).Proto(m.Role)
	}
	open.operations = append(open.operations, protos.Offer_Operation{Type: protos.Offer_Operation_UNRESERVE, Unreserve: &protos.Offer_Operation_Unreserve{Resources: reserved}})
}
