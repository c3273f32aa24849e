package jobs

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tender/tender/internal/yamlfile"
)

// ownVariables are set by Tender, as are those of the job's ports and of a gang.
var ownVariables = []string{
	"TENDER_JOB", "TENDER_VERSION", "TENDER_TASK_ID", "TENDER_INSTANCE", "TENDER_INSTANCES",
	"TENDER_ATTEMPT", "TENDER_RUN", "TENDER_SCHEDULED_FOR", "HOST",
}

// A shell cannot read a name with "." or "-", but some programs want one.
var validVariable = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]*$`)

func (c *checker) env(env map[string]string, ports []Port) map[string]string {
	return c.variables("env", env, ports, func(key, _, value string) { c.text(key, value) })
}

// CheckRunEnv checks the variables that one run of the job is given. They follow the rules
// of Env, whose values they may replace, and their names and values are at most 32 KiB in all.
// The error lists the faults as that of Normalize does.
func (s Spec) CheckRunEnv(env map[string]string) error {
	const most = 32 << 10
	size := 0
	for name, value := range env {
		size += len(name) + len(value)
	}
	if size > most {
		cause := fmt.Sprintf("the variables are %d bytes, and a run may have at most %d (32 KiB); put large data in a file", size, most)
		return errors.Join(&Error{Key: "env", Cause: cause, TooLarge: true})
	}
	var c checker
	c.variables("env", env, s.Ports, func(key, name, value string) {
		if _, secret := s.Secrets[name]; secret {
			c.fail(key, "the job sets this variable from a secret; choose another name")
		}
		if _, made := s.TaskEnv[name]; made {
			c.fail(key, "the job sets this variable in task_env; choose another name")
		}
		c.text(key, value)
	})
	return errors.Join(c.faults...)
}

func (c *checker) secrets(secrets, env map[string]string, ports []Port) map[string]string {
	return c.variables("secrets", secrets, ports, func(key, variable, name string) {
		if _, twice := env[variable]; twice {
			c.fail(key, "env sets this variable too; remove one of them")
		}
		// What stands here by mistake may be the secret itself, so it is not quoted.
		if !yamlfile.IsSecretName(name) {
			c.fail(key, `must be the name of a stored secret, not its value: at most 128 letters, digits, "-", "_" and "."`)
		}
	})
}

// variables checks the names of variables, and leaves their values to check.
func (c *checker) variables(parent string, variables map[string]string, ports []Port, check func(key, name, value string)) map[string]string {
	if len(variables) == 0 {
		return nil
	}
	ofPorts := portVariables(ports)
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		key := yamlfile.Key(parent, name)
		if c.variable(key, name); ofPorts[name] || isOwn(name) {
			c.fail(key, "Tender sets this variable itself; choose another name, or set it in the command")
		}
		check(key, name, variables[name])
	}
	return maps.Clone(variables)
}

func (c *checker) variable(key, name string) {
	if !validVariable.MatchString(name) {
		c.fail(key, `a variable's name is letters, digits, "_", "." and "-", and starts with a letter or "_"; write NAME: value`)
	}
}

func isOwn(name string) bool {
	return slices.Contains(ownVariables, name) || strings.HasPrefix(name, "TENDER_GANG")
}

func portVariables(ports []Port) map[string]bool {
	names := map[string]bool{}
	for i, port := range ports {
		names["PORT"+strconv.Itoa(i)] = true
		if port.Name != "" {
			names[port.Variable()] = true
		}
	}
	return names
}

func (c *checker) labels(labels map[string]string) map[string]string {
	if len(labels) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		key := yamlfile.Key("labels", name)
		if name == "" {
			c.fail(key, "a label needs a name")
		}
		c.word(key, name)
		c.text(key, labels[name])
	}
	return maps.Clone(labels)
}
