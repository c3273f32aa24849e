// Package schedule says when the runs of a job are due. It has no clock.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tender/tender/internal/yamlfile"
)

// Schedule is a series of due times, each a whole second. It never changes, so goroutines may share it.
type Schedule struct {
	times series
	zone  *time.Location
	// first and last bound the due times, in Unix seconds as all numbers here are.
	first, last int64
}

// series gives its earliest time that is not before lowest, or never.
type series interface{ next(lowest int64) int64 }

const never = 1 << 62

// ErrEmptyWindow is the error of Parse for a schedule that has due times, but none between from and until.
var ErrEmptyWindow = errors.New("no time is due between schedule_from and schedule_until, so the job would never run")

// Parse reads a cron line, a word such as @daily, or "@every 90s". An empty zone is UTC.
// No time is due before from or after until, of which either may be zero.
//
// The intervals of @every count from from, which is itself due, or else from created,
// which is not. Whether Parse fails does not depend on created.
func Parse(text, zone string, from, until, created time.Time) (*Schedule, error) {
	location, err := Zone(zone)
	if err != nil {
		return nil, err
	}
	s := &Schedule{zone: location, last: never - 1}
	if !from.IsZero() {
		s.first = from.Unix()
	}
	if !until.IsZero() {
		s.last = until.Unix()
	}
	text = Tidy(text)
	if interval, ok := strings.CutPrefix(text, "@every"); ok {
		s.times, err = parseEvery(strings.TrimSpace(interval), from, created)
	} else {
		s.times, err = parseCalendar(text, location)
	}
	if err != nil {
		return nil, err
	}
	if !from.IsZero() && !until.IsZero() && s.times.next(s.first) > s.last {
		return nil, ErrEmptyWindow
	}
	return s, nil
}

// Tidy gives a schedule's text one spelling of its spaces and letters.
func Tidy(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	if strings.HasPrefix(text, "@") {
		return strings.ToLower(text)
	}
	return strings.ToUpper(text)
}

// Next returns the first due time that is later than after, in the schedule's
// zone, or the zero time if there is none. A later after never gives an earlier time.
func (s *Schedule) Next(after time.Time) time.Time {
	due := s.times.next(max(after.Unix()+1, s.first))
	if due > s.last {
		return time.Time{}
	}
	return time.Unix(due, 0).In(s.zone)
}

// grid is the series of @every.
type grid struct{ start, step int64 }

func parseEvery(text string, from, created time.Time) (grid, error) {
	var interval yamlfile.Duration
	if err := interval.UnmarshalText([]byte(text)); err != nil {
		return grid{}, fmt.Errorf("after @every, %w", err)
	}
	const second = yamlfile.Duration(time.Second)
	if interval < second || interval%second != 0 {
		return grid{}, fmt.Errorf("the interval is %v, and must be whole seconds, at least 1s", interval)
	}
	step := int64(interval / second)
	if from.IsZero() {
		return grid{created.Unix() + step, step}, nil
	}
	return grid{from.Unix(), step}, nil
}

func (g grid) next(lowest int64) int64 {
	return g.start + (max(lowest-g.start, 0)+g.step-1)/g.step*g.step
}
