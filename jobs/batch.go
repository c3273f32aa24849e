package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/internal/schedule"
	"github.com/tender/tender/internal/yamlfile"
)

// The limits of a batch job.
const (
	maxRetries = 1000
	maxParents = 100
	maxGang    = 500
)

// batch normalizes the keys that only batch jobs have. Their defaults become zero values.
func (c *checker) batch(s *Spec, given func(key string) bool) {
	c.upTo("retries", s.Retries, maxRetries)
	if s.AtMostOnce && s.Retries > 0 {
		c.fail("retries", "a job that runs at_most_once is never tried again; remove one of the two")
	}
	s.RetryDelay = c.optionalSpan("retry_delay", s.RetryDelay, time.Second)
	s.Timeout = c.optionalSpan("timeout", s.Timeout, 0)
	c.upTo("parallelism", s.Parallelism, MaxInstances)
	if s.Gang {
		c.gang(*s.Instances, s.Parallelism)
	}
	if s.Overlap = choose(c, "overlap", cmp.Or(s.Overlap, OverlapSkip), OverlapSkip, OverlapQueue, OverlapAllow, OverlapReplace); s.Overlap == OverlapSkip {
		s.Overlap = ""
	}
	s.After = c.after(s.After, s.Name)
	c.trigger(*s)
	if s.Schedule != "" {
		c.schedule(s, given)
		return
	}
	for _, key := range []string{"timezone", "schedule_from", "schedule_until", "max_lateness"} {
		if given(key) {
			c.fail(key, "means nothing without a schedule; add one, or remove the key")
		}
	}
}

func (c *checker) upTo(key string, n, most int) {
	if n < 0 || n > most {
		c.fail(key, "is %d, and must be from 0 to %d", n, most)
	}
}

// optionalSpan is a span for which 0 stands for the default.
func (c *checker) optionalSpan(key string, given Duration, standard time.Duration) Duration {
	if given == 0 || given == Duration(standard) {
		return 0
	}
	return *c.span(key, &given, standard)
}

func (c *checker) gang(instances, parallelism int) {
	if instances > maxGang {
		c.fail("instances", "is %d, and a gang has at most %d", instances, maxGang)
	} else if parallelism > 0 && parallelism < instances {
		c.fail("parallelism", "is %d, but all %d instances of a gang run at once; remove the key", parallelism, instances)
	}
}

func (c *checker) after(parents []string, name string) []string {
	if len(parents) > maxParents {
		c.fail("after", "names %d jobs, and at most %d are allowed", len(parents), maxParents)
		return nil
	}
	for i, parent := range parents {
		key := fmt.Sprintf("after[%d]", i)
		if c.name(key, parent); parent == name {
			c.fail(key, "a job cannot run after itself")
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(parents)))
}

func (c *checker) trigger(s Spec) {
	var triggers []string
	if s.Schedule != "" {
		triggers = append(triggers, "schedule")
	}
	if len(s.After) > 0 {
		triggers = append(triggers, "after")
	}
	if s.OnDemand {
		triggers = append(triggers, "on_demand")
	}
	if n := len(triggers); n > 1 {
		c.fail(triggers[n-1], "the job has %s too, and only one of them can start its runs; any batch job can be run on request", strings.Join(triggers[:n-1], " and "))
	}
}

func (c *checker) schedule(s *Spec, given func(key string) bool) {
	if given("max_lateness") && s.MaxLateness < Duration(time.Second) {
		c.fail("max_lateness", "is %v, and must be at least 1s, as every run starts a little after its time", s.MaxLateness)
	} else {
		s.MaxLateness = c.optionalSpan("max_lateness", s.MaxLateness, time.Hour)
	}
	zone, err := schedule.Zone(s.Timezone)
	if err != nil {
		c.fail("timezone", "%v", err)
		zone = time.UTC
	}
	if s.Timezone = zone.String(); s.Timezone == "UTC" || s.Timezone == "Etc/UTC" {
		s.Timezone = ""
	}
	s.ScheduleFrom, s.ScheduleUntil = c.instant("schedule_from", s.ScheduleFrom, zone), c.instant("schedule_until", wholeDay(s.ScheduleUntil), zone)
	s.Schedule = schedule.Tidy(s.Schedule)
	if _, err := schedule.Parse(s.Schedule, s.Timezone, s.ScheduleFrom, s.ScheduleUntil, time.Time{}); errors.Is(err, schedule.ErrEmptyWindow) {
		c.fail("schedule_until", "%v", err)
	} else if err != nil {
		c.fail("schedule", "%v", err)
	}
}

// wholeDay moves a date that has no time of day to its last second.
func wholeDay(t time.Time) time.Time {
	if t.Location() == yamlfile.DateOnly {
		return t.Add(24*time.Hour - time.Second)
	}
	return t
}

// instant returns whole seconds in UTC, so that equal times are Equal.
func (c *checker) instant(key string, t time.Time, zone *time.Location) time.Time {
	if t.Location() == yamlfile.NoOffset || t.Location() == yamlfile.DateOnly {
		t = time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone)
	}
	// The bound keeps a time within 64 bits of nanoseconds.
	if year := t.UTC().Year(); !t.IsZero() && (year < 1970 || year > 2200) {
		c.fail(key, "is in the year %d, and must be from 1970 to 2200", year)
		return time.Time{}
	}
	return t.Truncate(time.Second).UTC()
}
