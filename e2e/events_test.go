package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/testport"
)

func TestFollowedEventsGoOnAcrossACrashOfTheServer(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:256")
	address := testport.Address(t)
	s := c.startServer("--listen", address)
	follower := start(t, s.cli("events", "-f", "--after", "0", "-o", "json"))
	s.apply(`{name: one, kind: batch, command: "true"}`)
	follower.await(`"job":"one".*"state":"succeeded"`)
	s.stop(syscall.SIGKILL)

	// What happens at another address is missed until the server is back at its own.
	elsewhere := c.startServer()
	elsewhere.apply(`{name: two, kind: batch, command: "true"}`)
	elsewhere.awaitState("two", client.Succeeded)
	elsewhere.stop(syscall.SIGKILL)
	c.launchServer("--listen", address)
	follower.await(`"job":"two".*"state":"succeeded".*\n`)

	var seq uint64
	for line := range strings.Lines(follower.output()) {
		if strings.HasPrefix(line, "The server is away") {
			continue
		}
		var event client.Event
		check(t, json.Unmarshal([]byte(line), &event))
		if seq++; event.Seq != seq {
			t.Fatalf("event %d is %s", seq, line)
		}
	}
}

func TestWebhooksAreSignedAndReadAgainAtSIGHUP(t *testing.T) {
	t.Parallel()
	key := []byte("a key of thirty-two bytes, at 32")
	got := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a part would not match the signature
		mac := hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), body)
		var message struct{ Data client.Event }
		if json.Unmarshal(body, &message) != nil || r.Header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
			t.Errorf("not a signed event: %v %s", r.Header, body)
		}
		got <- fmt.Sprint(r.URL.Path, " ", message.Data.Type, " ", message.Data.Job)
	}))
	t.Cleanup(receiver.Close)
	expect := func(want string) {
		t.Helper()
		select {
		case delivery := <-got:
			if delivery != want {
				t.Fatalf("got %q, want %q", delivery, want)
			}
		case <-time.After(patience):
			t.Fatalf("%q never came", want)
		}
	}
	dir := t.TempDir()
	hooks := func(path string) string {
		return fmt.Sprintf(`webhooks: [{name: chat, url: "%s%s", secret_file: secret, events: [job.created]}]`, receiver.URL, path)
	}
	args := []string{"--webhooks", "hooks.yaml", "--log-level", "info", "-f", "job.yaml"}
	writeFile(t, dir, "job.yaml", `{name: first, command: x, on_demand: true}`)
	writeFile(t, dir, "hooks.yaml", hooks("/old"))
	contains(t, outcome(t, 1, command(t, dir, append([]string{"dev", "--listen", "127.0.0.1:0"}, args...)...)), "hooks.yaml:1: ")
	writeFile(t, dir, "secret", "whsec_"+base64.StdEncoding.EncodeToString(key))
	dev := startDev(t, dir, args...)
	expect("/old job.created first")
	dev.awaitText("/metrics", `tender_webhook_delivered_total{webhook="chat"} 1`)

	writeFile(t, dir, "hooks.yaml", hooks("/new"))
	check(t, dev.cmd.Process.Signal(syscall.SIGHUP))
	dev.await(`(?s)read the webhooks.*read the webhooks`)
	writeFile(t, dir, "hooks.yaml", "broken")
	check(t, dev.cmd.Process.Signal(syscall.SIGHUP))
	dev.await("old webhooks stay")
	dev.apply(`{name: second, command: x, on_demand: true}`)
	expect("/new job.created second")
	if status := dev.stop(syscall.SIGTERM); status != 0 || strings.Contains(dev.output(), "has stopped") {
		t.Errorf("stopping gave exit status %d, or a complaint", status)
	}
}
