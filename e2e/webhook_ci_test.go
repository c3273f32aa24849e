//go:build ci

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tender/tender/client"
)

const webhookSecret = "whsec_MDEyMzQ1Njc4OWFiY2RlZmdoaWprbG1ub3BxcnN0dXY="

type delivery struct {
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
}

// receiver refuses everything until it is opened.
type receiver struct {
	mu       sync.Mutex
	open     bool
	accepted []delivery
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil || !r.open {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	headers := map[string]string{}
	for name := range request.Header {
		headers[strings.ToLower(name)] = request.Header.Get(name)
	}
	r.accepted = append(r.accepted, delivery{headers, string(body)})
}

func TestWebhooksOutlastAKilledServer(t *testing.T) {
	t.Parallel()
	dir, to := t.TempDir(), new(receiver)
	listener := httptest.NewServer(to)
	t.Cleanup(listener.Close)
	writeFile(t, dir, "secret", webhookSecret+"\n")
	writeFile(t, dir, "hooks.yaml", fmt.Sprintf("webhooks: [{name: all, url: '%s/hunter2', secret_file: secret}]", listener.URL))
	c := startSite(t, "--webhooks", filepath.Join(dir, "hooks.yaml"))

	version := c.deploy("blue", "10m")
	c.await("rollout.succeeded", version)
	c.killServer()
	if log := c.server.output(); !strings.Contains(log, "503 Service Unavailable") || strings.Contains(log, "hunter2") {
		t.Errorf("the log should tell of the failure, and not show the URL:\n%s", log)
	}
	to.mu.Lock()
	to.open = true
	to.mu.Unlock()
	c.reopen()
	check(t, c.Delete(t.Context(), "web"))
	c.await("job.deleted", version)

	want := c.server.eventsAfter(0)
	var deliveries []delivery
	eventually(t, func() error {
		to.mu.Lock()
		defer to.mu.Unlock()
		if deliveries = slices.Clone(to.accepted); len(deliveries) < len(want) {
			return fmt.Errorf("%d of %d events have come", len(deliveries), len(want))
		}
		return nil
	})
	for i, event := range want {
		var body struct{ Data client.Event }
		if check(t, json.Unmarshal([]byte(deliveries[i].Body), &body)); body.Data != event {
			t.Fatalf("request %d has %+v, and the stream %+v", i, body.Data, event)
		}
		if !strings.Contains(manual(t), "`"+event.Type+"`") {
			t.Errorf("the manual lacks the event %s", event.Type)
		}
	}
	verifyAsTheManualSays(t, dir, deliveries)
	if metrics := lintMetrics(t, c); !strings.Contains(metrics, `tender_webhook_delivered_total{webhook="all"}`) {
		t.Errorf("the metrics lack the webhook:\n%s", metrics)
	}
}

func verifyAsTheManualSays(t *testing.T, dir string, deliveries []delivery) {
	t.Helper()
	writeExample(t, dir, "verify.py")
	input, err := json.Marshal(deliveries)
	check(t, err)
	python := program(dir, "python3", "-c", `
import json, sys, verify
for d in json.load(sys.stdin):
    print(*(verify.verify(sys.argv[1], d["headers"], body.encode()) for body in (d["body"], d["body"] + " ")))
`, webhookSecret)
	python.Stdin = bytes.NewReader(input)
	if out, err := python.CombinedOutput(); err != nil || string(out) != strings.Repeat("True False\n", len(deliveries)) {
		t.Errorf("verifying each request, and each with a changed body: %v\n%s", err, out)
	}
}
