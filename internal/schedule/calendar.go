package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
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

const (
	maxText = 1000
	day     = 24 * 60 * 60
)

var words = map[string]string{
	"@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *", "@monthly": "0 0 1 * *", "@weekly": "0 0 * * 0",
	"@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@hourly": "0 * * * *",
}

// The rarest day, a fifth Monday in February, can be 40 years away.
var parser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Extended).WithMaxSearchYears(41)

// lastWeekday is Quartz's FRIL or 5L, which the library spells 5#L.
var lastWeekday = regexp.MustCompile(`([0-9A-Z])L\b`)

func parseCalendar(text string, zone *time.Location) (calendar, error) {
	fields := strings.Fields(cmp.Or(words[text], text))
	switch {
	case len(text) > maxText:
		return calendar{}, fmt.Errorf("has %d bytes, and at most %d are allowed", len(text), maxText)
	case strings.Contains(text, "TZ="):
		return calendar{}, errors.New("cannot name a zone; use the key timezone")
	case strings.HasPrefix(text, "@") && words[text] == "":
		return calendar{}, fmt.Errorf("%.60q is not one of @hourly, @daily, @midnight, @weekly, @monthly, @yearly, @annually and @every", text)
	case len(fields) != 5 && len(fields) != 6:
		return calendar{}, fmt.Errorf(`%.60q must have five fields (minute, hour, day of month, month, day of week), or six with seconds first, such as "30 2 * * *"`, text)
	}
	monthDays, weekDays := fields[len(fields)-3], &fields[len(fields)-1]
	*weekDays = lastWeekday.ReplaceAllString(*weekDays, "$1#L")
	parsed, err := parser.Parse(strings.Join(fields, " "))
	if err != nil {
		return calendar{}, fmt.Errorf("%.60q is not a cron line: %w", text, err)
	}
	line := parsed.(*cron.SpecSchedule)
	line.Location = time.UTC
	// As in crontab(5), one of the two fields of days is enough unless either starts with a star.
	line.DowOrDom = !strings.ContainsAny(monthDays[:1]+(*weekDays)[:1], "*?")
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
