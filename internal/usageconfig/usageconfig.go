// Package usageconfig reads the values of a [scheduler.UsageConfig], which users
// write alike in the server's settings and in a scenario.
package usageconfig

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/yamlfile"
)

// Shuffle reads a mode of shuffling.
func Shuffle(text string) (scheduler.ShuffleMode, error) {
	switch on, err := yamlfile.ParseBool(text); {
	case strings.EqualFold(text, "dry-run"):
		return scheduler.ShuffleDryRun, nil
	case err != nil:
		return 0, fmt.Errorf("%.60q is no way to shuffle; use off, dry-run or on", text)
	case on:
		return scheduler.ShuffleOn, nil
	}
	return scheduler.ShuffleOff, nil
}

// Age makes 0 the shortest time there is, as to the core it would mean the default.
func Age(text string) (time.Duration, error) {
	var d yamlfile.Duration
	if err := d.UnmarshalText([]byte(text)); err != nil {
		return 0, err
	}
	if d < 0 {
		return 0, fmt.Errorf("%s is negative", d)
	}
	return max(time.Duration(d), time.Nanosecond), nil
}

// LoadWindow reads the time of a load average.
func LoadWindow(text string) (time.Duration, error) {
	window, err := Age(text)
	if err != nil || !slices.Contains([]time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute}, window) {
		return 0, fmt.Errorf("agents report no load over %.60q; use 1m, 5m or 15m", text)
	}
	return window, nil
}

// Load reads a load for each CPU.
func Load(text string) (float64, error) { return yamlfile.ParseRatio(text, 1000) }

// Mem reads a part of an agent's memory.
func Mem(text string) (float64, error) { return yamlfile.ParseRatio(text, 1) }
