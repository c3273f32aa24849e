package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/protos"
)

// template is the part of a TaskInfo that all tasks of a version share. It holds
// secrets in the clear, so nothing of it may be stored or logged.
type template struct {
	spec    *jobs.Spec
	info    protos.TaskInfo
	command protos.CommandInfo
	env     []protos.Environment_Variable
	// taskEnv has the names of the spec's task_env, in order.
	taskEnv []string
	// portVariables has, for each port, the names that it goes by.
	portVariables [][]string
	// checkedPort is the index of the port that an HTTP or TCP check goes to.
	checkedPort int
	// scalars and ports are the resources of a task that takes nothing reserved,
	// but for its port numbers.
	scalars []protos.Resource
	ports   protos.Resource
}

func variable(name, value string) protos.Environment_Variable {
	return protos.Environment_Variable{Name: name, Value: &value}
}

// templateOf builds a version's template at its first launch, and again when secrets have changed.
func (c *Core) templateOf(v *version) *template {
	if v.template == nil || v.secrets != c.secrets.generation && len(v.spec.Secrets) > 0 {
		v.template, v.secrets = c.newTemplate(v), c.secrets.generation
	}
	return v.template
}

// with gives a template that has these variables, in place of any of the same name.
func (shared *template) with(variables []records.RunVariable) *template {
	if len(variables) == 0 {
		return shared
	}
	t := *shared
	t.env = slices.DeleteFunc(slices.Clone(t.env), func(old protos.Environment_Variable) bool {
		return slices.ContainsFunc(variables, func(v records.RunVariable) bool { return v.Name == old.Name })
	})
	for _, v := range variables {
		t.env = append(t.env, variable(v.Name, v.Value))
	}
	return &t
}

func (c *Core) newTemplate(v *version) *template {
	spec, docker := &v.spec, c.usesDocker(&v.spec)
	t := &template{spec: spec, ports: protos.Resource{Name: "ports", Type: protos.Value_RANGES, AllocationInfo: &protos.Resource_AllocationInfo{Role: &v.role.name}}}
	for _, q := range v.request.Scalars {
		t.scalars = append(t.scalars, protos.Resource{Name: q.Name, Scalar: &protos.Value_Scalar{Value: q.Amount.Float()}, AllocationInfo: t.ports.AllocationInfo})
	}
	t.info = protos.TaskInfo{Name: spec.Name, KillPolicy: &protos.KillPolicy{GracePeriod: &protos.DurationInfo{Nanoseconds: int64(*spec.KillGrace)}}}
	if len(spec.Labels) > 0 {
		t.info.Labels = &protos.Labels{}
		for _, key := range slices.Sorted(maps.Keys(spec.Labels)) {
			t.info.Labels.Labels = append(t.info.Labels.Labels, protos.Label{Key: key, Value: new(spec.Labels[key])})
		}
	}
	version := strconv.FormatUint(v.number, 10)
	if spec.Kind == jobs.Service {
		t.info.Discovery = &protos.DiscoveryInfo{Visibility: protos.DiscoveryInfo_CLUSTER, Name: &spec.Name, Version: &version}
	}
	if h := spec.Health; h != nil {
		t.info.HealthCheck = healthCheck(h)
		t.checkedPort = slices.IndexFunc(spec.Ports, func(p jobs.Port) bool { return p.Name == h.Port })
	}
	t.info.Container, t.command = containerInfo(spec, docker), commandInfo(spec, docker)
	if spec.User != "" {
		t.command.User = &spec.User
	}
	for _, f := range spec.Fetch {
		uri := protos.CommandInfo_URI{Value: f.URI, Extract: f.Extract, Executable: &f.Executable, Cache: &f.Cache}
		if f.Output != "" {
			uri.OutputFile = &f.Output
		}
		t.command.URIs = append(t.command.URIs, uri)
	}
	t.taskEnv = slices.Sorted(maps.Keys(spec.TaskEnv))
	for _, name := range slices.Sorted(maps.Keys(spec.Env)) {
		t.env = append(t.env, variable(name, spec.Env[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Secrets)) {
		t.env = append(t.env, secretVariable(name, c.secret(spec.Owner, spec.Secrets[name]), docker))
	}
	t.env = append(t.env, variable("TENDER_JOB", spec.Name),
		variable("TENDER_VERSION", version), variable("TENDER_INSTANCES", strconv.Itoa(*spec.Instances)))
	for i, port := range spec.Ports {
		names := []string{"PORT" + strconv.Itoa(i)}
		if port.Name != "" {
			names = append(names, port.Variable())
		}
		t.portVariables = append(t.portVariables, names)
	}
	return t
}

// own is the part of a TaskInfo that is reached through pointers, and is the task's own.
type own struct {
	command                      protos.CommandInfo
	environment                  protos.Environment
	ranges                       protos.Value_Ranges
	instance, attempt, run, port string
}

// workshop has the memory that TaskInfos are built in. They are garbage once they
// are encoded, and were most of the cost of a launch, so each Flush reuses it.
type workshop struct {
	infos     slab[protos.TaskInfo]
	owns      slab[own]
	variables slab[protos.Environment_Variable]
	values    slab[string]
	resources slab[protos.Resource]
	ranges    slab[protos.Value_Range]
	wiring    wiring
}

func (w *workshop) reset() {
	w.infos.reset()
	w.owns.reset()
	w.variables.reset()
	w.values.reset()
	w.resources.reset()
	w.ranges.reset()
	w.wiring.reset()
}

// taskInfos builds the TaskInfos of an ACCEPT.
func (w *workshop) taskInfos(a *acceptance) []protos.TaskInfo {
	infos, owns := w.infos.take(len(a.tasks)), w.owns.take(len(a.tasks))
	for i, t := range a.tasks {
		shared, info, own := a.launches[i].template, &infos[i], &owns[i]
		*info, own.command = shared.info, shared.command
		info.TaskID.Value, info.AgentID.Value, info.Command, own.command.Environment = t.ID, t.AgentID, &own.command, &own.environment
		own.environment.Variables = shared.appendEnv(w.variables.take(len(shared.env) + 5 + 2*len(t.Ports) + len(shared.taskEnv))[:0], t, own)
		if len(shared.taskEnv) > 0 {
			own.environment.Variables = shared.appendTaskEnv(own.environment.Variables, t, w.values.take(len(shared.taskEnv)))
		}
		if len(t.Ports) > 0 {
			w.wiring.wire(info, shared, t.Ports)
		}
		if reserved := a.launches[i].reserved; reserved != nil {
			info.Resources = reserved.Proto(shared.ports.AllocationInfo.GetRole())
			continue
		}
		info.Resources = w.resources.take(len(shared.scalars) + 1)[:len(shared.scalars)]
		copy(info.Resources, shared.scalars)
		if len(t.Ports) > 0 {
			own.ranges.Range = appendRanges(w.ranges.take(len(t.Ports))[:0], t)
			info.Resources = append(info.Resources, shared.ports)
			info.Resources[len(shared.scalars)].Ranges = &own.ranges
		}
	}
	return infos
}

func (shared *template) appendEnv(env []protos.Environment_Variable, t *task, own *own) []protos.Environment_Variable {
	add := func(name string, value *string) {
		env = append(env, protos.Environment_Variable{Name: name, Value: value})
	}
	env = append(env, shared.env...)
	own.instance, own.attempt = strconv.Itoa(int(t.Instance)), strconv.Itoa(int(t.Attempt))
	// A task's ID and hostname never change, so the call may point at them.
	add("TENDER_TASK_ID", &t.ID)
	add("HOST", &t.Hostname)
	add("TENDER_INSTANCE", &own.instance)
	add("TENDER_ATTEMPT", &own.attempt)
	if t.Run != 0 {
		own.run = strconv.FormatUint(t.Run, 10)
		add("TENDER_RUN", &own.run)
	}
	for i, port := range t.Ports {
		number := &own.port
		if i > 0 {
			number = new(string)
		}
		*number = strconv.Itoa(int(port.Host))
		for _, name := range shared.portVariables[i] {
			add(name, number)
		}
	}
	return env
}

// appendRanges gives a task's ports as sorted and joined ranges. The list must be empty.
func appendRanges(list []protos.Value_Range, t *task) []protos.Value_Range {
	for _, port := range t.Ports {
		list = append(list, protos.Value_Range{Begin: uint64(port.Host), End: uint64(port.Host)})
	}
	slices.SortFunc(list, func(a, b protos.Value_Range) int { return cmp.Compare(a.Begin, b.Begin) })
	joined := list[:1]
	for _, next := range list[1:] {
		if last := &joined[len(joined)-1]; last.End+1 == next.Begin {
			last.End = next.End
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}
