package scheduler_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

func describeEvent(e records.Event) string {
	words := []string{e.Type, e.Job}
	if e.Version != 0 {
		words = append(words, fmt.Sprint("v", e.Version))
	}
	if words = append(words, e.TaskID, e.State, e.Message); e.By != "" {
		words = append(words, "by "+e.By)
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func (s *stage) describeVersions(c *scheduler.Core, job string) (lines []string) {
	versions, err := c.History(job)
	s.sayError(err)
	for i, v := range versions {
		line := fmt.Sprintf("v%d %s by %s, %s", v.Version, v.Cause, v.By, v.Rollout)
		if i > 0 {
			line += describeChanges(jobs.Diff(versions[i-1].Spec, v.Spec))
		}
		if v.Message != "" {
			line += "; " + v.Message
		}
		lines = append(lines, line)
	}
	return lines
}

func describeChanges(changes []jobs.Change) (text string) {
	for _, change := range changes {
		text += fmt.Sprintf("; %s: %s -> %s", change.Key, change.Old, change.New)
	}
	return text
}

func describeVolume(v records.Volume) string {
	return fmt.Sprintf("volume %s %s on %s, %s MiB for %s", v.ID, v.State, v.AgentID, offers.Amount(v.Amount), v.Role)
}

func (s *stage) showDrains() {
	for _, a := range s.core.Agents("", 100) {
		if d := a.Drain; d != nil {
			s.say("%s %s by %s, deadline in %s", a.ID, d.State, d.By, d.Deadline.Sub(s.now).Round(time.Second))
			for _, t := range d.Left {
				s.say("%s: %s", t.ID, t.Waits)
			}
		}
	}
}

func (s *stage) showPlan(text string) {
	specs, err := jobs.Read("story.yaml", []byte(text))
	s.must(err)
	plan, err := s.core.Draft(s.now).Plan(specs, "ana")
	s.sayError(err)
	for _, p := range plan.Jobs {
		s.say("%s v%d %s: start %d, stop %d, unplaced %d%s", p.Name, p.Version, p.Outcome, p.Start, p.Stop, p.Unplaced, describeChanges(p.Changes))
		for _, place := range p.Placements {
			s.say("instance %d on %s %v", place.Instance, place.Hostname, place.Ports)
		}
		s.sayWhy(p.Why)
	}
	if plan.Partial {
		s.say("partial")
	}
}

func (s *stage) sayWhy(why scheduler.Why) {
	for _, r := range why.Reasons {
		s.say("%s: %s", r.Code, r.Message)
	}
	for _, m := range why.Misses {
		if why.Nearest != nil && why.Nearest.AgentID == m.AgentID {
			m.Hostname += " (nearest)"
		}
		s.say("%s: %s", m.Hostname, strings.Join(m.Lacks, "; "))
	}
}

// describeShares tells resources separated by the volume that they are reserved for.
func describeShares(list []protos.Resource) string {
	var words []string
	for _, r := range offers.FromProto(list).Proto("") {
		if r.Scalar == nil {
			continue
		}
		word := fmt.Sprintf("%s:%g", r.Name, r.Scalar.Value)
		if p := r.Disk.GetPersistence(); p != nil {
			word += fmt.Sprintf("[%s at %s]", p.ID, r.Disk.GetVolume().GetContainerPath())
		} else if len(r.Reservations) > 0 {
			word += "(reserved)"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}
