package webhook

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/client"
)

const testKey = "0123456789abcdefghijklmnopqrstuv"

var testSecret = "whsec_" + base64.StdEncoding.EncodeToString([]byte(testKey))

// read reads text as a file beside one called "secret".
func read(t *testing.T, text string) ([]Hook, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "secret"), []byte("\ufeff"+testSecret+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(filepath.Join(dir, "hooks.yaml"), []byte(text))
}

func TestRead(t *testing.T) {
	t.Setenv("HOOK_SECRET", testSecret)
	hooks, err := read(t, "\ufeff"+strings.ReplaceAll(`
webhooks:
  - url: HTTPS://ana:pw@chat.example.com:8443/a?b=c
    secret_file: secret
  - Name: deploys
    url: http://127.0.0.1:1/
    secret_env: HOOK_SECRET
    events: [Rollout.*, job.deleted]
    jobs: [web-*]
    timeout: 2s
    retry_for: 0s
`, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, h := range hooks {
		got = append(got, fmt.Sprintln(h.Name, h.url, string(h.key) == testKey, h.events, h.jobs, h.timeout, h.retryFor))
	}
	want := []string{
		"chat.example.com https://ana:pw@chat.example.com:8443/a?b=c true [] [] 15s 1h0m0s\n",
		"deploys http://127.0.0.1:1/ true [rollout.* job.deleted] [web-*] 2s 0s\n",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if hooks, err := read(t, "webhooks: []"); err != nil || len(hooks) != 0 {
		t.Errorf("an empty list gave %v, %v", hooks, err)
	}
}

func TestReadRefusesWithoutShowingCredentials(t *testing.T) {
	t.Setenv("SHORT", "whsec_aHVudGVyMg==")
	t.Setenv("PLAIN", "hunter2hunter2hunter2hunter2hunter2hunter2hu")
	const signed, good = "secret_file: secret", `url: "http://u:hunter2@h/hunter2"`
	list := func(entries ...string) string { return "webhooks:\n- {" + strings.Join(entries, "}\n- {") + "}" }
	for _, c := range []struct{ text, want string }{
		{"", "the file is empty"},
		{"webhooks: []\n---\nwebhooks: []", "one YAML document"},
		{testSecret, "expected a mapping with keys such as webhooks, found text"},
		{"webhooks:\n- http://h/hunter2", "found text"},
		{"webhooks: http://h/hunter2", "found text"},
		{list(signed), ":2: webhooks[0].url: must be a URL"},
		{list(signed + `, url: "ftp://h/hunter2"`), "must be a URL"},
		{list(signed + `, url: "h/hunter2"`), "must be a URL"},
		{list(signed + `, url: "http://u:hunter2%@h"`), "percent-encoded"},
		{list(signed + `, url: "http://h:65536/hunter2"`), "from 1 to 65535"},
		{list(good), "either secret_file or secret_env"},
		{list(good + ", secret_env: A, " + signed), "either secret_file or secret_env"},
		{list(good + ", secret: " + testSecret), "secret"},
		{list(good + ", secret_file: " + testSecret), "not the secret itself"},
		{list(good + ", secret_env: " + testSecret), "the name of a variable"},
		{list(good + ", secret_env: NOT_THERE"), "environment has no NOT_THERE"},
		{list(good + ", secret_file: absent"), "absent: no such file"},
		{list(good + ", secret_env: SHORT"), "24 to 64 random bytes"},
		{list(good + ", secret_env: PLAIN"), "must be whsec_ and then"},
		{list(good+", "+signed, good+", "+signed), `:3: webhooks[1].name: webhooks[0] is called "h" already`},
		{list(good + `, name: "a\nb", ` + signed), "give a name of"},
		{list(good + ", events: [rollout], " + signed), `"rollout" matches no type`},
		{list(good + `, jobs: ["a,b"], ` + signed), "must be one name"},
		{list(good + ", timeout: 0s, " + signed), "above 0"},
		{list(good + ", retry_for: 200h, " + signed), "to 168h"},
		{list(slices.Repeat([]string{good}, maxHooks+1)...), "may have 100"},
	} {
		_, err := read(t, c.text)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.90q gave %v, want %q", c.text, err, c.want)
		} else if strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), testSecret[6:20]) {
			t.Errorf("%q shows a credential: %v", c.text, err)
		}
	}
}

func TestFilters(t *testing.T) {
	for _, c := range []struct {
		events, jobs []string
		kind, job    string
		want         bool
	}{
		{nil, nil, "agent.drained", "", true},
		{[]string{"task.*"}, nil, "task.state", "web", true},
		{[]string{"task.healthy"}, nil, "task.unhealthy", "web", false},
		{nil, []string{"db", "web-*"}, "job.created", "web-eu", true},
		{nil, []string{"web"}, "job.created", "web-eu", false},
		{nil, []string{"*"}, "agent.drained", "", false},
		{[]string{"job.*"}, []string{"web"}, "task.state", "web", false},
	} {
		if got := (Hook{events: c.events, jobs: c.jobs}).wants(client.Event{Type: c.kind, Job: c.job}); got != c.want {
			t.Errorf("%+v gave %v", c, got)
		}
	}
}

func FuzzEntry(f *testing.F) {
	f.Setenv("HOOK_SECRET", testSecret)
	f.Add("a", "https://u:p@example.com/x?y#z", "task.*", "web")
	f.Add("", "http://[::1]:80", "*", "[")
	f.Fuzz(func(t *testing.T, name, url, event, job string) {
		refused := false
		e := entry{Name: name, URL: url, SecretEnv: "HOOK_SECRET", Events: []string{event}, Jobs: []string{job}}
		hook := e.parse("", func(string, string, ...any) { refused = true })
		if refused {
			return
		}
		if _, err := parseURL(hook.url.String()); err != nil || !validName.MatchString(hook.Name) || hook.retryFor != time.Hour {
			t.Errorf("%+v was accepted as %+v (%v)", e, hook, err)
		}
	})
}
