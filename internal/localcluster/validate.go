package localcluster

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

const maxIDBytes = 255

// validateID admits what can be the name of a directory.
func validateID(kind, id string) error {
	switch {
	case id == "" || id == "." || id == "..":
		return fmt.Errorf("%q cannot be a %s ID", id, kind)
	case len(id) > maxIDBytes:
		return fmt.Errorf("a %s ID has at most %d bytes", kind, maxIDBytes)
	case strings.ContainsFunc(id, func(r rune) bool { return r < ' ' || r == 0x7f || r == '/' || r == '\\' }):
		return fmt.Errorf("the %s ID %q has a slash, a backslash or a control character", kind, id)
	}
	return nil
}

func validateSubscribe(call *protos.Call_Subscribe) error {
	info := &call.FrameworkInfo
	switch multiRole := hasCapability(info, protos.FrameworkInfo_Capability_MULTI_ROLE); {
	case multiRole && info.Role != nil:
		return errors.New("a MULTI_ROLE framework sets roles, not role")
	case !multiRole && len(info.Roles) > 0:
		return errors.New("only a MULTI_ROLE framework may set roles")
	}
	roles := map[string]bool{}
	for _, role := range rolesOf(info) {
		if err := offers.CheckRole(role); err != nil {
			return err
		}
		if roles[role] {
			return fmt.Errorf("the role %q is listed twice", role)
		}
		roles[role] = true
	}
	for _, role := range call.SuppressedRoles {
		if !roles[role] {
			return fmt.Errorf("the suppressed role %q is not one of the framework's", role)
		}
	}
	if s := info.GetFailoverTimeout(); math.IsNaN(s) || math.Abs(s) >= time.Duration(math.MaxInt64).Seconds() {
		return fmt.Errorf("failover_timeout %v is not a duration", s)
	}
	if id := info.ID.GetValue(); id != "" {
		return validateID("framework", id)
	}
	return nil
}

// validateTask checks all but whether the offers hold the task's resources.
func validateTask(info *protos.TaskInfo, c *claim, a *agent) error {
	id := info.TaskID.Value
	if err := validateID("task", id); err != nil {
		return err
	}
	switch {
	case c.framework.tasks[id] != nil:
		return fmt.Errorf("the framework already has a task with the ID %s", id)
	case info.AgentID.Value != a.id:
		return fmt.Errorf("the task names the agent %s, but the offers are from %s", info.AgentID.Value, a.id)
	case info.KillPolicy.GetGracePeriod().GetNanoseconds() < 0:
		return errors.New("kill_policy.grace_period is negative")
	case info.MaxCompletionTime.GetNanoseconds() < 0:
		return errors.New("max_completion_time is negative")
	case len(info.Resources) == 0:
		return errors.New("the task has no resources")
	case (info.Command == nil) == (info.Executor == nil):
		return errors.New("a task needs either a command or an executor")
	case info.Executor != nil:
		return errors.New("the local cluster runs no custom executors: give the task a command")
	}
	for i := range info.Resources {
		if err := validateUse(&info.Resources[i], c); err != nil {
			return fmt.Errorf("the resource %q is invalid: %w", info.Resources[i].Name, err)
		}
	}
	if err := validateContainer(info.Container); err != nil {
		return fmt.Errorf("container: %w", err)
	}
	if info.HealthCheck != nil {
		if err := validateHealthCheck(info.HealthCheck); err != nil {
			return fmt.Errorf("health check: %w", err)
		}
	}
	return validateEnvironment(info.Command.Environment)
}

func validateContainer(info *protos.ContainerInfo) error {
	switch {
	case info == nil:
		return nil
	case slices.ContainsFunc(info.Volumes, func(v protos.Volume) bool { return v.HostPath == nil }):
		return errors.New("a volume needs a host_path: the local cluster has no other source")
	case info.GetType() != protos.ContainerInfo_DOCKER:
		return nil
	case info.Docker == nil:
		return errors.New("the type DOCKER needs the field docker")
	case slices.ContainsFunc(info.Docker.Parameters, func(p protos.Parameter) bool { return p.Key == "name" }):
		return errors.New("the parameter name is the agent's to set")
	}
	return nil
}

// validateHealthCheck also fills in a type that Mesos would infer.
func validateHealthCheck(check *protos.HealthCheck) error {
	if check.Type == nil && (check.Command == nil) != (check.HTTP == nil) {
		check.Type = new(protos.HealthCheck_HTTP)
		if check.Command != nil {
			check.Type = new(protos.HealthCheck_COMMAND)
		}
	}
	times := []float64{check.GetDelaySeconds(), check.GetIntervalSeconds(), check.GetTimeoutSeconds(), check.GetGracePeriodSeconds()}
	if slices.ContainsFunc(times, func(s float64) bool { return s < 0 || math.IsNaN(s) }) {
		return errors.New("a time is negative")
	}
	switch kind := check.GetType(); {
	case kind == protos.HealthCheck_COMMAND && check.Command != nil && check.Command.Value != nil:
		return validateEnvironment(check.Command.Environment)
	case kind == protos.HealthCheck_TCP && check.TCP != nil:
		return nil
	case kind != protos.HealthCheck_HTTP || check.HTTP == nil:
		return errors.New("it needs the type COMMAND, HTTP or TCP, and the field of that name")
	case check.HTTP.Scheme != nil && *check.HTTP.Scheme != "http" && *check.HTTP.Scheme != "https":
		return fmt.Errorf("the scheme %q is neither http nor https", *check.HTTP.Scheme)
	case check.HTTP.Path != nil && !strings.HasPrefix(*check.HTTP.Path, "/"):
		return fmt.Errorf("the path %q does not start with /", *check.HTTP.Path)
	}
	return nil
}

func validateEnvironment(environment *protos.Environment) error {
	for _, v := range environment.GetVariables() {
		switch kind := v.GetType(); {
		case kind == protos.Environment_Variable_VALUE && v.Value != nil && v.Secret == nil:
		case kind != protos.Environment_Variable_SECRET || v.Value != nil || v.Secret == nil:
			return fmt.Errorf("the variable %s must be a VALUE with only a value, or a SECRET with only a secret", v.Name)
		case v.Secret.GetType() == protos.Secret_VALUE && (v.Secret.Value == nil || v.Secret.Reference != nil),
			v.Secret.GetType() == protos.Secret_REFERENCE && (v.Secret.Value != nil || v.Secret.Reference == nil):
			return fmt.Errorf("the secret of the variable %s does not hold what its type says", v.Name)
		case slices.Contains(v.Secret.Value.GetData(), 0):
			return fmt.Errorf("the secret of the variable %s has a NUL byte", v.Name)
		}
	}
	return nil
}

func validateResources(infos []protos.TaskInfo) error {
	for i := range infos {
		for j := range infos[i].Resources {
			r := &infos[i].Resources[j]
			if err := errors.Join(validateValue(r), validateReservations(r)); err != nil {
				return fmt.Errorf("the resource %q of the task %s is invalid: %w", r.Name, infos[i].TaskID.Value, err)
			}
		}
	}
	return nil
}

func validateValue(r *protos.Resource) error {
	scalar, ranges, items := r.Type == protos.Value_SCALAR, r.Type == protos.Value_RANGES, r.Type == protos.Value_SET
	switch value := r.Scalar.GetValue(); {
	case r.Name == "":
		return errors.New("it has no name")
	case !scalar && !ranges && !items, scalar != (r.Scalar != nil), ranges != (r.Ranges != nil), items != (r.Set != nil):
		return errors.New("it must have the one of scalar, ranges and set that its type names")
	case value != 0 && offers.AmountOf(value) <= 0, math.IsInf(value, 0):
		return fmt.Errorf("%v is neither 0 nor an amount of 0.001 or more", value)
	case r.Disk != nil && r.Name != "disk":
		return errors.New("only disk may have disk details")
	}
	// Mesos objects only to a range that begins inside one listed before it.
	var earlier offers.Ranges
	for _, span := range r.Ranges.GetRange() {
		if span.Begin > span.End || earlier.Contains(offers.Ranges{{Begin: span.Begin, End: span.Begin}}) {
			return fmt.Errorf("the range %d-%d is reversed or overlaps another", span.Begin, span.End)
		}
		earlier = earlier.Add(offers.Ranges{{Begin: span.Begin, End: span.End}})
	}
	return nil
}

// validateUse checks a well-formed resource that a task or an operation names.
func validateUse(r *protos.Resource, c *claim) error {
	switch role := r.AllocationInfo.GetRole(); {
	case role != "" && role != c.role:
		return fmt.Errorf("it is marked as allocated to %s, but was offered to %s", role, c.role)
	case len(r.Set.GetItem()) > 0 || r.Shared != nil || r.Disk.GetSource() != nil:
		return errors.New("the local cluster has no sets, shared volumes or disks with a source")
	case r.Name == "gpus" && offers.AmountOf(r.Scalar.GetValue())%offers.AmountOf(1) != 0:
		return errors.New("it must be a whole number")
	case r.Disk == nil:
		return nil
	case r.Disk.Persistence == nil || r.Disk.Volume == nil:
		return errors.New("a volume needs both disk.persistence and disk.volume")
	case reservedFor(r) == anyRole:
		return errors.New("a volume needs reserved disk")
	case r.Disk.Volume.HostPath != nil:
		return errors.New("a persistent volume cannot have a host_path")
	}
	return validateID("volume", r.Disk.Persistence.ID)
}

func validateReservations(r *protos.Resource) error {
	if len(r.Reservations) == 0 {
		if old := r.Reservation; old != nil && (r.GetRole() == anyRole || old.Type != nil || old.Role != nil) {
			return errors.New("the field reservation needs a role beside it, and neither type nor role in it")
		}
		return offers.CheckRole(r.GetRole())
	}
	for i, reservation := range r.Reservations {
		role := reservation.GetRole()
		if reservation.GetType() == protos.Resource_ReservationInfo_UNKNOWN || role == anyRole {
			return errors.New("a reservation needs a type, and a role other than *")
		}
		if err := offers.CheckRole(role); err != nil {
			return err
		}
		if i > 0 && (reservation.GetType() == protos.Resource_ReservationInfo_STATIC || !strings.HasPrefix(role, r.Reservations[i-1].GetRole()+"/")) {
			return errors.New("a further reservation must be dynamic, and for a role below the one before")
		}
	}
	if r.Role == nil && r.Reservation == nil {
		return nil
	}
	// Both spellings must name the same resource.
	newer := protos.Resource{Name: r.Name, Scalar: &protos.Value_Scalar{Value: 1}, Reservations: r.Reservations}
	older := protos.Resource{Name: r.Name, Scalar: newer.Scalar, Role: r.Role, Reservation: r.Reservation}
	if !offers.FromProto([]protos.Resource{newer}).Contains(offers.FromProto([]protos.Resource{older})) {
		return errors.New("role and reservation disagree with reservations")
	}
	return nil
}
