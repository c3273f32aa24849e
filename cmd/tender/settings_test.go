package main

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/usage"
)

// settle reads a server's settings from a config file's text and from flags.
func settle(t *testing.T, config string, args ...string) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tender.yaml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TENDER_CONFIG", path)
	cmd := newServer()
	if err := cmd.ParseFlags(args); err != nil {
		t.Fatal(err)
	}
	s, err := readSettings(cmd)
	if err != nil {
		return "", err
	}
	return fmt.Sprintln(s.framework.Masters, s.framework.DataDir, s.listen, s.framework.Roles, s.framework.UsageInterval, s.logLevel), nil
}

func clearVariables(t *testing.T) {
	for _, s := range new(settings).all() {
		t.Setenv(variable(s.flag), "")
	}
}

func TestFlagsWinOverVariablesAndThoseOverTheFile(t *testing.T) {
	clearVariables(t)
	expect := func(want, config string, args ...string) {
		t.Helper()
		if got, err := settle(t, config, args...); err != nil || got != want+"\n" {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	expect("[]  127.0.0.1:7050 [*] 1m0s INFO", "")
	const file = "master: [m1:1, m2:2]\ndata_dir: file\nlisten: localhost:1\nroles: '*, prod'\nusage_interval: 1s\nlog_level: debug\n"
	expect("[m1:1 m2:2] file localhost:1 [* prod] 1s DEBUG", file)
	expect("[m1:1 m2:2] file localhost:1 [* prod] 1s DEBUG", "\ufeff"+strings.ReplaceAll(file, "\n", "\r\n\r\n"))

	expect("[m1:1 m2:2] file localhost:1 [* prod] 1s DEBUG", file+"no_owner_metrics: Yes\ninsecure_no_auth: off\n")

	for name, value := range map[string]string{"MASTER": "v1:1,v2:2", "DATA_DIR": "variable", "LISTEN": "localhost:2", "ROLES": "a", "USAGE_INTERVAL": "2s", "LOG_LEVEL": "warn"} {
		t.Setenv("TENDER_"+name, value)
	}
	expect("[v1:1 v2:2] variable localhost:2 [a] 2s WARN", file)
	expect("[f1:1 f2:2] flag localhost:3 [b c] 3s ERROR", file,
		"--master=f1:1", "--master=f2:2", "--data-dir=flag", "--listen=localhost:3", "--roles=b,c", "--usage-interval=3s", "--log-level=error")
}

func TestBadSettingsNameTheirSource(t *testing.T) {
	clearVariables(t)
	for config, want := range map[string]string{
		"\ndata-dir: x":             `tender.yaml:2: data-dir: unknown key; did you mean "data_dir"?`,
		"listen: 0.0.0.0:7050":      "will not listen",
		"listen: [a, b]":            "tender.yaml:1: listen: expected text",
		"usage_interval: 60":        `tender.yaml:1: usage_interval: "60" is not a duration`,
		"usage_interval: 0s":        "too short",
		"shuffle: often":            "no way to shuffle",
		"shuffle_age: -1m":          "negative",
		"load_window: 2m":           "use 1m, 5m or 15m",
		"overload_mem: 82":          "like 82% or 0.82",
		"overload_load: NaN":        "not a number above 0",
		"roles: []":                 "at least one role",
		"roles: [a, a]":             "twice",
		"roles: [a b]":              "tender.yaml:1: roles: ",
		"log_level: loud":           "is not a level",
		"- listen":                  "expected a mapping",
		"roles: a\n---\nroles: b\n": "tender.yaml:3: a second document",
	} {
		if _, err := settle(t, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", config, err, want)
		}
	}
	t.Setenv("TENDER_USAGE_INTERVAL", "often")
	if _, err := settle(t, ""); err == nil || !strings.HasPrefix(err.Error(), "TENDER_USAGE_INTERVAL: ") {
		t.Errorf("got %v", err)
	}
}

func TestUsageSettings(t *testing.T) {
	clearVariables(t)
	t.Setenv("TENDER_CONFIG", "-")
	cmd := newServer()
	cmd.SetIn(strings.NewReader("{shuffle: On, shuffle_age: 0s, place_by_usage: yes, load_window: 60s, overload_load: 1.5, overload_mem: 50 %, long_running_age: 2h}"))
	want := scheduler.UsageConfig{
		Shuffle: scheduler.ShuffleOn, ShuffleAge: 1, Place: true, LongRunningAge: 2 * time.Hour,
		Limits: usage.Limits{Window: time.Minute, Load: 1.5, Mem: 0.5},
	}
	if s, err := readSettings(cmd); err != nil || s.framework.Usage != want {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestEveryServerFlagHasAKey(t *testing.T) {
	keys := map[string]bool{"config": true}
	for field := range reflect.TypeFor[configFile]().Fields() {
		keys[field.Tag.Get("json")] = true
	}
	newServer().Flags().VisitAll(func(flag *pflag.Flag) {
		if !keys[strings.ReplaceAll(flag.Name, "-", "_")] || !strings.Contains(flag.Usage, variable(flag.Name)) {
			t.Errorf("--%s lacks a key or a variable", flag.Name)
		}
	})
}

func TestListeningBeyondLoopbackNeedsTokens(t *testing.T) {
	clearVariables(t)
	for given, want := range map[[2]string]string{
		{"", "--tokens=f"}: "<nil>", {"", "--insecure-no-auth"}: "<nil>", {"insecure_no_auth: true", "--name=n"}: "<nil>",
		{"", "--name=n"}: "will not listen", {"insecure_no_auth: true", "--insecure-no-auth=false"}: "will not listen",
		{"tokens: f", "--insecure-no-auth"}: "contradict", {"tokens: f", "--tls-cert=c"}: "go together",
	} {
		if _, err := settle(t, given[0], "--listen=:7050", given[1]); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", given, err, want)
		}
	}
}

func TestMesosSecretsComeFromAFileOrAVariable(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte("\ufeffin a file\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(mesosSecretVariable, "")
	t.Setenv(agentSecretVariable, "in a variable")
	s := settings{mesosSecretFile: path}
	if err := s.readCredentials(); err != nil || s.framework.Secret != "in a file" || s.framework.AgentSecret != "in a variable" {
		t.Errorf("%q, %q, %v", s.framework.Secret, s.framework.AgentSecret, err)
	}
	for want, s := range map[string]settings{"keep one": {agentSecretFile: path}, "no certificate": {mesosCAFile: path}} {
		if err := s.readCredentials(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNoPasswordInArguments(t *testing.T) {
	clearVariables(t)
	const url = "zk://ana:s3cr3t@127.0.0.1/mesos"
	if _, err := settle(t, "", "--master="+url); err == nil || !strings.Contains(err.Error(), "TENDER_MASTER") || strings.Contains(err.Error(), "s3cr3t") {
		t.Errorf("as a flag: %v", err)
	}
	if _, err := settle(t, "master: "+url); err != nil {
		t.Errorf("in the file: %v", err)
	}
}

func TestErrorsOfTheConfigFileQuoteNoPassword(t *testing.T) {
	clearVariables(t)
	const url = "zk://u:hunter2@z/m"
	for config, want := range map[string]string{
		"master:" + url: "a space after the colon",
		"master:zk://u:hunter2" + strings.Repeat("x", 80) + "@z/m": "tender.yaml:1: expected a mapping",
		"master:zk://u:\"hunter2\"@z/m":                            "tender.yaml:1: expected a mapping",
		"mesos_secret:hunter2":                                     "tender.yaml:1: expected a mapping",
		"name: a\nmaster:" + url:                                   "tender.yaml:2: ",
		"{master:" + url + "}":                                     `did you mean "master"?`,
		"{master: zk://u:a,hunter2,b@z/m}":                         "unknown key",
		"master: *hunter2":                                         "unknown anchor",
		"master: !hunter2":                                         "tag",
		"listen: " + url:                                           "tender.yaml:1: listen: ",
		"roles: [" + url + "]":                                     "tender.yaml:1: roles: ",
		"log_level: u:hunter2@z":                                   "is not a level",
		"mesos_ca: ca.pem\n  master:" + url:                        "tender.yaml:1: mesos_ca: ",
	} {
		if _, err := settle(t, config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q and no password", config, err, want)
		}
	}
}
