package scheduler_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
)

// share plays the steps about queues.
func (s *stage) share(c cue) bool {
	switch c.verb {
	case "queues":
		tree, err := queues.Read("queues.yaml", []byte(c.text))
		s.must(err)
		s.sayError(s.core.SetQueues(tree, "ana", s.now))
	case "show-queues":
		s.showQueues(strings.Join(c.words, ""))
	case "check-size":
		specs, err := jobs.Read("story.yaml", []byte(c.text))
		s.must(err)
		s.sayError(s.core.CheckSize(&specs[0]))
	case "charges":
		list, err := s.store.Charges(time.Time{}, s.now, s.core.OpenCharges(s.now)...)
		s.must(err)
		for _, u := range list {
			s.say("%s in %s of %s: %g cpu s, %g MiB s, %g gpu s", u.Job, u.Queue, u.Owner, u.CPUSeconds, u.MemSeconds, u.GPUSeconds)
		}
	case "others":
		used, err := offers.Parse(c.options["use"])
		s.must(err)
		s.others[c.words[0]] = used
		s.listAgents(s.reachable())
	default:
		return false
	}
	return true
}

// showQueues tells of cpus only, and of the queues with jobs.
func (s *stage) showQueues(partition string) {
	for _, q := range s.core.Queues(partition) {
		if q.Jobs == 0 {
			continue
		}
		line := fmt.Sprintf("%s has %s of %s cpus", q.Queue.Name, q.Allocated.Get("cpus"), q.FairShare.Get("cpus"))
		for i, amounts := range []offers.Quantities{q.Pending, q.Reserved} {
			if cpus := amounts.Get("cpus"); cpus > 0 {
				line += fmt.Sprintf(", %s %s", cpus, []string{"pending", "reserved"}[i])
			}
		}
		if owners := strings.TrimSpace(strings.Join(q.Owners, " ")); owners != "" {
			line += " (" + owners + ")"
		}
		s.say("%s", line)
	}
}
