package yamlfile

import (
	"encoding/json"
	"fmt"
	"reflect"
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

// UnmarshalText implements encoding.TextUnmarshaler. It ignores letter case and spaces.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(string(text), " ", "")))
	if err != nil {
		return fmt.Errorf("%.60q is not a duration; write a number and its unit (ms, s, m or h), such as 10s or 1h30m", text)
	}
	*d = Duration(parsed)
	return nil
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
