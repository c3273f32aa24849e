package jobs

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/offers"
)

const (
	// Mesos counts in thousandths.
	minAmount = 0.001
	// MaxInstances times this many thousandths still fit in 64 bits.
	maxAmount = 1e9
)

func (c *checker) resources(given map[string]float64) map[string]float64 {
	normal := map[string]float64{"cpus": 0.1, "mem": 64}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		key, amount := yamlfile.Key("resources", name), given[name]
		if !c.resourceName(key, name) {
			continue
		}
		_, hasDefault := normal[name]
		switch {
		case amount != 0 && !(amount >= minAmount && amount <= maxAmount): // also NaN
			c.fail(key, "is %v, and must be 0 or from %v to %d", amount, minAmount, int(maxAmount))
		case name == "gpus" && amount != math.Trunc(amount):
			c.fail(key, "is %v, and Mesos gives out only whole GPUs", amount)
		case amount != 0 || hasDefault:
			normal[name] = offers.AmountOf(amount).Float()
		}
	}
	if normal["cpus"] == 0 && normal["mem"] == 0 {
		c.fail("resources", "cpus and mem are both 0, and Mesos offers an agent only for those; ask for some of either")
	}
	return normal
}

// resourceName allows any scalar, but for the slips that would leave a job
// waiting for a resource that no agent has.
func (c *checker) resourceName(key, name string) bool {
	before := len(c.faults)
	standard := yamlfile.StandardResource(name)
	switch {
	case standard != "" && standard != name:
		c.fail(key, "unknown resource; did you mean %q?", standard)
	case slices.ContainsFunc(keys, func(k specKey) bool { return strings.EqualFold(k.name, name) }):
		c.fail(key, "the key belongs at the top level, not under resources")
	case name == "" || strings.ContainsAny(name, ":;()"):
		c.fail(key, `is no resource's name; write name: amount, with a space after the colon, and a role under "role"`)
	default:
		c.word(key, name)
	}
	return len(c.faults) == before
}

var validPortName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,63}$`)

func (c *checker) ports(ports []Port) []Port {
	variables, numbers := map[string]int{}, map[uint32]int{}
	ports = append([]Port(nil), ports...)
	for i, port := range ports {
		key := fmt.Sprintf("ports[%d]", i)
		if ports[i].Protocol = choose(c, key+".protocol", cmp.Or(port.Protocol, TCP), TCP, UDP, TCPAndUDP); ports[i].Protocol == TCP {
			ports[i].Protocol = ""
		}
		if port.Name != "" {
			if first, taken := variables[port.Variable()]; !validPortName.MatchString(port.Name) {
				c.fail(key+".name", `%.60q must be at most 63 letters, digits, "-" and "_"`, port.Name)
			} else if taken {
				c.fail(key+".name", "%q gives the variable %s, as ports[%d] does; rename one", port.Name, port.Variable(), first)
			} else {
				variables[port.Variable()] = i
			}
		}
		if first, taken := numbers[port.Host]; port.Host > math.MaxUint16 {
			c.fail(key+".host", "is %d, and the highest port is %d", port.Host, math.MaxUint16)
		} else if taken {
			c.fail(key+".host", "ports[%d] asks for %d already", first, port.Host)
		} else if port.Host != 0 {
			numbers[port.Host] = i
		}
	}
	return ports
}
