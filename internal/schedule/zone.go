package schedule

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // for hosts and images without a zone database
)

var zones sync.Map // lower-case name to *time.Location; only zones that exist, so it stays small

// Zone returns the zone of that name in any letter case, or UTC for "". Its String is the name's right spelling.
func Zone(name string) (*time.Location, error) {
	lower := strings.ToLower(strings.TrimSpace(name))
	if zone, ok := zones.Load(lower); ok {
		return zone.(*time.Location), nil
	}
	// "Local" would mean another zone on each server.
	if lower != "local" && zoneName.MatchString(lower) {
		if zone, err := time.LoadLocation(zoneWord.ReplaceAllStringFunc(lower, spell)); err == nil {
			zones.Store(lower, zone)
			return zone, nil
		}
	}
	return nil, fmt.Errorf("%.60q is not a time zone; write a name from the IANA database, such as Europe/Berlin or UTC", name)
}

var (
	zoneName = regexp.MustCompile(`^([a-z0-9_+-]{1,32}(/[a-z0-9_+-]{1,32}){0,2})?$`)
	zoneWord = regexp.MustCompile(`[a-z]+`)
	// oddWords are those in the names of zones that are not simply capitalized.
	oddWords = strings.Fields(`ACT CDT CET CHAT CST EDT EET EST GB GMT HST IN LHI MDT MET MST NSW NZ PDT PRC PST ROC ROK SU UCT US UTC WET
		au es of BajaNorte BajaSur ComodRivadavia DeNoronha DumontDUrville EasterIsland McMurdo`)
)

func spell(word string) string {
	for _, odd := range oddWords {
		if strings.EqualFold(word, odd) {
			return odd
		}
	}
	return strings.ToUpper(word[:1]) + word[1:]
}

// period returns the zone's offset at a time, and a later time up to which it holds.
func period(zone *time.Location, at int64) (offset, end int64) {
	t := time.Unix(at, 0).In(zone)
	_, seconds := t.Zone()
	_, bound := t.ZoneBounds()
	switch {
	case bound.IsZero():
		return int64(seconds), never
	case !bound.After(t):
		// Where a rule gives the changes, package time ends each year after 365 days, leap years too.
		return int64(seconds), bound.Unix() + day
	}
	return int64(seconds), bound.Unix()
}
