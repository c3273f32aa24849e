package webhook

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
)

const (
	maxHooks    = 100
	maxPatterns = 1000

	secretPrefix           = "whsec_"
	shortestKey            = 24
	longestKey             = 64
	longestSecretFileBytes = 4096
)

var (
	validName     = regexp.MustCompile(`^[A-Za-z0-9_.:-]{1,253}$`)
	validVariable = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,127}$`)
	validPattern  = regexp.MustCompile(`^[a-z0-9_.*-]{1,128}$`)
	quotedText    = regexp.MustCompile(`found "(\\.|[^"\\])*"`)
)

type entry struct {
	Name       string         `json:"name"`
	URL        string         `json:"url"`
	SecretFile string         `json:"secret_file"`
	SecretEnv  string         `json:"secret_env"`
	Events     []string       `json:"events"`
	Jobs       []string       `json:"jobs"`
	Timeout    *jobs.Duration `json:"timeout"`
	RetryFor   *jobs.Duration `json:"retry_for"`
}

// Read reads a webhooks file, and the secrets that it points to. A relative
// secret_file is found from filename's directory.
func Read(filename string, data []byte) ([]Hook, error) {
	file := yamlfile.Parse(filename, data)
	var hooks []Hook
	for i, document := range file.Documents() {
		if i > 0 {
			document.Errorf("", "a webhooks file is one YAML document; put all webhooks in one list")
			break
		}
		hooks = readList(document, filepath.Dir(filename))
	}
	var faults []error
	for _, fault := range file.Errors() {
		// Text in the wrong place is likely a URL or a secret, and this ends up in a log.
		fault.Cause = quotedText.ReplaceAllString(fault.Cause, "found text")
		faults = append(faults, fault)
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	// An editor that is saving may leave the file empty for a moment, and a
	// hook that is removed loses its position.
	if len(file.Documents()) == 0 {
		return nil, &yamlfile.Error{File: filename, Cause: `the file is empty; for no webhooks, write "webhooks: []"`}
	}
	return hooks, nil
}

func readList(document yamlfile.Node, dir string) []Hook {
	var top struct {
		Webhooks []entry `json:"webhooks"`
	}
	document.Decode(&top)
	if len(top.Webhooks) > maxHooks {
		document.Errorf("webhooks", "there are %d, and a file may have %d", len(top.Webhooks), maxHooks)
		return nil
	}
	var hooks []Hook
	for i, e := range top.Webhooks {
		fail := func(key, format string, args ...any) {
			document.Errorf(fmt.Sprintf("webhooks[%d].%s", i, key), format, args...)
		}
		hook := e.parse(dir, fail)
		if first := slices.IndexFunc(hooks, func(h Hook) bool { return h.Name == hook.Name }); first >= 0 && hook.Name != "" {
			fail("name", "webhooks[%d] is called %.60q already; give each a name of its own", first, hook.Name)
		}
		hooks = append(hooks, hook)
	}
	return hooks
}

type failure func(key, format string, args ...any)

func (e entry) parse(dir string, fail failure) Hook {
	hook := Hook{
		Name: e.Name, key: e.key(dir, fail),
		events: patterns("events", e.Events, fail), jobs: patterns("jobs", e.Jobs, fail),
		timeout:  time.Duration(*cmp.Or(e.Timeout, new(jobs.Duration(15*time.Second)))),
		retryFor: time.Duration(*cmp.Or(e.RetryFor, new(jobs.Duration(time.Hour)))),
	}
	var err error
	if hook.url, err = parseURL(e.URL); err != nil {
		fail("url", "%v", err)
	} else if e.Name == "" {
		hook.Name = hook.url.Hostname()
	}
	if hook.Name != "" && !validName.MatchString(hook.Name) {
		fail("name", `give a name of at most 253 letters, digits, "-", "_", "." and ":"`)
	}
	for i, pattern := range hook.events {
		if !slices.ContainsFunc(eventTypes, func(kind string) bool { return matchesAny([]string{pattern}, kind) }) {
			fail(fmt.Sprintf("events[%d]", i), `%.60q matches no type of event; "*" stands for any text, and the types are %s`,
				pattern, strings.Join(eventTypes, ", "))
		}
	}
	if hook.timeout <= 0 || hook.timeout > 5*time.Minute {
		fail("timeout", "is %v, and must be above 0 and at most 5m", hook.timeout)
	}
	if hook.retryFor < 0 || hook.retryFor > 7*24*time.Hour {
		fail("retry_for", "is %v, and must be from 0s to 168h", hook.retryFor)
	}
	return hook
}

// parseURL never quotes the URL, as url.Parse's errors do.
func parseURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("must be a URL such as https://example.com/hook, with special characters in a password percent-encoded")
	}
	if port, err := strconv.ParseUint(cmp.Or(parsed.Port(), "80"), 10, 16); err != nil || port == 0 {
		return nil, errors.New("the port must be from 1 to 65535")
	}
	return parsed, nil
}

func patterns(key string, written []string, fail failure) []string {
	if len(written) > maxPatterns {
		fail(key, `there are %d, and a webhook may have %d; "*" stands for any text`, len(written), maxPatterns)
		return nil
	}
	var list []string
	for i, text := range written {
		pattern := strings.ToLower(strings.TrimSpace(text))
		if !validPattern.MatchString(pattern) {
			fail(fmt.Sprintf("%s[%d]", key, i), `%.60q must be one name, in which "*" stands for any text`, text)
		}
		list = append(list, pattern)
	}
	return list
}

func (e entry) key(dir string, fail failure) []byte {
	var key, text string
	var err error
	switch {
	case (e.SecretFile == "") == (e.SecretEnv == ""):
		key, err = "secret_file", errors.New("give either secret_file or secret_env, for the secret that signs the requests")
	case strings.HasPrefix(e.SecretFile, secretPrefix) && len(e.SecretFile) >= len(secretPrefix)+base64.StdEncoding.EncodedLen(shortestKey):
		key, err = "secret_file", errors.New("must be the path of a file that holds the secret, not the secret itself")
	case e.SecretFile != "":
		key = "secret_file"
		text, err = readSecret(dir, e.SecretFile)
	case strings.HasPrefix(e.SecretEnv, secretPrefix) || !validVariable.MatchString(e.SecretEnv):
		key, err = "secret_env", errors.New(`must be the name of a variable that holds the secret, without "$"`)
	default:
		if key, text = "secret_env", os.Getenv(e.SecretEnv); text == "" {
			err = fmt.Errorf("the server's environment has no %s", e.SecretEnv)
		}
	}
	if err != nil {
		fail(key, "%v", err)
		return nil
	}
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	encoded, prefixed := strings.CutPrefix(text, secretPrefix)
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if !prefixed || err != nil || len(decoded) < shortestKey || len(decoded) > longestKey {
		fail(key, `the secret must be %s and then %d to %d random bytes in base64; make one with: echo "%[1]s$(openssl rand -base64 32)"`,
			secretPrefix, shortestKey, longestKey)
	}
	return decoded
}

func readSecret(dir, path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, longestSecretFileBytes))
	return string(data), err
}
