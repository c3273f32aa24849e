//go:build ci

package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tender/tender/internal/testport"
)

func TestAlertsAreValidTestedAndOfMetricsThatExist(t *testing.T) {
	t.Parallel()
	const rules, tests = "../deploy/alerts.yml", "testdata/alerts_test.yml"
	for _, args := range [][]string{{"check", "rules", rules}, {"test", "rules", tests}} {
		if out, err := program(".", "promtool", args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, out)
		}
	}
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readFile(t, rules), -1) {
		for _, file := range []string{tests, "../docs/operations.md"} {
			if !strings.Contains(readFile(t, file), alert[1]) {
				t.Errorf("%s is not in %s", alert[1], file)
			}
		}
	}

	dir := t.TempDir()
	writeFile(t, dir, "secret", webhookSecret)
	writeFile(t, dir, "hooks.yaml", fmt.Sprintf("webhooks: [{url: 'http://%s', secret_file: %q}]", testport.Address(t), filepath.Join(dir, "secret")))
	raft := testport.Address(t) // a leader has all metrics
	c := startSite(t, "--webhooks", filepath.Join(dir, "hooks.yaml"), "--raft", raft, "--peers", raft)
	metrics, err := download(c.url("/metrics"))
	check(t, err)
	for _, series := range regexp.MustCompile(`\b(tender_\w+(\{[^}]*\})?|process_\w+)`).FindAllString(readFile(t, rules), -1) {
		if !strings.Contains(metrics, "\n"+series+" ") && !strings.Contains(metrics, "\n"+series+"{") {
			t.Errorf("the server has no %s", series)
		}
	}
}

func TestSystemdTakesTheUnit(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(t, dir, "tender.service", strings.ReplaceAll(readFile(t, "../deploy/tender.service"), "/usr/local/bin/tender", built(t, "tender")))
	// A key that it does not know gives only a line of output.
	if out, err := program(dir, "systemd-analyze", "verify", "./tender.service").CombinedOutput(); err != nil || strings.Contains(string(out), "tender.service") {
		t.Errorf("systemd-analyze: %v\n%s", err, out)
	}
}
