package server

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/usage"
)

// UsageConfig says what is done with usage samples. What is left out has its default.
type UsageConfig struct {
	// Shuffle says whether services' tasks are moved off overloaded agents: "off",
	// the default, "on", or "dry-run", which only tells in events what would be moved.
	Shuffle string
	// ShuffleAge is how long a task must have run before it is moved; the default is 15 minutes.
	ShuffleAge time.Duration
	// Place has tasks go to the agents that have room by what is really used.
	Place bool
	// LoadWindow chooses the load average that agents are judged by: 1, 5 or 15 minutes; the default is 5.
	LoadWindow time.Duration
	// An agent is overloaded above MaxLoad for each of its machine's CPUs, by default 1,
	// or when tasks use more than the part MaxMem of the memory that it offers, by default 0.82.
	MaxLoad, MaxMem float64
	// LongRunningAge is the age from which a batch task counts as long-running; the default is an hour.
	LongRunningAge time.Duration
}

func (u UsageConfig) check() error {
	switch _, known := scheduler.ShuffleModes[cmp.Or(u.Shuffle, "off")]; {
	case !known:
		return fmt.Errorf("%.60q is no way to shuffle: use off, dry-run or on", u.Shuffle)
	case !slices.Contains([]time.Duration{0, time.Minute, 5 * time.Minute, 15 * time.Minute}, u.LoadWindow):
		return fmt.Errorf("agents report no load over %s: use 1m, 5m or 15m", u.LoadWindow)
	case min(u.ShuffleAge, u.LongRunningAge) < 0 || !(u.MaxLoad >= 0) || math.IsInf(u.MaxLoad, 1):
		return errors.New("the shuffle age, the long-running age and the most load must be finite and not negative: 0 chooses the default")
	case !(u.MaxMem >= 0 && u.MaxMem <= 1):
		return fmt.Errorf("the most memory is %v, and is a part of what an agent offers: use 0.82 for 82%%", u.MaxMem)
	}
	return nil
}

func (c *Config) limits() usage.Limits {
	return usage.Limits{Window: c.Usage.LoadWindow, Load: c.Usage.MaxLoad, Mem: c.Usage.MaxMem}
}

func (c *Config) coreUsage() scheduler.UsageConfig {
	u := &c.Usage
	return scheduler.UsageConfig{
		Interval: c.UsageInterval, Limits: c.limits(), Place: u.Place,
		Shuffle: scheduler.ShuffleModes[u.Shuffle], ShuffleAge: u.ShuffleAge, LongRunningAge: u.LongRunningAge,
	}
}
