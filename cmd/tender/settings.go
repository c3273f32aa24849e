package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tender/tender/internal/api"
	"github.com/tender/tender/internal/replica"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
)

// settings are the server's. Each comes from its flag, or else its variable, or
// else the --config file, and all three go through the same setter.
type settings struct {
	framework server.Config
	doorSettings
	replica  replica.Settings
	logLevel slog.Level
	// These name the files from which parts of framework are read.
	mesosSecretFile, agentSecretFile, mesosCAFile string
}

// configFile has a key for each flag.
type configFile struct {
	Master        yamlfile.Node `json:"master"`
	DataDir       yamlfile.Node `json:"data_dir"`
	Listen        yamlfile.Node `json:"listen"`
	Roles         yamlfile.Node `json:"roles"`
	UsageInterval yamlfile.Node `json:"usage_interval"`
	LaunchTimeout yamlfile.Node `json:"launch_timeout"`
	LogLevel      yamlfile.Node `json:"log_level"`

	Tokens         yamlfile.Node `json:"tokens"`
	InsecureNoAuth yamlfile.Node `json:"insecure_no_auth"`
	TLSCert        yamlfile.Node `json:"tls_cert"`
	TLSKey         yamlfile.Node `json:"tls_key"`
	SecretsKey     yamlfile.Node `json:"secrets_key"`
	Webhooks       yamlfile.Node `json:"webhooks"`
	NoOwnerMetrics yamlfile.Node `json:"no_owner_metrics"`
	MarathonAPI    yamlfile.Node `json:"marathon_api"`

	Shuffle        yamlfile.Node `json:"shuffle"`
	ShuffleAge     yamlfile.Node `json:"shuffle_age"`
	PlaceByUsage   yamlfile.Node `json:"place_by_usage"`
	LoadWindow     yamlfile.Node `json:"load_window"`
	OverloadLoad   yamlfile.Node `json:"overload_load"`
	OverloadMem    yamlfile.Node `json:"overload_mem"`
	LongRunningAge yamlfile.Node `json:"long_running_age"`

	Name            yamlfile.Node `json:"name"`
	TaskUser        yamlfile.Node `json:"task_user"`
	Containerizer   yamlfile.Node `json:"containerizer"`
	MesosPrincipal  yamlfile.Node `json:"mesos_principal"`
	MesosSecretFile yamlfile.Node `json:"mesos_secret_file"`
	AgentPrincipal  yamlfile.Node `json:"agent_principal"`
	AgentSecretFile yamlfile.Node `json:"agent_secret_file"`
	AgentScheme     yamlfile.Node `json:"agent_scheme"`
	MesosCA         yamlfile.Node `json:"mesos_ca"`

	Raft       yamlfile.Node `json:"raft"`
	Peers      yamlfile.Node `json:"peers"`
	RaftListen yamlfile.Node `json:"raft_listen"`
	RaftKey    yamlfile.Node `json:"raft_key"`
}

// setting is one of the settings, as a flag's value.
type setting struct {
	flag, help string
	// list says that the value's items are separated by commas, or in a file a list.
	list bool
	// yesNo says that the flag needs no value.
	yesNo bool
	// choices has the values to complete, if there are only a few.
	choices []string
	inFile  func(configFile) yamlfile.Node
	set     func(text string) error
	initial string
}

func (s *settings) all() []setting {
	return slices.Concat([]setting{{
		flag: "master", help: "`URL`s of the Mesos masters, separated by commas, or one zk:// URL", list: true,
		inFile: func(f configFile) yamlfile.Node { return f.Master },
		set:    func(text string) error { s.framework.Masters = splitList(text); return nil },
	}, {
		flag: "data-dir", help: "`DIR` that holds the state",
		inFile: func(f configFile) yamlfile.Node { return f.DataDir },
		set:    func(text string) error { s.framework.DataDir = text; return nil },
	}, {
		flag: "listen", help: "`ADDR` of the HTTP API; beyond loopback it needs --tokens", initial: defaultListen,
		inFile: func(f configFile) yamlfile.Node { return f.Listen },
		set:    func(text string) error { s.listen = text; return api.CheckAddress(text) },
	}, {
		flag: "roles", help: "Mesos `ROLE`s to subscribe to, separated by commas; the first serves jobs without a role", list: true, initial: "*",
		inFile: func(f configFile) yamlfile.Node { return f.Roles },
		set:    s.setRoles,
	}, {
		flag: "usage-interval", help: "`time` between polls of the agents' usage", initial: "60s",
		inFile: func(f configFile) yamlfile.Node { return f.UsageInterval },
		set:    timeOfAtLeast(&s.framework.UsageInterval, 100*time.Millisecond),
	}, {
		flag: "launch-timeout", help: "the `time` that a task may take to start, as when it pulls its image, before it is killed", initial: "5m",
		inFile: func(f configFile) yamlfile.Node { return f.LaunchTimeout },
		set:    timeOfAtLeast(&s.framework.LaunchTimeout, time.Second),
	}, {
		flag: "log-level", help: "the least `level` to log: debug, info, warn or error", initial: "info",
		choices: []string{"debug", "info", "warn", "error"},
		inFile:  func(f configFile) yamlfile.Node { return f.LogLevel },
		set: func(text string) error {
			if s.logLevel.UnmarshalText([]byte(text)) != nil {
				return fmt.Errorf("%.60q is not a level; use debug, info, warn or error", text)
			}
			return nil
		},
	}, {
		flag: "tokens", help: "`FILE` of the tokens that the API takes, as 'tender token' writes it",
		inFile: func(f configFile) yamlfile.Node { return f.Tokens },
		set:    keepIn(&s.tokensFile),
	}, {
		flag: "insecure-no-auth", help: "listen beyond loopback without tokens, so that anyone there can run commands on every agent", yesNo: true,
		inFile: func(f configFile) yamlfile.Node { return f.InsecureNoAuth },
		set:    yesNoIn(&s.insecureNoAuth),
	}, {
		flag: "tls-cert", help: "PEM `FILE` with the API's certificate and its chain",
		inFile: func(f configFile) yamlfile.Node { return f.TLSCert },
		set:    keepIn(&s.tlsCert),
	}, {
		flag: "tls-key", help: "PEM `FILE` with that certificate's private key",
		inFile: func(f configFile) yamlfile.Node { return f.TLSKey },
		set:    keepIn(&s.tlsKey),
	}, {
		flag: "secrets-key", help: "`FILE` with the key that encrypts secrets, made at first use; by default secrets.key in the data directory",
		inFile: func(f configFile) yamlfile.Node { return f.SecretsKey },
		set:    keepIn(&s.framework.SecretsKeyFile),
	}, {
		flag: "webhooks", help: "`FILE` of the URLs that events are posted to",
		inFile: func(f configFile) yamlfile.Node { return f.Webhooks },
		set:    keepIn(&s.webhooksFile),
	}, {
		flag: "name", help: "the framework's `NAME` in Mesos", initial: "tender",
		inFile: func(f configFile) yamlfile.Node { return f.Name },
		set:    keepIn(&s.framework.Name),
	}, {
		flag: "task-user", help: "Unix `USER` of tasks that name none; by default the one who runs the server",
		inFile: func(f configFile) yamlfile.Node { return f.TaskUser },
		set:    keepIn(&s.framework.User),
	}, {
		flag: "containerizer", help: "the `KIND` of Mesos containerizer that runs images: docker or mesos", initial: "docker",
		choices: []string{"docker", "mesos"},
		inFile:  func(f configFile) yamlfile.Node { return f.Containerizer },
		set:     s.setContainerizer,
	}, {
		flag: "mesos-principal", help: "`NAME` under which the framework signs in to the masters",
		inFile: func(f configFile) yamlfile.Node { return f.MesosPrincipal },
		set:    keepIn(&s.framework.Principal),
	}, {
		flag: "mesos-secret-file", help: "`FILE` with that principal's secret, unless $TENDER_MESOS_SECRET holds it",
		inFile: func(f configFile) yamlfile.Node { return f.MesosSecretFile },
		set:    keepIn(&s.mesosSecretFile),
	}, {
		flag: "agent-principal", help: "`NAME` under which usage and logs are read from agents",
		inFile: func(f configFile) yamlfile.Node { return f.AgentPrincipal },
		set:    keepIn(&s.framework.AgentPrincipal),
	}, {
		flag: "agent-secret-file", help: "`FILE` with that principal's secret, unless $TENDER_AGENT_SECRET holds it",
		inFile: func(f configFile) yamlfile.Node { return f.AgentSecretFile },
		set:    keepIn(&s.agentSecretFile),
	}, {
		flag: "agent-scheme", help: "the `SCHEME` that agents speak, http or https; by default the masters'",
		choices: []string{"http", "https"},
		inFile:  func(f configFile) yamlfile.Node { return f.AgentScheme },
		set:     keepIn(&s.framework.AgentScheme),
	}, {
		flag: "mesos-ca", help: "PEM `FILE` of the authority to trust for masters and agents",
		inFile: func(f configFile) yamlfile.Node { return f.MesosCA },
		set:    keepIn(&s.mesosCAFile),
	}, s.ownerMetricsSetting(), s.marathonSetting()}, s.usageSettings(), s.replicaSettings())
}

func keepIn(field *string) func(string) error {
	return func(text string) error { *field = text; return nil }
}

func yesNoIn(field *bool) func(string) error { return readInto(field, yamlfile.ParseBool) }

func (s *settings) setContainerizer(text string) error {
	s.framework.Containerizer = strings.ToLower(text)
	return server.CheckContainerizer(s.framework.Containerizer)
}

// readCredentials fills in what the framework shows to Mesos, and whom it trusts there.
func (s *settings) readCredentials() (err error) {
	if s.framework.Secret, err = credential(mesosSecretVariable, s.mesosSecretFile); err != nil {
		return err
	}
	if s.framework.AgentSecret, err = credential(agentSecretVariable, s.agentSecretFile); err != nil {
		return err
	}
	s.framework.CA, err = readCA(s.mesosCAFile)
	return err
}

func (s *settings) setRoles(text string) error {
	roles := splitList(text)
	if len(roles) == 0 {
		return errors.New(`name at least one role, such as "*"`)
	}
	s.framework.Roles = roles
	return server.CheckRoles(roles)
}

func timeOfAtLeast(field *time.Duration, least time.Duration) func(string) error {
	return func(text string) error {
		var d jobs.Duration
		if err := d.UnmarshalText([]byte(text)); err != nil {
			return err
		}
		if time.Duration(d) < least {
			return fmt.Errorf("%s is too short; the least is %s", d, least)
		}
		*field = time.Duration(d)
		return nil
	}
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
		switch {
		case s.list:
			cmd.Flags().StringSlice(s.flag, splitList(initial), help)
		case s.yesNo:
			cmd.Flags().Bool(s.flag, false, help)
		default:
			cmd.Flags().String(s.flag, initial, help)
		}
		if s.choices != nil {
			completeFlag(cmd, s.flag, words(s.choices...))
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
	if strings.Contains(flagText(cmd.Flags().Lookup("master")), "@") {
		return nil, usagef("--master holds a password, which other users can see: give a zk:// URL that has one in TENDER_MASTER or the --config file, and a master's secret in --mesos-secret-file")
	}
	if err := s.check(); err != nil {
		return nil, err
	}
	if err := s.replica.Check(); err != nil {
		return nil, usageError{err}
	}
	if err := s.readCredentials(); err != nil {
		return nil, err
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
			text := strings.TrimSpace(strings.Join(texts, ","))
			if setting.flag != "master" && urlWithUser.MatchString(text) {
				// Taken for a path or a name, it would be in later errors and in the log.
				node.Errorf("", "holds a URL with a password, which belongs under master; check the indentation")
			} else if err := setting.set(text); err != nil {
				node.Errorf("", "%v", err)
			}
		}
	}
	var faults []error
	for _, fault := range file.Errors() {
		faults = append(faults, withoutText(*fault, bytes.ContainsRune(data, '@'), all))
	}
	return errors.Join(faults...)
}

var (
	urlWithUser = regexp.MustCompile(`(?s)://.*@`)
	// quotedText is how errors show a file's text: as Go quotes it, or as YAML names an anchor.
	quotedText = regexp.MustCompile(`"(\\.|[^"\\])*"|\B'[\w-]{2,}'?`)
	// harmless is too short for a password, and keeps the "*" and ": " of advice.
	harmless = regexp.MustCompile(`^"\PL{0,3}"$`)
)

// withoutText takes the file's own text out of an error, and leaves the line and the settings' keys.
// A typo can put a password anywhere, and cut it off from the URL that would give it away.
func withoutText(fault yamlfile.Error, hasPassword bool, all []setting) error {
	const withheld = `"..."`
	isKey := func(text string) bool {
		return slices.ContainsFunc(all, func(s setting) bool { return s.flag == strings.ReplaceAll(text, "_", "-") })
	}
	fault.Cause = quotedText.ReplaceAllStringFunc(fault.Cause, func(quoted string) string {
		if harmless.MatchString(quoted) || isKey(strings.Trim(quoted, `"`)) {
			return quoted
		}
		return withheld
	})
	if fault.Key == "" && strings.HasSuffix(fault.Cause, "found "+withheld) {
		fault.Cause += "; write key: value, with a space after the colon"
	}
	// Inside { }, a comma makes a key of what follows it, so even a plain word can be part of a password.
	if key, _, _ := strings.Cut(fault.Key, "["); key != "" && !isKey(key) && (hasPassword || strings.Contains(key, `"`)) {
		fault.Key = withheld
	}
	return &fault
}

func newLogger(to io.Writer, level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(to, &slog.HandlerOptions{Level: level}))
}
