//go:build ci && race

package integration

func init() { buildFlags = append(buildFlags, "-race") }
