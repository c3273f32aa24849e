//go:build ci

package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tender/tender/internal/testport"
)

func TestPrometheusScrapesWhatItDiscovers(t *testing.T) {
	t.Parallel()
	c := startSite(t)
	c.await("rollout.succeeded", c.deploy("blue", "10m"))

	dir, address := t.TempDir(), testport.Address(t)
	config := writeExample(t, dir, "prometheus.yml", "127.0.0.1:7050", c.address, "refresh_interval: 5s", "refresh_interval: 1s")
	writeFile(t, dir, "prometheus.yml", config+"global: {scrape_interval: 1s}\n")
	start(t, program(dir, "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+address))

	// The label task comes from the task itself, and the others from discovery.
	expectTasks := func() {
		var want []string
		for _, task := range c.settled() {
			want = append(want, fmt.Sprintf("%s web %d %d", task.ID, task.Instance, task.Version))
		}
		expectSeries(t, address, "app_info", []string{"task", "tender_job", "tender_instance", "tender_version"}, want)
	}
	expectTasks()
	expectSeries(t, address, "tender_subscribed == 1", []string{"job"}, []string{"tender"})

	killed := c.settled()[0].ID
	check(t, c.Kill(t.Context(), killed))
	eventually(t, func() error {
		if slices.Contains(ids(c.settled()), killed) {
			return fmt.Errorf("%s is not replaced", killed)
		}
		return nil
	})
	expectTasks()
	expectSeries(t, address, fmt.Sprint("tender_queue_allocated_tasks == ", instances), []string{"queue"}, []string{"root", "root.default"})
	expectSeries(t, address, `tender_job_fair_share{resource="cpus"} == 6`, []string{"job", "tender_job"}, []string{"tender web"})
	metrics := lintMetrics(t, c)
	for _, family := range []string{"partition_capacity", "queue_headroom", "queue_tasks_released_total", "owner_allocated", "job_demand", "metrics_omitted"} {
		if !strings.Contains(metrics, "\ntender_"+family+"{") {
			t.Errorf("promtool was not shown tender_%s", family)
		}
	}
}

// expectSeries waits until the query gives exactly these values of the labels.
func expectSeries(t *testing.T, prometheus, query string, labels, want []string) {
	t.Helper()
	slices.Sort(want)
	eventually(t, func() error {
		body, err := download("http://" + prometheus + "/api/v1/query?query=" + url.QueryEscape(query))
		if err != nil {
			return err
		}
		var reply struct {
			Data struct {
				Result []struct{ Metric map[string]string }
			}
		}
		check(t, json.Unmarshal([]byte(body), &reply))
		var got []string
		for _, series := range reply.Data.Result {
			var values []string
			for _, label := range labels {
				values = append(values, series.Metric[label])
			}
			got = append(got, strings.Join(values, " "))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("%s gives %q, want %q", query, got, want)
		}
		return nil
	})
}

// lintMetrics returns the server's metrics.
func lintMetrics(t *testing.T, c *site) string {
	t.Helper()
	metrics, err := download(c.url("/metrics"))
	check(t, err)
	promtool := program(c.dir, "promtool", "check", "metrics")
	promtool.Stdin = strings.NewReader(metrics)
	if out, err := promtool.CombinedOutput(); err != nil {
		t.Errorf("promtool check metrics: %v\n%s", err, out)
	}
	return metrics
}
