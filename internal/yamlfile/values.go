package yamlfile

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Duration is a time.Duration that a file holds as text, such as "1m30s".
type Duration time.Duration

// String writes 5m where time.Duration writes 5m0s.
func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

var durationPart = regexp.MustCompile(`(\d+\.?\d*|\.\d+) *([a-zµμ]+) *`)

// UnmarshalText implements encoding.TextUnmarshaler. It ignores letter case and spaces
// around units, and takes units that are spelled out. A day is 24 hours.
func (d *Duration) UnmarshalText(text []byte) error {
	short := durationPart.ReplaceAllStringFunc(strings.ToLower(strings.TrimSpace(string(text))), func(part string) string {
		parts := durationPart.FindStringSubmatch(part)
		switch number, unit := parts[1], parts[2]; unit {
		case "sec", "secs", "second", "seconds", "min", "mins", "minute", "minutes", "hr", "hrs", "hour", "hours":
			return number + unit[:1]
		case "d", "day", "days":
			days, _ := strconv.ParseFloat(number, 64)
			return strconv.FormatFloat(24*days, 'f', -1, 64) + "h"
		default:
			return number + unit
		}
	})
	parsed, err := time.ParseDuration(short)
	if err != nil {
		return fmt.Errorf("%.60q is not a duration; write a number and its unit (ms, s, m, h or d), such as 10s or 1h30m", text)
	}
	*d = Duration(parsed)
	return nil
}

// A time that a file gives without an offset is in one of these zones, which are otherwise
// like UTC. Whoever decodes it knows where the clock hangs, and which end of a date is meant.
var (
	NoOffset = time.FixedZone("no offset", 0)
	DateOnly = time.FixedZone("date only", 0)
)

func setTime(target *time.Time, text string) error {
	tidy := strings.Join(strings.Fields(strings.Replace(strings.ToUpper(text), "T", " ", 1)), " ")
	if t, err := time.ParseInLocation(time.DateOnly, tidy, DateOnly); err == nil {
		*target = t
		return nil
	}
	for _, clock := range []string{time.DateTime, "2006-01-02 15:04"} {
		if t, err := time.ParseInLocation(clock, tidy, NoOffset); err == nil {
			*target = t
			return nil
		}
		for _, offset := range []string{"Z07:00", " Z07:00", "Z0700", " Z0700"} {
			if t, err := time.Parse(clock+offset, tidy); err == nil {
				*target = t
				return nil
			}
		}
	}
	return fmt.Errorf("expected a time such as 2030-01-31, 2030-01-31 08:00 or 2030-01-31T08:00:00+01:00, found %.60q", text)
}

// Portion is a value of a map of amounts that may also be a percentage, such as 50%.
type Portion struct {
	Value   float64
	Percent bool
}

// MarshalJSON writes a number, or text for a percentage.
func (p Portion) MarshalJSON() ([]byte, error) {
	if p.Percent {
		return json.Marshal(strconv.FormatFloat(p.Value, 'f', -1, 64) + "%")
	}
	return json.Marshal(p.Value)
}

func (p *Portion) set(text string, isSize bool) error {
	value := reflect.ValueOf(&p.Value).Elem()
	number, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	switch p.Percent = percent; {
	case percent && setNumber(value, number) != nil:
		return fmt.Errorf("expected a percentage such as 50%% or 12.5%%, found %.60q", text)
	case percent:
		return nil
	case isSize:
		return setSize(value, text)
	}
	return setNumber(value, text)
}
