package main

import (
	"cmp"
	"context"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender/tender/internal/store"
)

// "make dist" sets these with the linker's -X.
var stampedVersion, stampedCommit string

// build is what a binary knows of itself.
type build struct {
	Version     string `json:"version"`
	Commit      string `json:"commit,omitempty"`
	Go          string `json:"go"`
	Platform    string `json:"platform"`
	StoreFormat int    `json:"store_format"`
}

func thisBuild() build {
	info, _ := debug.ReadBuildInfo()
	return buildOf(cmp.Or(info, &debug.BuildInfo{}))
}

func buildOf(info *debug.BuildInfo) build {
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	return build{
		Version: cmp.Or(stampedVersion, info.Main.Version, "(devel)"), Commit: cmp.Or(stampedCommit, settings["vcs.revision"]),
		Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, StoreFormat: store.Format,
	}
}

func version() string { return thisBuild().Version }

func newVersion() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:   "version",
		Short: "Show the version of this program, and of the server if one answers",
		Example: `  tender version
  tender version -o json
  tender --version    # one line, and calls no server`,
		Args: takes(0, 0),
	}, func(ctx context.Context, r remote, _ []string) error {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		status, err := r.Status(ctx)
		both := struct {
			build
			Server string `json:"server_version,omitempty"`
		}{thisBuild(), status.Version}
		return r.show(both, func() {
			r.say("Version:       %s", both.Version)
			r.say("Commit:        %s", cmp.Or(both.Commit, "unknown"))
			r.say("Go:            %s, for %s", both.Go, both.Platform)
			r.say("Store format:  %d", both.StoreFormat)
			if err == nil {
				r.say("Server:        %s", both.Server)
			} else {
				r.say("Server:        unknown; 'tender status' says why")
			}
		})
	})
}
