package convert

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tender/tender/internal/schedule"
	"github.com/tender/tender/jobs"
)

// period is an ISO 8601 duration. Its months and days follow the calendar.
type period struct {
	months, days int
	clock        time.Duration
}

const day = 24 * time.Hour

func (p period) length() time.Duration { return time.Duration(p.days)*day + p.clock }

var (
	periodForm = regexp.MustCompile(`^P(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)W)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:[.,]\d+)?)S)?)?$`)
	repeatForm = regexp.MustCompile(`^R(\d{0,9})/([^/]*)/(P.*)$`)
)

// parsePeriod takes up to a century.
func parsePeriod(text string) (p period, ok bool) {
	parts := periodForm.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text)))
	if parts == nil || strings.Join(parts[1:], "") == "" {
		return p, false
	}
	var n [7]float64
	for i := range n {
		n[i], _ = strconv.ParseFloat(strings.Replace(parts[i+1], ",", ".", 1), 64) // 0 if the part is absent
	}
	months, days, seconds := 12*n[0]+n[1], 7*n[2]+n[3], 3600*n[4]+60*n[5]+n[6]
	if months/12+(days+seconds/day.Seconds())/365 > 100 {
		return p, false
	}
	return period{int(months), int(days), time.Duration(math.Round(seconds * float64(time.Second)))}, true
}

// parseStart reads a time with or without seconds, leading zeros and an offset. One without an offset is in UTC.
func parseStart(text string) (start time.Time, hasOffset, ok bool) {
	for _, clock := range []string{"T15:4:5", "T15:4", "T15", ""} {
		for _, offset := range []string{"Z07:00", "Z0700", "Z07", ""} {
			if start, err := time.ParseInLocation("2006-1-2"+clock+offset, text, time.UTC); err == nil {
				return start.Truncate(time.Second), offset != "", true
			}
		}
	}
	return start, false, false
}

// repeat reads a schedule of Chronos: R, perhaps a count, a start and a period.
func (j *job) repeat(v, zoneName *value, now time.Time) {
	parts := repeatForm.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(v.text())))
	if parts == nil {
		v.refuse("%.60q is not an ISO 8601 repeating interval, such as R/2030-01-01T02:00:00Z/P1D", v.text())
		return
	}
	count, endless := 0, parts[1] == ""
	if !endless {
		count, _ = strconv.Atoi(parts[1])
	}
	every, ok := parsePeriod(parts[3])
	switch {
	case !ok:
		v.refuse("%.60q is not an ISO 8601 duration of up to 100 years, such as PT5M or P1D", parts[3])
	case !endless && count == 0:
		j.OnDemand = true
		v.note("R0 leaves no run to come, so the job runs only on demand")
	case count == 1 && parts[2] == "": // once, at once, as every plain batch job
	case endless && parts[2] == "" && every.months == 0:
		j.Schedule = "@every " + jobs.Duration(every.length()).String()
		v.note("the first run comes one period after the apply, where Chronos had one at once")
	default:
		if start, ok := startOf(v, parts[2], zoneName, now); ok {
			j.repeatFrom(v, start, every, count, now)
		}
	}
}

// startOf gives a time whose location is UTC, a zone that was named, or an offset without a name.
func startOf(v *value, text string, zoneName *value, now time.Time) (time.Time, bool) {
	if text == "" {
		v.note("the schedule has no start, so it counts from the next full minute; move schedule_from and schedule_until if you apply it later")
		return now.UTC().Truncate(time.Minute).Add(time.Minute), true
	}
	start, hasOffset, ok := parseStart(text)
	zone, err := schedule.Zone(zoneName.text())
	switch {
	case !ok:
		v.refuse("%.60q is not an ISO 8601 time, such as 2030-01-01T02:00:00Z", text)
	case err != nil:
		zoneName.refuse("%v", err)
	case zoneName.text() != "": // Chronos keeps the clock's reading, and drops its offset
		start = time.Date(start.Year(), start.Month(), start.Day(), start.Hour(), start.Minute(), start.Second(), 0, zone)
	case !hasOffset:
		v.note("the start has no offset and is taken as UTC, where Chronos took its own machine's zone")
	}
	return start, ok && err == nil
}

// repeatFrom sets a schedule of count runs, or of no end if that is 0.
func (j *job) repeatFrom(v *value, start time.Time, every period, count int, now time.Time) {
	if count == 1 {
		every = period{clock: day}
	}
	if j.ScheduleFrom = start; !j.period(v, start, every) || count == 0 {
		return
	}
	if years := float64(count) * (float64(every.months)/12 + every.length().Hours()/24/365); years > 100 {
		v.note("left out: the count, as its last run is over a hundred years away")
		return
	}
	// The first of a month is in every month.
	last := start.AddDate(0, 0, 1-start.Day()).AddDate(0, every.months*(count-1), 0)
	last = last.AddDate(0, 0, min(start.Day(), last.AddDate(0, 1, -1).Day())-1)
	if j.Timezone == "" {
		last = last.Add(every.length() * time.Duration(count-1))
	} else {
		last = last.AddDate(0, 0, every.days*(count-1))
	}
	switch j.ScheduleUntil = last; {
	case last.Before(now):
		j.Schedule, j.Timezone, j.ScheduleFrom, j.ScheduleUntil, j.OnDemand = "", "", time.Time{}, time.Time{}, true
		v.note("all its times have passed, so the job runs only on demand; Chronos would have run it late")
	case start.Before(now):
		v.note("the times that have passed count among the %d, where Chronos would have added runs at the end", count)
	}
}

// period sets the schedule's text and zone.
func (j *job) period(v *value, start time.Time, every period) (ok bool) {
	zone := start.Location().String()
	if zone == "UTC" {
		zone = ""
	}
	dayOfMonth, months, dayOfWeek := "*", "*", "*"
	switch {
	case every.months > 0:
		if dayOfMonth, months, ok = monthly(v, start, every); !ok {
			return false
		}
		if zone == "" && start.UTC().Day() != start.Day() {
			v.refuse("the start is on another day of the month in UTC; give the job a scheduleTimeZone")
			return false
		}
	case zone != "" && every == period{days: 1}:
	case zone != "" && every == period{days: 7}:
		dayOfWeek = weekDays[start.Weekday()]
	default:
		if zone != "" && every.days > 0 {
			v.note("the period counts days of 24 hours, so its runs move on the clock when summer time starts or ends")
		}
		j.Schedule = "@every " + jobs.Duration(every.length()).String()
		return true
	}
	if zone == "" {
		start = start.UTC()
	}
	line := fmt.Sprintf("%d %d %d %s %s %s", start.Second(), start.Minute(), start.Hour(), dayOfMonth, months, dayOfWeek)
	j.Schedule, j.Timezone = strings.TrimPrefix(line, "0 "), zone
	return true
}

// monthly gives the two fields of a cron line that say the date.
func monthly(v *value, start time.Time, every period) (dayOfMonth, months string, ok bool) {
	if 12%every.months != 0 || every.length() > 0 {
		v.refuse("a period with months must be 1, 2, 3, 4, 6 or 12 of them and nothing more, as a cron line starts again each year")
		return "", "", false
	}
	var list []string
	shortest := 31
	for month := (int(start.Month())-1)%every.months + 1; month <= 12; month += every.months {
		const commonYear = 2001
		list, shortest = append(list, strconv.Itoa(month)), min(shortest, time.Date(commonYear, time.Month(month+1), 0, 0, 0, 0, 0, time.UTC).Day())
	}
	if months = strings.Join(list, ","); every.months == 1 {
		months = "*"
	}
	switch {
	case start.Day() <= shortest:
		return strconv.Itoa(start.Day()), months, true
	case start.Day() == 31:
		v.note("the job runs on each month's last day, where Chronos stayed on an earlier one after a short month")
		return "L", months, true
	}
	v.refuse("not every month has a day %d; start on another", start.Day())
	return "", "", false
}
