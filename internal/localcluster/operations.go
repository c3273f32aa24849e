package localcluster

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tender/tender/internal/localcluster/volumes"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

// conversion is what RESERVE, UNRESERVE, CREATE or DESTROY does to an agent's resources.
type conversion struct {
	from, to           []protos.Resource
	created, destroyed []volumes.Name
}

// convert applies the operation to what is left of the offers, wholly or not at all.
func (m *master) convert(c *claim, a *agent, operation *protos.Offer_Operation, left offers.Resources) (offers.Resources, error) {
	change, err := readConversion(c, a, operation)
	if err != nil {
		return left, err
	}
	from, to := offers.FromProto(change.from), offers.FromProto(change.to)
	if !left.Contains(from) {
		return left, fmt.Errorf("it needs %v, but the offers have only %v left", from, left)
	}
	total := a.total.Sub(from).Add(to)
	if m.machine != nil {
		// No offer or task may come to rely on what a crash would undo.
		if err := m.machine.volumes.Save(a.id, total.Proto(""), change.created, change.destroyed); err != nil {
			return left, err
		}
	}
	a.total = total
	return left.Sub(from).Add(to), nil
}

func readConversion(c *claim, a *agent, operation *protos.Offer_Operation) (*conversion, error) {
	var list []protos.Resource
	var add func(*conversion, protos.Resource) error
	switch operation.Type {
	case protos.Offer_Operation_RESERVE:
		list, add = operation.Reserve.GetResources(), c.reserve
	case protos.Offer_Operation_UNRESERVE:
		list, add = operation.Unreserve.GetResources(), unreserve
	case protos.Offer_Operation_CREATE:
		list, add = operation.Create.GetVolumes(), func(change *conversion, r protos.Resource) error { return c.create(change, a, r) }
	case protos.Offer_Operation_DESTROY:
		list, add = operation.Destroy.GetVolumes(), a.destroy
	default:
		return nil, errors.New("the local cluster does not have it")
	}
	if len(list) == 0 {
		return nil, errors.New("it names no resource")
	}
	change := &conversion{}
	for i := range list {
		r := &list[i]
		if err := errors.Join(validateValue(r), validateReservations(r), validateUse(r, c)); err != nil {
			return nil, fmt.Errorf("the resource %q is invalid: %w", r.Name, err)
		}
		// This gives the newer spelling of a reservation, and nothing for an amount of 0.
		for _, r := range offers.FromProto(list[i : i+1]).Proto("") {
			if err := add(change, r); err != nil {
				return nil, fmt.Errorf("the resource %q: %w", r.Name, err)
			}
		}
	}
	return change, nil
}

func (change *conversion) add(from, to protos.Resource) {
	change.from, change.to = append(change.from, from), append(change.to, to)
}

// popReservation takes off the last reservation, which must be a dynamic one.
func popReservation(r protos.Resource) (protos.Resource, protos.Resource_ReservationInfo, error) {
	last := len(r.Reservations) - 1
	switch {
	case last < 0 || r.Reservations[last].GetType() != protos.Resource_ReservationInfo_DYNAMIC:
		return r, protos.Resource_ReservationInfo{}, errors.New("it has no dynamic reservation")
	case isVolume(&r):
		return r, protos.Resource_ReservationInfo{}, errors.New("it is a volume, which must be destroyed first")
	}
	top := r.Reservations[last]
	r.Reservations = r.Reservations[:last]
	return r, top, nil
}

func (c *claim) reserve(change *conversion, r protos.Resource) error {
	before, reservation, err := popReservation(r)
	if err != nil {
		return err
	}
	if reservation.GetRole() != c.role {
		return fmt.Errorf("an offer to the role %s cannot be reserved for %s", c.role, reservation.GetRole())
	}
	change.add(before, r)
	return c.framework.checkPrincipal(reservation.Principal)
}

func unreserve(change *conversion, r protos.Resource) error {
	after, _, err := popReservation(r)
	change.add(r, after)
	return err
}

func (f *framework) checkPrincipal(named *string) error {
	if own := f.info.Principal; own != nil && (named == nil || *named != *own) {
		return fmt.Errorf("it must name the framework's principal, %q", *own)
	}
	return nil
}

func (c *claim) create(change *conversion, a *agent, r protos.Resource) error {
	disk, err := diskUnder(r)
	if err != nil {
		return err
	}
	name := volumeName(&r)
	if a.volume(name) != nil || slices.Contains(change.created, name) {
		return fmt.Errorf("the role %s already has a volume %s on this agent", name.Role, name.ID)
	}
	change.add(disk, r)
	change.created = append(change.created, name)
	return c.framework.checkPrincipal(r.Disk.Persistence.Principal)
}

func (a *agent) destroy(change *conversion, r protos.Resource) error {
	disk, err := diskUnder(r)
	if err != nil {
		return err
	}
	volume, err := a.asCreated(r)
	change.add(volume, disk)
	change.destroyed = append(change.destroyed, volumeName(&r))
	return err
}

func diskUnder(volume protos.Resource) (protos.Resource, error) {
	switch {
	case !isVolume(&volume):
		return volume, errors.New("it has no disk.persistence")
	case volume.Disk.Volume.GetMode() == protos.Volume_RO:
		return volume, errors.New("a volume cannot be created or destroyed as read-only")
	}
	volume.Disk = nil
	return volume, nil
}

func isVolume(r *protos.Resource) bool { return r.Disk.GetPersistence() != nil }

func volumeName(r *protos.Resource) volumes.Name {
	return volumes.Name{Role: reservedFor(r), ID: r.Disk.Persistence.ID}
}

func (a *agent) volume(name volumes.Name) *protos.Resource {
	for _, r := range a.total.Proto("") {
		if isVolume(&r) && volumeName(&r) == name {
			return &r
		}
	}
	return nil
}

// asCreated gives a volume the details that it is offered with. Mesos knows a
// volume by its ID, whatever path, mode and principal a use of it names, and never splits one.
func (a *agent) asCreated(r protos.Resource) (protos.Resource, error) {
	name := volumeName(&r)
	created := a.volume(name)
	if created == nil || offers.AmountOf(created.Scalar.GetValue()) != offers.AmountOf(r.Scalar.GetValue()) {
		return r, fmt.Errorf("the role %s has no volume %s of %v MiB on this agent", name.Role, name.ID, r.Scalar.GetValue())
	}
	r.Disk = created.Disk
	return r, nil
}

// wantedBy reads a task's resources so that they can be compared with offered ones.
func (a *agent) wantedBy(info *protos.TaskInfo) (offers.Resources, error) {
	list := slices.Clone(info.Resources)
	for i := range list {
		if isVolume(&list[i]) {
			var err error
			if list[i], err = a.asCreated(list[i]); err != nil {
				return offers.Resources{}, err
			}
		}
	}
	return offers.FromProto(list), nil
}

// restore gives the agents what was reserved on them when the cluster last ran.
func (m *master) restore(saved map[string][]protos.Resource) {
	for id, resources := range saved {
		if a := m.agents[id]; a != nil {
			a.total = offers.FromProto(resources)
			a.free = a.total
		} else if slices.ContainsFunc(resources, func(r protos.Resource) bool { return isVolume(&r) }) {
			m.log.Warn("an agent with volumes has been changed or removed: they are kept, and offered again once it is as before",
				"agent", id, "path", m.machine.volumes.Home(id))
		}
	}
}
