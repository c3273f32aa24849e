package scheduler

import (
	"cmp"
	"slices"
	"strings"
)

const missesShown = 100

// survey is what all agents have against a lane's next task.
type survey struct {
	withRoom int
	// crowded is whether there is an agent that lacks only room which other tasks have.
	crowded bool
	hurdles []commonHurdle // the commonest first
	nearest []miss         // at most missesShown
}

type commonHurdle struct {
	hurdle
	agents int
	// Ties go by the lowest ID of those agents, and then by the order of its obstacles.
	firstID string
	place   int
}

type miss struct {
	agent    *agent
	distance float64
}

func (m miss) compare(other miss) int {
	if m.distance != other.distance {
		return cmp.Compare(m.distance, other.distance)
	}
	return strings.Compare(m.agent.id, other.agent.id)
}

// survey runs under readers' lock, so it allocates nothing for an agent, and makes no words.
func (c *Core) survey(l *lane) (s survey) {
	var found []obstacle
	for _, a := range c.agents.byNumber {
		if a == nil {
			continue
		}
		if found = l.obstacles(found[:0], a, nil); len(found) == 0 {
			s.withRoom++
			continue
		}
		m, suits := miss{agent: a}, true
		for i := range found {
			o := &found[i]
			m.distance, suits = m.distance+o.distance, suits && o.kind >= hurdleHeld
			s.count(o.hurdle, a, i)
		}
		s.crowded = s.crowded || suits && a.couldHave(l.version.request.Scalars)
		if len(s.nearest) < missesShown || m.compare(s.nearest[missesShown-1]) < 0 {
			i, _ := slices.BinarySearchFunc(s.nearest, m, miss.compare)
			s.nearest = slices.Insert(s.nearest[:min(len(s.nearest), missesShown-1)], i, m)
		}
	}
	slices.SortFunc(s.hurdles, func(a, b commonHurdle) int {
		return cmp.Or(b.agents-a.agents, strings.Compare(a.firstID, b.firstID), a.place-b.place)
	})
	return s
}

func (s *survey) count(h hurdle, a *agent, place int) {
	for i := range s.hurdles {
		if known := &s.hurdles[i]; known.hurdle == h {
			if known.agents++; a.id < known.firstID {
				known.firstID, known.place = a.id, place
			}
			return
		}
	}
	s.hurdles = append(s.hurdles, commonHurdle{h, 1, a.id, place})
}
