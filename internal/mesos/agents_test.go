package mesos

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/internal/usage"
)

const statistics = `[
	{"framework_id": "fw", "executor_id": "full", "statistics": {"timestamp": 10.5, "cpus_user_time_secs": 2, "cpus_system_time_secs": 1, "mem_rss_bytes": 100, "disk_used_bytes": 0}},
	{"framework_id": "fw", "executor_id": "bare", "statistics": {"timestamp": 11, "mem_rss_bytes": -1}},
	{"framework_id": "fw", "executor_id": "timeless", "statistics": {"mem_rss_bytes": 1}},
	{"framework_id": "other", "executor_id": "theirs", "statistics": {"timestamp": 12, "mem_rss_bytes": 30}},
	{"framework_id": "third", "executor_id": "theirs", "statistics": {"mem_rss_bytes": 4}}]`

func agentSaying(t *testing.T, id, statistics, snapshot string) Agent {
	return Agent{ID: id, URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{"/monitor/statistics": statistics, "/metrics/snapshot": snapshot}[r.URL.Path])
	}).URL}
}

type polled struct {
	report *usage.Report
	err    error
}

// poller returns a function that starts a poll, and the channel of the results.
func poller(t *testing.T, c *AgentClient, frameworkID string) (func(...Agent), chan polled) {
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(func() { cancel(); c.Close() })
	results := make(chan polled, 1000)
	return func(agents ...Agent) {
		c.Poll(ctx, frameworkID, agents, func(r *usage.Report, err error) { results <- polled{r, err} })
	}, results
}

func TestPoll(t *testing.T) {
	poll, results := poller(t, agentClient(t, Config{}), "fw")
	poll(agentSaying(t, "a", statistics, `{"slave/cpus_total": 4, "slave/mem_total": 2, "system/load_5min": 0}`))
	got := take(t, results)
	want := []usage.TaskSample{
		{TaskID: "full", Sample: usage.Sample{Time: 10.5e9, CPUSeconds: usage.Of(3), MemBytes: usage.Of(100), DiskBytes: usage.Of(0)}},
		{TaskID: "bare", Sample: usage.Sample{Time: 11e9}},
	}
	if got.err != nil || !slices.Equal(got.report.Tasks, want) {
		t.Fatalf("got %+v, %v", got.report, got.err)
	}
	equal(t, "other frameworks' memory", got.report.OthersMemBytes, usage.Of(34))
	equal(t, "total", got.report.Total, usage.Amounts{CPUs: usage.Of(4), MemBytes: usage.Of(2 << 20)})
	equal(t, "system", got.report.System, usage.System{Load5: usage.Of(0)})

	poll(agentSaying(t, "b", statistics, `{"slave/cpus_total": 4, "slave/mem_total": "x"}`))
	got = take(t, results)
	wantError(t, got.err, "/metrics/snapshot of agent b")
	equal(t, "samples despite a garbled snapshot", len(got.report.Tasks), 2)
	equal(t, "total of a garbled snapshot", got.report.Total, usage.Amounts{})
}

func TestBadAgentsCostOnlyTheirOwnSamples(t *testing.T) {
	c := agentClient(t, Config{})
	c.timeout = time.Hour
	good, slow := agentSaying(t, "good", statistics, "{}"), Agent{ID: "slow", URL: serve(t, hang).URL}
	poll, results := poller(t, c, "fw")
	poll(slow)
	for want, bad := range map[string]Agent{
		"agent dead":        {ID: "dead", URL: serve(t, die).URL},
		"invalid character": agentSaying(t, "garbled", "<html>", "{}"),
		"over the limit":    agentSaying(t, "endless", strings.Repeat(" ", maxAgentReply+1), "{}"),
		"302":               {ID: "moved", URL: serve(t, http.RedirectHandler(good.URL, http.StatusFound).ServeHTTP).URL},
	} {
		good.ID = want
		poll(slow, bad, good)
		first, second := take(t, results), take(t, results)
		if first.report == nil {
			first, second = second, first
		}
		if first.err != nil || len(first.report.Tasks) != 2 || second.report != nil {
			t.Errorf("beside agent %s: %+v and %+v", bad.ID, first, second)
		}
		wantError(t, second.err, want)
	}
}

func TestPollsAreBoundedAndTimeOut(t *testing.T) {
	c := agentClient(t, Config{})
	c.timeout, c.slots = 20*time.Millisecond, make(chan struct{}, 2)
	url := serve(t, hang).URL
	poll, results := poller(t, c, "fw")
	poll(Agent{ID: "a", URL: url}, Agent{ID: "b", URL: url}, Agent{ID: "c", URL: url}, Agent{ID: "d", URL: url}, Agent{ID: "e", URL: url})
	if len(results) < 3 {
		t.Errorf("the fifth poll began when %d had ended", len(results))
	}
	for range 5 {
		wantError(t, take(t, results).err, "deadline exceeded")
	}
}

// quote writes a JSON string as Mesos does.
func quote(data []byte) []byte {
	out := []byte{'"'}
	for _, c := range data {
		if c < ' ' || c == '"' || c == '\\' {
			out = fmt.Appendf(out, `\u%04X`, c)
		} else {
			out = append(out, c)
		}
	}
	return append(out, '"')
}

func TestReadFile(t *testing.T) {
	content := []byte("añ€\n\"\\\x00\xff\xfe😀 end")
	agent := Agent{ID: "a", URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		offset, _ := strconv.Atoi(r.FormValue("offset"))
		length, _ := strconv.Atoi(r.FormValue("length"))
		switch {
		case r.FormValue("path") != "/frameworks/fw/executors/t&1/runs/latest/stdout":
			w.WriteHeader(http.StatusNotFound)
		case offset == -1:
			fmt.Fprintf(w, `{"data":"","offset":%d}`, len(content))
		default:
			fmt.Fprintf(w, `{"data":%s,"offset":%d}`, quote(content[offset:min(offset+length, len(content))]), offset)
		}
	}).URL}
	c, file := agentClient(t, Config{}), SandboxFile{agent, "fw", "t&1", "stdout"}
	defer c.Close()
	for _, limit := range []int{0, 1, 2, 5} {
		var all []byte
		for more := true; more; {
			data, size, err := c.ReadFile(t.Context(), file, int64(len(all)), limit)
			if err != nil || size != int64(len(content)) || limit > 0 && len(data) > limit {
				t.Fatalf("limit %d: got %q of %d, %v", limit, data, size, err)
			}
			all, more = append(all, data...), len(data) > 0
		}
		equal(t, "content", string(all), string(content))
	}
	file.Name = "stderr"
	if _, _, err := c.ReadFile(t.Context(), file, 0, 0); !errors.Is(err, ErrNoFile) {
		t.Errorf("a missing file gives %v", err)
	}
}

func FuzzRawBytes(f *testing.F) {
	for _, seed := range []string{"", `"a\n\u00e9\ud83d\ude00é"`, "\xff\\\xc3", `"\`, "null", "1"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var got rawBytes
		if err := json.Unmarshal(quote(data), &got); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("got %q, %v", got, err)
		}
		// Where encoding/json replaces nothing, the two agree.
		var text string
		ours, theirs := json.Unmarshal(data, &got), json.Unmarshal(data, &text)
		if theirs == nil && text != "" && !strings.Contains(text, "\uFFFD") && (ours != nil || string(got) != text) {
			t.Fatalf("got %q, %v, want %q", got, ours, text)
		}
	})
}
