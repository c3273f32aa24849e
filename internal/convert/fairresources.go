package convert

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/tender/tender/internal/queues"
)

// maxResources is what a queues file allows.
const maxResources = 32

const amountForm = `(?P<amount>\d{1,19}(?:\.\d*)?)\s*(?P<percent>%?)`

var (
	// namedAmount is such as memory-mb=4096 or vcores=50%.
	namedAmount = regexp.MustCompile(`^(?P<name>[\w./-]+)\s*=\s*` + amountForm + `\s*(,|$)`)
	// unitAmount is such as 4096 mb, 50% cpu or only 50%. YARN needs no comma after it.
	unitAmount = regexp.MustCompile(`^` + amountForm + `\s*(?P<name>[A-Za-z]*)\s*,?`)

	yarnResources = map[string]string{
		"memory-mb": "mem", "memory": "mem", "mb": "mem", "vcores": "cpus", "vcore": "cpus", "cpu": "cpus", "yarn.io/gpu": "gpus",
	}
)

// resources reads every spelling that YARN has. A resource that is not named has no limit.
func (s setting) resources() queues.Limits {
	limits, form := queues.Limits{}, unitAmount
	if strings.Contains(s.value(), "=") {
		form = namedAmount
	}
	for rest := s.value(); rest != "" || len(limits) == 0; {
		parts := form.FindStringSubmatch(rest)
		if parts == nil {
			return s.noResources()
		}
		part := func(name string) string { return parts[form.SubexpIndex(name)] }
		amount, _ := strconv.ParseFloat(part("amount"), 64)
		limit, name := queues.Limit{Value: amount, Percent: part("percent") != ""}, yarnResources[strings.ToLower(part("name"))]
		if limit.Percent && parts[0] == s.value() && part("name") == "" {
			return queues.Limits{"cpus": limit, "mem": limit}
		}
		if form == namedAmount {
			name = cmp.Or(name, part("name"))
		}
		if _, twice := limits[name]; twice || name == "" || len(limits) == maxResources {
			return s.noResources()
		}
		limits[name], rest = limit, strings.TrimSpace(rest[len(parts[0]):])
	}
	for name, limit := range limits {
		if limit.Value >= 1<<31-1 { // Java's largest int stands for no limit
			delete(limits, name)
		}
	}
	return limits
}

func (s setting) noResources() queues.Limits {
	s.refuse(`%.60q is not an amount of resources, such as "4096 mb, 2 vcores", "memory-mb=4096, vcores=2", "50%% memory, 20%% cpu" or "50%%"`, s.value())
	return nil
}

func (s setting) maximum() queues.Limits {
	limits := s.resources()
	// The example in YARN's own manual has it, from the time when only memory counted.
	if cpus, limited := limits["cpus"]; limited && cpus.Value == 0 && limits["mem"].Value > 0 {
		delete(limits, "cpus")
		s.note("0 vcores beside memory is taken for no limit on cpus, as a limit of 0 would let nothing run")
	}
	return limits
}

func (s setting) amounts() map[string]float64 {
	amounts := map[string]float64{}
	for name, limit := range s.maximum() {
		if amounts[name] = limit.Value; limit.Percent {
			s.refuse("must be amounts, not percentages")
		}
	}
	return amounts
}
