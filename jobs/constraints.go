package jobs

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"strconv"
	"strings"

	"github.com/tender/tender/internal/queues"
)

// A repeat multiplies what a pattern compiles to by up to 1,000.
const maxPattern = 4096

func (c *checker) constraints(constraints []Constraint) []Constraint {
	var normal []Constraint
	for i, constraint := range constraints {
		if c.full() {
			break
		}
		key := fmt.Sprintf("constraints[%d]", i)
		constraint.Attribute = c.attribute(key+".attribute", constraint.Attribute)
		constraint.Op = choose(c, key+".op", constraint.Op, Unique, Cluster, GroupBy, Like, Unlike, MaxPer, Is)
		constraint.Value = c.operand(key+".value", constraint.Op, constraint.Value)
		normal = append(normal, constraint)
	}
	return normal
}

func (c *checker) attribute(key, name string) string {
	switch strings.ToLower(name) {
	case "":
		c.fail(key, `a constraint needs an attribute: "hostname", or one of the agents'`)
	case "hostname", "@hostname":
		return "hostname"
	case queues.PartitionAttribute:
		c.fail(key, `a job sees only the agents of its own partition, so a constraint cannot choose or span partitions; write "partition: NAME" at the top level`)
	case "@region", "@zone":
		c.fail(key, "fault domains are not supported by this version of Tender; use an attribute of the agents")
	}
	c.word(key, name)
	return name
}

func (c *checker) operand(key string, op Op, value string) string {
	c.text(key, value)
	switch op {
	case Unique:
		if value != "" {
			c.fail(key, "unique takes no value; for more than one task with each value, use max_per")
		}
	case Is:
		if value == "" {
			c.fail(key, `"is" needs a value`)
		}
	case Like, Unlike:
		c.pattern(key, op, value)
	case MaxPer:
		return c.count(key, op, value)
	case GroupBy:
		if value != "" {
			return c.count(key, op, value)
		}
	case Cluster:
	}
	return value
}

func (c *checker) count(key string, op Op, value string) string {
	n, err := strconv.Atoi(value)
	if err != nil || n < 1 || n > MaxInstances {
		c.fail(key, "%s needs a whole number from 1 to %d, not %.60q", op, MaxInstances, value)
	}
	return strconv.Itoa(n)
}

func (c *checker) pattern(key string, op Op, value string) {
	if value == "" || len(value) > maxPattern {
		c.fail(key, "%s needs a regular expression of 1 to %d bytes", op, maxPattern)
		return
	}
	// It is matched in the second form. "a)|(b" parses only so, and `\Qa` only alone.
	for _, pattern := range []string{value, "^(?:" + value + ")$"} {
		_, err := syntax.Parse(pattern, syntax.Perl)
		if fault, ok := errors.AsType[*syntax.Error](err); ok {
			c.fail(key, "%.60q is not a regular expression in RE2 syntax: %s", value, fault.Code)
			return
		}
	}
}
