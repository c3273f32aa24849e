package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/client"
)

// tab gives what a shell is told for a line: the words, then Cobra's directive.
func tab(t *testing.T, line string) string {
	t.Helper()
	var out strings.Builder
	root := newRoot()
	root.SetArgs(append([]string{"__completeNoDesc"}, strings.Split(line, " ")...))
	root.SetOut(&out)
	root.SetErr(io.Discard)
	if status := execute(root); status != 0 {
		t.Errorf("%q: exit status %d", line, status)
	}
	return strings.Join(strings.Fields(out.String()), " ")
}

const files, nothingElse, directories = ":0", ":4", ":16"

func TestChoicesAndPathsAreCompleted(t *testing.T) {
	for line, want := range map[string]string{
		"apply -f ":                files,
		"apply -f a.yaml ":         files,
		"queues apply -f ":         files,
		"server --tls-cert ":       files,
		"import marathon ":         files,
		"restore ":                 files,
		"restore a.gz ":            nothingElse,
		"server --listen ":         nothingElse,
		"restore --data-dir ":      directories,
		"import f":                 "fair-scheduler :4",
		"dev --shuffle o":          "off on :4",
		"usage -o ":                "table json csv :4",
		"token --level a":          "admin :4",
		"runs report --state s":    "succeeded skipped :4",
		"runs report 1 --state s":  "succeeded :4",
		"completion ":              "bash zsh fish :4",
		"sim day.yaml --format sw": "swf :4",
	} {
		if got := tab(t, line); got != want {
			t.Errorf("%q gives %q, want %q", line, got, want)
		}
	}
}

func TestArgumentsThatNameSomethingAreCompleted(t *testing.T) {
	named := regexp.MustCompile(`^\S+ [[(]?(JOB|TASK|AGENT|FILE|NAME)\b`)
	for _, cmd := range commandsBelow(newRoot()) {
		if named.MatchString(cmd.Use) && cmd.ValidArgsFunction == nil {
			t.Errorf("%s completes no argument", cmd.CommandPath())
		}
	}
}

func TestNoNameReachesTheShellAsCode(t *testing.T) {
	var list client.AgentList
	for i, hostname := range []string{"a1.example.com", "$(id)", "`id`", "a b", "a;b", "a\n:0", "a\tb", "*", "~", "=ls", "-rf", "\x1b[2J"} {
		list.Agents = append(list.Agents, client.Agent{Hostname: hostname, ID: string(rune('A' + i))})
	}
	list.Agents = append(list.Agents, client.Agent{Hostname: "'", ID: `"`})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(list)
	}))
	defer server.Close()
	got := nothingElse // which a busy machine gives when the answer is late
	for deadline := time.Now().Add(time.Minute); got == nothingElse && time.Now().Before(deadline); {
		got = tab(t, "drain --addr "+server.URL+" ")
	}
	if want := "a1.example.com B C D E F G H I J K L :4"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCompletionGivesUpOnAServerThatNeverAnswers(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer server.Close()
	for _, addr := range []string{server.URL, "ftp://x"} {
		if got := tab(t, "status --addr "+addr+" "); got != nothingElse {
			t.Errorf("%s gives %q", addr, got)
		}
	}
}
