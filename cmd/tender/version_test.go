package main

import (
	"runtime/debug"
	"testing"
)

func TestAnUnstampedBuildHasTheVersionThatGoRecorded(t *testing.T) {
	info := &debug.BuildInfo{Main: debug.Module{Version: "v1.2.3+dirty"}, Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}}}
	if got := buildOf(info); got.Version != "v1.2.3+dirty" || got.Commit != "abc" {
		t.Errorf("got %+v", got)
	}
}
