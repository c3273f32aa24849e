package main

import (
	"github.com/tender/tender/internal/usageconfig"
	"github.com/tender/tender/internal/yamlfile"
)

// usageSettings say what the server does with usage samples.
func (s *settings) usageSettings() []setting {
	u := &s.framework.Usage
	return []setting{{
		flag: "shuffle", help: "whether to move services' tasks off overloaded agents; the `MODE` is off, dry-run or on", initial: "off",
		choices: []string{"off", "dry-run", "on"},
		inFile:  func(f configFile) yamlfile.Node { return f.Shuffle },
		set:     readInto(&u.Shuffle, usageconfig.Shuffle),
	}, {
		flag: "shuffle-age", help: "the `time` that a task must have run before it is moved", initial: "15m",
		inFile: func(f configFile) yamlfile.Node { return f.ShuffleAge },
		set:    readInto(&u.ShuffleAge, usageconfig.Age),
	}, {
		flag: "place-by-usage", help: "prefer the agents that have room by what is really used", yesNo: true,
		inFile: func(f configFile) yamlfile.Node { return f.PlaceByUsage },
		set:    yesNoIn(&u.Place),
	}, {
		flag: "load-window", help: "the load average that agents are judged by; its `time` is 1m, 5m or 15m", initial: "5m",
		choices: []string{"1m", "5m", "15m"},
		inFile:  func(f configFile) yamlfile.Node { return f.LoadWindow },
		set:     readInto(&u.Limits.Window, usageconfig.LoadWindow),
	}, {
		flag: "overload-load", help: "the `load` for each of its machine's CPUs above which an agent is overloaded", initial: "1",
		inFile: func(f configFile) yamlfile.Node { return f.OverloadLoad },
		set:    readInto(&u.Limits.Load, usageconfig.Load),
	}, {
		flag: "overload-mem", help: "the `part` of the memory that it offers, used by all tasks, above which an agent is overloaded", initial: "82%",
		inFile: func(f configFile) yamlfile.Node { return f.OverloadMem },
		set:    readInto(&u.Limits.Mem, usageconfig.Mem),
	}, {
		flag: "long-running-age", help: "the `time` after which a batch task counts as long-running", initial: "1h",
		inFile: func(f configFile) yamlfile.Node { return f.LongRunningAge },
		set:    readInto(&u.LongRunningAge, usageconfig.Age),
	}}
}

func readInto[T any](field *T, read func(string) (T, error)) func(string) error {
	return func(text string) (err error) { *field, err = read(text); return err }
}
