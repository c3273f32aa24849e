package scheduler

import (
	"slices"
	"strconv"
	"time"

	"github.com/tender/tender/protos"
)

// appendTaskEnv adds the job's task_env to a task's other variables. The values are all made
// first, so that each sees Tender's own HOST and ports, also where another replaces them.
func (shared *template) appendTaskEnv(env []protos.Environment_Variable, t *task, values []string) []protos.Environment_Variable {
	value := func(name string) string {
		if name == "LAUNCH_MS" {
			return strconv.FormatInt(t.History[0].Time/int64(time.Millisecond), 10)
		}
		for i := len(env) - 1; i >= 0; i-- { // Tender's own come last
			if env[i].Name == name {
				return env[i].GetValue()
			}
		}
		return ""
	}
	for i, name := range shared.taskEnv {
		values[i] = shared.spec.TaskEnv[name].Expand(value)
	}
	own := slices.DeleteFunc(env[len(shared.env):], func(v protos.Environment_Variable) bool {
		_, replaced := shared.spec.TaskEnv[v.Name]
		return replaced
	})
	env = env[:len(shared.env)+len(own)]
	for i, name := range shared.taskEnv {
		env = append(env, protos.Environment_Variable{Name: name, Value: &values[i]})
	}
	return env
}
