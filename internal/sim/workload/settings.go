package workload

import (
	"cmp"
	"time"

	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/usage"
	"github.com/tender/tender/internal/usageconfig"
	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
)

// usageSettings are named as the server's.
type usageSettings struct {
	UsageInterval jobs.Duration `json:"usage_interval"`
	Shuffle       string        `json:"shuffle"`
	ShuffleAge    string        `json:"shuffle_age"`
	PlaceByUsage  bool          `json:"place_by_usage"`
	LoadWindow    string        `json:"load_window"`
	OverloadLoad  string        `json:"overload_load"`
	OverloadMem   string        `json:"overload_mem"`
}

func (s usageSettings) config(document yamlfile.Node) *scheduler.UsageConfig {
	interval := cmp.Or(time.Duration(s.UsageInterval), time.Minute)
	if interval < time.Second || interval > time.Hour {
		document.Errorf("server.usage_interval", "is %v, and must be from 1s to 1h", s.UsageInterval)
	}
	return &scheduler.UsageConfig{
		Interval: interval, Place: s.PlaceByUsage,
		Shuffle:    setting(document, "shuffle", s.Shuffle, usageconfig.Shuffle),
		ShuffleAge: setting(document, "shuffle_age", s.ShuffleAge, usageconfig.Age),
		Limits: usage.Limits{
			Window: setting(document, "load_window", s.LoadWindow, usageconfig.LoadWindow),
			Load:   setting(document, "overload_load", s.OverloadLoad, usageconfig.Load),
			Mem:    setting(document, "overload_mem", s.OverloadMem, usageconfig.Mem),
		},
	}
}

// setting gives the zero value, which stands for the default, for a key that is left out.
func setting[T any](document yamlfile.Node, key, text string, read func(string) (T, error)) (value T) {
	if text == "" {
		return value
	}
	value, err := read(text)
	if err != nil {
		document.Errorf("server."+key, "%v", err)
	}
	return value
}
