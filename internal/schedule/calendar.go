package schedule

import (
	"fmt"
	"time"

	cron "github.com/netresearch/go-cron"
)

// calendar is the series of a cron line. The library sees only the face of the
// clock, as if it were UTC, so what happens when a zone changes its offset is decided here.
type calendar struct {
	line *cron.SpecSchedule
	zone *time.Location
	// hourly says that every hour matches. Such a line keeps a pace rather than a time of day.
	hourly bool
}

const day = 24 * 60 * 60

func parseCalendar(text string, zone *time.Location) (calendar, error) {
	line, err := parseLine(text)
	if err != nil {
		return calendar{}, err
	}
	const allHours = 1<<24 - 1
	c := calendar{line, zone, line.Hour&allHours == allHours}
	if c.match(0) == never {
		return calendar{}, fmt.Errorf("%.60q names a day that no year has, so the job would never run", text)
	}
	return c, nil
}

// match returns the first reading of the clock, from this one on, that the line matches.
func (c calendar) match(reading int64) int64 {
	found := c.line.Next(time.Unix(reading-1, 0).UTC())
	if found.IsZero() {
		return never
	}
	return found.Unix()
}

// next walks through the periods in which the zone keeps one offset. It begins
// early enough to know whether the clock has been set back over lowest.
func (c calendar) next(lowest int64) int64 {
	unseen := int64(-never) // the clock has passed all readings before this one
	for start := lowest - 2*day; ; {
		offset, end := period(c.zone, start)
		if from := max(start, lowest); from < end {
			reading := from + offset
			// Going on from unseen takes in what the clock has just skipped, and leaves out what it repeats.
			if !c.hourly && (from == start || reading < unseen) {
				reading = unseen
			}
			if reading = c.match(reading); reading == never {
				return never
			}
			if due := max(reading-offset, start); due < end {
				return due
			}
		}
		start, unseen = end, max(unseen, end+offset)
	}
}
