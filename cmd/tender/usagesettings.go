package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
)

// usageSettings say what the server does with usage samples.
func (s *settings) usageSettings() []setting {
	u := &s.framework.Usage
	return []setting{{
		flag: "shuffle", help: "whether to move services' tasks off overloaded agents; the `MODE` is off, dry-run or on", initial: "off",
		choices: []string{"off", "dry-run", "on"},
		inFile:  func(f configFile) yamlfile.Node { return f.Shuffle },
		set: func(text string) error {
			if on, err := yamlfile.ParseBool(text); err == nil {
				text = map[bool]string{true: "on", false: "off"}[on]
			}
			if u.Shuffle = strings.ToLower(text); !slices.Contains([]string{"off", "dry-run", "on"}, u.Shuffle) {
				return fmt.Errorf("%.60q is no way to shuffle; use off, dry-run or on", text)
			}
			return nil
		},
	}, {
		flag: "shuffle-age", help: "the `time` that a task must have run before it is moved", initial: "15m",
		inFile: func(f configFile) yamlfile.Node { return f.ShuffleAge },
		set:    timeIn(&u.ShuffleAge),
	}, {
		flag: "place-by-usage", help: "prefer the agents that have room by what is really used", yesNo: true,
		inFile: func(f configFile) yamlfile.Node { return f.PlaceByUsage },
		set:    yesNoIn(&u.Place),
	}, {
		flag: "load-window", help: "the load average that agents are judged by; its `time` is 1m, 5m or 15m", initial: "5m",
		choices: []string{"1m", "5m", "15m"},
		inFile:  func(f configFile) yamlfile.Node { return f.LoadWindow },
		set: func(text string) error {
			if timeIn(&u.LoadWindow)(text) != nil || !slices.Contains([]time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute}, u.LoadWindow) {
				return fmt.Errorf("agents report no load over %.60q; use 1m, 5m or 15m", text)
			}
			return nil
		},
	}, {
		flag: "overload-load", help: "the `load` for each of its machine's CPUs above which an agent is overloaded", initial: "1",
		inFile: func(f configFile) yamlfile.Node { return f.OverloadLoad },
		set:    ratioIn(&u.MaxLoad, 1000),
	}, {
		flag: "overload-mem", help: "the `part` of the memory that it offers, used by all tasks, above which an agent is overloaded", initial: "82%",
		inFile: func(f configFile) yamlfile.Node { return f.OverloadMem },
		set:    ratioIn(&u.MaxMem, 1),
	}, {
		flag: "long-running-age", help: "the `time` after which a batch task counts as long-running", initial: "1h",
		inFile: func(f configFile) yamlfile.Node { return f.LongRunningAge },
		set:    timeIn(&u.LongRunningAge),
	}}
}

// timeIn makes 0 the shortest time there is, as to the framework it would mean the default.
func timeIn(field *time.Duration) func(string) error {
	return func(text string) error {
		var d jobs.Duration
		if err := d.UnmarshalText([]byte(text)); err != nil {
			return err
		}
		if d < 0 {
			return fmt.Errorf("%s is negative", d)
		}
		*field = max(time.Duration(d), time.Nanosecond)
		return nil
	}
}

func ratioIn(field *float64, most float64) func(string) error {
	return func(text string) (err error) {
		*field, err = yamlfile.ParseRatio(text, most)
		return err
	}
}
