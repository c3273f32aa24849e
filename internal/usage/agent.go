package usage

import "time"

// AgentFigures is what Tender's tasks used on an agent at one poll.
type AgentFigures struct {
	Time        time.Time
	Tasks       int
	Used        Amounts
	LongRunning Amounts // the part of Used by services and by old batch tasks
	Reserved    Amounts
	Total       Amounts
	System      System
	// OthersMemBytes is what the tasks of other frameworks use.
	OthersMemBytes Reading
}

// ClusterFigures holds the sums of the agents' figures. Its Time is that of
// the oldest of them.
type ClusterFigures struct {
	Agents, Overloaded int
	AgentFigures
}

func (f *AgentFigures) addTask(task Task, s *series, used Amounts) {
	if _, counted := s.samples[len(s.samples)-1].CPUSeconds.Get(); counted {
		// The agent measures CPU, so a task without an interval adds 0.
		used.CPUs = used.CPUs.Plus(Of(0))
	}
	f.Tasks++
	f.Used = f.Used.plus(used)
	f.Reserved = f.Reserved.plus(s.reserved)
	if task.LongRunning {
		f.LongRunning = f.LongRunning.plus(used)
	}
}

// fillZeros turns the sums of nothing into 0 where that is known to be true.
func (f *AgentFigures) fillZeros() {
	if f.Tasks == 0 {
		// Disk stays absent: most agents do not measure it, and these zeros
		// would make the cluster's sum look measured.
		f.Used = Amounts{CPUs: Of(0), MemBytes: Of(0)}
		f.Reserved = Amounts{Of(0), Of(0), Of(0)}
	}
	zeroIfPresent := func(r Reading) Reading { return Reading{r.bits & present} }
	f.LongRunning = f.LongRunning.plus(Amounts{
		zeroIfPresent(f.Used.CPUs), zeroIfPresent(f.Used.MemBytes), zeroIfPresent(f.Used.DiskBytes),
	})
}

func (c *ClusterFigures) add(f AgentFigures) {
	if c.Agents++; c.Agents == 1 || f.Time.Before(c.Time) {
		c.Time = f.Time
	}
	c.Tasks += f.Tasks
	c.Used = c.Used.plus(f.Used)
	c.LongRunning = c.LongRunning.plus(f.LongRunning)
	c.Reserved = c.Reserved.plus(f.Reserved)
	c.Total = c.Total.plus(f.Total)
	c.System = c.System.plus(f.System)
	c.OthersMemBytes = c.OthersMemBytes.Plus(f.OthersMemBytes)
}
