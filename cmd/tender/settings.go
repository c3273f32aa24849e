package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tender/tender/framework"
	"github.com/tender/tender/internal/api"
	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
)

// settings are the server's. Each comes from its flag, or else its variable, or
// else the --config file, and all three go through the same setter.
type settings struct {
	framework framework.Config
	listen    string
	logLevel  slog.Level
}

// configFile has a key for each flag.
type configFile struct {
	Master        yamlfile.Node `json:"master"`
	DataDir       yamlfile.Node `json:"data_dir"`
	Listen        yamlfile.Node `json:"listen"`
	Roles         yamlfile.Node `json:"roles"`
	UsageInterval yamlfile.Node `json:"usage_interval"`
	LogLevel      yamlfile.Node `json:"log_level"`
}

// setting is one of the settings, as a flag's value.
type setting struct {
	flag, help string
	// list says that the value's items are apart by commas, or in a file a list.
	list    bool
	inFile  func(configFile) yamlfile.Node
	set     func(text string) error
	initial string
}

func (s *settings) all() []setting {
	return []setting{{
		flag: "master", help: "`URL`s of the Mesos masters, apart by commas", list: true,
		inFile: func(f configFile) yamlfile.Node { return f.Master },
		set:    func(text string) error { s.framework.Masters = splitList(text); return nil },
	}, {
		flag: "data-dir", help: "`DIR` that holds the state",
		inFile: func(f configFile) yamlfile.Node { return f.DataDir },
		set:    func(text string) error { s.framework.DataDir = text; return nil },
	}, {
		flag: "listen", help: "loopback `ADDR` of the HTTP API", initial: defaultListen,
		inFile: func(f configFile) yamlfile.Node { return f.Listen },
		set:    func(text string) error { s.listen = text; return api.CheckAddress(text) },
	}, {
		flag: "roles", help: "Mesos `ROLE`s to subscribe to, apart by commas; the first serves jobs without a role", list: true, initial: "*",
		inFile: func(f configFile) yamlfile.Node { return f.Roles },
		set:    s.setRoles,
	}, {
		flag: "usage-interval", help: "`time` between polls of the agents' usage", initial: "60s",
		inFile: func(f configFile) yamlfile.Node { return f.UsageInterval },
		set:    s.setUsageInterval,
	}, {
		flag: "log-level", help: "the least `level` to log: debug, info, warn or error", initial: "info",
		inFile: func(f configFile) yamlfile.Node { return f.LogLevel },
		set: func(text string) error {
			if s.logLevel.UnmarshalText([]byte(text)) != nil {
				return fmt.Errorf("%.60q is not a level; use debug, info, warn or error", text)
			}
			return nil
		},
	}}
}

func (s *settings) setRoles(text string) error {
	roles := splitList(text)
	if len(roles) == 0 {
		return errors.New(`name at least one role, such as "*"`)
	}
	for i, role := range roles {
		if err := offers.CheckRole(role); err != nil {
			return err
		}
		if slices.Contains(roles[:i], role) {
			return fmt.Errorf("the role %q is there twice", role)
		}
	}
	s.framework.Roles = roles
	return nil
}

func (s *settings) setUsageInterval(text string) error {
	const shortest = 100 * time.Millisecond
	var interval jobs.Duration
	if err := interval.UnmarshalText([]byte(text)); err != nil {
		return err
	}
	if time.Duration(interval) < shortest {
		return fmt.Errorf("%s is too short; the least is %s", interval, shortest)
	}
	s.framework.UsageInterval = time.Duration(interval)
	return nil
}

func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func variable(flag string) string {
	return "TENDER_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// addServerFlags adds the flags, with defaults in place of the usual ones for those that it names.
func addServerFlags(cmd *cobra.Command, defaults map[string]string) {
	for _, s := range new(settings).all() {
		help := fmt.Sprintf("%s ($%s)", s.help, variable(s.flag))
		initial := cmp.Or(defaults[s.flag], s.initial)
		if s.list {
			cmd.Flags().StringSlice(s.flag, splitList(initial), help)
		} else {
			cmd.Flags().String(s.flag, initial, help)
		}
	}
	cmd.Flags().String("config", "", "YAML or JSON `FILE` with these settings, under keys such as data_dir ($TENDER_CONFIG)")
}

// readSettings gathers the settings of a command that has the server's flags.
func readSettings(cmd *cobra.Command) (*settings, error) {
	s := &settings{}
	all := s.all()
	for _, setting := range all {
		if initial := flagText(cmd.Flags().Lookup(setting.flag)); initial != "" && !cmd.Flags().Changed(setting.flag) {
			if err := setting.set(initial); err != nil {
				return nil, err
			}
		}
	}
	if path := cmp.Or(flagText(cmd.Flags().Lookup("config")), os.Getenv("TENDER_CONFIG")); path != "" {
		if err := readConfig(cmd.InOrStdin(), path, all); err != nil {
			return nil, err
		}
	}
	for _, setting := range all {
		source, text := variable(setting.flag), os.Getenv(variable(setting.flag))
		if flag := cmd.Flags().Lookup(setting.flag); flag.Changed {
			source, text = "--"+setting.flag, flagText(flag)
		} else if text == "" {
			continue
		}
		if err := setting.set(text); err != nil {
			return nil, usagef("%s: %w", source, err)
		}
	}
	s.framework.Logger = newLogger(cmd.ErrOrStderr(), s.logLevel)
	return s, nil
}

func flagText(flag *pflag.Flag) string {
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		return strings.Join(list.GetSlice(), ",")
	}
	return flag.Value.String()
}

func readConfig(stdin io.Reader, path string, all []setting) error {
	name, data, err := readFile(stdin, path)
	if err != nil {
		return err
	}
	file := yamlfile.Parse(name, data)
	for i, document := range file.Documents() {
		if i > 0 {
			document.Errorf("", "a second document starts here; keep all settings in one")
			break
		}
		var keys configFile
		document.Decode(&keys)
		for _, setting := range all {
			node := setting.inFile(keys)
			if node == (yamlfile.Node{}) {
				continue
			}
			items := []yamlfile.Node{node}
			if setting.list {
				items = node.Items()
			}
			texts := make([]string, len(items))
			for i, item := range items {
				item.Decode(&texts[i])
			}
			if err := setting.set(strings.TrimSpace(strings.Join(texts, ","))); err != nil {
				node.Errorf("", "%v", err)
			}
		}
	}
	return file.Err()
}

func newLogger(to io.Writer, level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(to, &slog.HandlerOptions{Level: level}))
}
