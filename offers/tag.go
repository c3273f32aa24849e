package offers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tender/tender/protos"
)

// InstanceLabel marks a reservation that was made for one instance of a job. No
// request takes what has it.
const InstanceLabel = "tender.instance"

// tag is all that tells two resources of one name apart. An ordinary unreserved
// resource has none, so the usual case allocates and compares nothing.
type tag struct {
	key string
	// role is the role that the resource is reserved for, if any.
	role string
	// plain is whether any task of that role may take the resource.
	plain bool
	// offered is the resource without its name and value, for a launch to repeat.
	offered protos.Resource
}

func tagOf(r *protos.Resource) *tag {
	stack := reservationsOf(r)
	special := r.Disk != nil || r.Revocable != nil || r.Shared != nil || r.ProviderID != nil
	if len(stack) == 0 && !special {
		return nil
	}
	t := &tag{plain: !special, offered: protos.Resource{
		Reservations: stack, Disk: r.Disk, Revocable: r.Revocable, Shared: r.Shared, ProviderID: r.ProviderID,
	}}
	// Mesos compares labels without regard to their order.
	identity := t.offered
	identity.Reservations = slices.Clone(stack)
	for i, reservation := range stack {
		t.role = reservation.GetRole()
		labels := slices.Clone(reservation.GetLabels().GetLabels())
		if len(labels) == 0 {
			continue
		}
		slices.SortFunc(labels, func(a, b protos.Label) int {
			return cmp.Or(strings.Compare(a.Key, b.Key), strings.Compare(a.GetValue(), b.GetValue()))
		})
		identity.Reservations[i].Labels = &protos.Labels{Labels: labels}
		if slices.ContainsFunc(labels, func(l protos.Label) bool { return l.Key == InstanceLabel }) {
			t.plain = false
		}
	}
	key, err := identity.Marshal()
	if err != nil {
		// It lacks a required field, so no master has sent it.
		key, t.plain = []byte(identity.String()), false
	}
	t.key = t.role + "\x00" + string(key)
	return t
}

// reservationsOf reads both spellings of a reservation, and gives the newer.
func reservationsOf(r *protos.Resource) []protos.Resource_ReservationInfo {
	if len(r.Reservations) > 0 || r.GetRole() == "*" {
		return r.Reservations
	}
	only := protos.Resource_ReservationInfo{Type: new(protos.Resource_ReservationInfo_STATIC), Role: r.Role}
	if r.Reservation != nil {
		only.Type = new(protos.Resource_ReservationInfo_DYNAMIC)
		only.Principal, only.Labels = r.Reservation.Principal, r.Reservation.Labels
	}
	return []protos.Resource_ReservationInfo{only}
}

// compareTags orders resources as a request takes them: a role's own before its
// ancestors', and the unreserved last.
func compareTags(a, b *tag) int {
	switch {
	case a == b:
		return 0
	case a == nil:
		return 1
	case b == nil:
		return -1
	}
	return strings.Compare(b.key, a.key)
}

// openTo reports whether Mesos may offer the resource to role.
func (t *tag) openTo(role string) bool {
	if t == nil || t.role == "" {
		return true
	}
	rest, found := strings.CutPrefix(role, t.role)
	return found && (rest == "" || rest[0] == '/')
}

// CheckRole says why Mesos would refuse the name of a role, or gives nil.
func CheckRole(role string) error {
	if role == "*" {
		return nil
	}
	if role == "" {
		return errors.New("a role cannot be empty")
	}
	for part := range strings.SplitSeq(role, "/") {
		switch {
		case part == "":
			return fmt.Errorf("role %q cannot start or end with a slash, or have two in a row", role)
		case part == "." || part == ".." || part == "*":
			return fmt.Errorf("role %q cannot have %q as a part", role, part)
		case part[0] == '-':
			return fmt.Errorf("role %q cannot have a part that starts with a dash", role)
		case strings.ContainsFunc(part, func(c rune) bool { return c <= ' ' || c == 0x7f }):
			return fmt.Errorf("role %q cannot hold white space or control characters", role)
		}
	}
	return nil
}
