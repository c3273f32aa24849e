package schedule_test

import (
	"archive/zip"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/internal/schedule"
)

// allZones lists the zones that Go has, and so the binary.
func allZones(t *testing.T) []string {
	root := strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output())))
	archive := must(zip.OpenReader(filepath.Join(root, "lib", "time", "zoneinfo.zip")))
	defer archive.Close()
	var names []string
	for _, file := range archive.File {
		names = append(names, file.Name)
	}
	if len(names) < 500 {
		t.Fatalf("found only %d zones", len(names))
	}
	return names
}

func TestEveryZoneInAnyLetterCase(t *testing.T) {
	for _, name := range allZones(t) {
		for _, written := range []string{name, strings.ToLower(name), strings.ToUpper(name)} {
			if zone, err := schedule.Zone(written); err != nil || zone.String() != name {
				t.Errorf("%s: got %v, %v", written, zone, err)
			}
		}
	}
}

func TestWhatIsNoZone(t *testing.T) {
	for _, name := range []string{"Local", "localtime", "posixrules", "right/UTC", "Europe", "Berlin", "../UTC", "/UTC", "+02:00", "zone.tab"} {
		if zone, err := schedule.Zone(name); err == nil {
			t.Errorf("%s: got %v", name, zone)
		}
	}
}

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
)

// line is a cron line and, written apart from it, which seconds of the day it matches.
type line struct {
	text    string
	matches func(second int64) bool
	hourly  bool
}

var (
	daily   = line{"30 2 * * *", func(s int64) bool { return s == 2*hour+30*minute }, false}
	atNight = []line{
		{"@daily", func(s int64) bool { return s == 0 }, false},
		{"15,45 23-3 * * *", func(s int64) bool { return s%(30*minute) == 15*minute && (s >= 23*hour || s < 4*hour) }, false},
		{"0 */2 * * *", func(s int64) bool { return s%(2*hour) == 0 }, false},
		{"@hourly", func(s int64) bool { return s%hour == 0 }, true},
	}
)

// clock is the oracle. It knows nothing of where offsets change or of what comes
// next: it reads the zone's clock at every step, and looks at what has gone by.
type clock struct {
	zone *time.Location
	// offsets has one for the start of each day from start on. No zone changes its offset and back within a day.
	start   int64
	offsets []int64
}

// step divides the times of the lines, and since December 2011 every offset and every time at which one changes.
const step = 15 * minute

func newClock(zone *time.Location, start, end int64) clock {
	c := clock{zone: zone, start: start}
	for at := start; at <= end+day; at += day {
		c.offsets = append(c.offsets, c.offset(at))
	}
	return c
}

func (c clock) offset(at int64) int64 {
	_, offset := time.Unix(at, 0).In(c.zone).Zone()
	return int64(offset)
}

// due lists the line's due times in so many days from the first, of which the clock must not be set back over the start.
func (c clock) due(l line, first, days int) (times []int64) {
	latest := c.start + int64(first)*day + c.offsets[first] - step
	for d := first; d < first+days; d++ {
		offset, changes := c.offsets[d], c.offsets[d] != c.offsets[d+1]
		for at, end := c.start+int64(d)*day, c.start+int64(d+1)*day; at < end; at += step {
			if changes {
				offset = c.offset(at)
			}
			reading, due := at+offset, false
			for ; latest < reading; latest += step {
				due = due || l.matches((latest+step)%day)
			}
			if l.hourly {
				due = l.matches(reading % day)
			}
			if due {
				times = append(times, at)
			}
		}
	}
	return times
}

// check follows Next through the days, and asks it from times in between as well.
func (c clock) check(t *testing.T, l line, first, days int, random *rand.Rand) {
	s := must(parse(l.text, c.zone.String()))
	last := c.start + int64(first)*day - 1
	for _, want := range c.due(l, first, days) {
		afters := []time.Time{time.Unix(last, 0)}
		if random != nil {
			afters = append(afters, time.Unix(last, random.Int64N((want-last)*1e9)))
		}
		for _, after := range afters {
			if got := s.Next(after); got.Unix() != want {
				t.Fatalf("%q in %v after %v: got %v, want %v", l.text, c.zone, after.In(c.zone), got, time.Unix(want, 0).In(c.zone))
			}
		}
		last = want
	}
}

func TestEachDueTimeComesOnceAndInOrder(t *testing.T) {
	// The first span has Apia's missing day. The second is ahead, where rules give the changes.
	for _, span := range []struct{ year, years int }{{2011, 1}, {2023, 10}} {
		from := time.Date(span.year, 12, 10, 0, 0, 0, 0, time.UTC)
		start, end := from.Unix(), from.AddDate(span.years, 0, 0).Unix()
		days := int((end - start) / day)
		random := rand.New(rand.NewPCG(1, 2))
		var checked [][]int64
		for _, name := range allZones(t) {
			c := newClock(must(schedule.Zone(name)), start, end+2*day)
			// Most names share their offsets with another in these years, down to the step at which each changes.
			history := slices.Clone(c.offsets)
			var changes []int
			for d := 1; d < days; d++ {
				if c.offsets[d] != c.offsets[d+1] {
					changes = append(changes, d)
					for at := start + int64(d)*day; at < start+int64(d+1)*day; at += step {
						history = append(history, c.offset(at))
					}
				}
			}
			if slices.ContainsFunc(checked, func(other []int64) bool { return slices.Equal(other, history) }) {
				continue
			}
			checked = append(checked, history)
			c.check(t, daily, 0, days, nil)
			for _, d := range changes {
				for _, l := range atNight {
					c.check(t, l, d-1, 3, random)
				}
			}
		}
		t.Logf("from %d: %d different histories", span.year, len(checked))
	}
}
