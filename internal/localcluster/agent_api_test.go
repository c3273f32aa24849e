package localcluster

import (
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/protos"
)

func TestStatisticsCountChildrenThatHaveEnded(t *testing.T) {
	t.Parallel()
	_, c := onOneAgent(t)
	// The child is killed when it has had one second of CPU, however long that takes.
	c.launch("(ulimit -c 0; ulimit -t 1; while :; do :; done); echo done; sleep 600")
	eventually(t, "the child to end", func() bool { return c.file("stdout") != "" })
	var got statistics
	eventually(t, "its CPU time", func() bool {
		list := getJSON[[]executorStatistics](t, agentURL(c.last)+"/monitor/statistics")
		if len(list) != 1 || list[0].ExecutorID != "t" || list[0].FrameworkID != "f" {
			t.Fatalf("got %v", list)
		}
		got = list[0].Statistics
		return got.UserSeconds+got.SystemSeconds >= 0.8
	})
	if got.CPUSoftLimit != 1.1 || got.MemLimit != 132*mebibyte || got.RSS == 0 {
		t.Errorf("got %+v", got)
	}
}

func TestAnAgentReportsOnlyItsOwnLoad(t *testing.T) {
	t.Parallel()
	cluster := started(t, Config{Agents: agentsWith("cpus:3;mem:1024", "cpus:3;mem:1024")})
	c := connect(t, cluster.URL(), protobufEncoding)
	idleAgent := agentURL(c.offer())
	c.launch("while :; do :; done")
	c.until(protos.TASK_RUNNING)
	var busy map[string]float64
	eventually(t, "load", func() bool {
		if err := cluster.master.machine.sampleLoad(time.Second); err != nil {
			t.Fatal(err)
		}
		busy = getJSON[map[string]float64](t, agentURL(c.last)+"/metrics/snapshot")
		return busy["system/load_1min"] > 0.1
	})
	if busy["system/cpus_total"] != 3 || busy["slave/cpus_used"] != 1.1 || busy["system/mem_free_bytes"] >= 1024*mebibyte ||
		busy["system/load_5min"] >= busy["system/load_1min"] {
		t.Errorf("the busy agent reports %v", busy)
	}
	if idle := getJSON[map[string]float64](t, idleAgent+"/metrics/snapshot"); idle["system/load_1min"] != 0 || idle["system/mem_free_bytes"] != 1024*mebibyte {
		t.Errorf("the idle agent reports %v", idle)
	}
	if status, _ := send(http.MethodGet, idleAgent+"/files/browse?path="+sandboxOfT, nil); status != http.StatusNotFound {
		t.Errorf("the other agent's sandbox gave %d", status)
	}
}

func TestFilesAreReadByteForByteAndOnlyInTheSandbox(t *testing.T) {
	t.Parallel()
	outside := t.TempDir()
	if err := os.WriteFile(filepath.Join(outside, "file"), []byte("private"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, c := onOneAgent(t)
	c.launch(fmt.Sprintf(`printf 'a"\303\251\001' > text; ln -s text inside; ln -s '%s' out; ln -s .. up; mkfifo pipe; `+
		`head -c 70000 /dev/zero > big; echo private > ../beside`, outside))
	c.until(protos.TASK_FINISHED)
	for query, want := range map[string]string{
		"text&offset=0":          `200 {"data":"a\"é\u0001","offset":0}`,
		"text&offset=1&length=2": "200 {\"data\":\"\\\"\xc3\",\"offset\":1}",
		"inside":                 `200 {"data":"","offset":5}`,
		"text&offset=99":         `200 {"data":"","offset":99}`,
		"text&offset=-2":         "400", "text&length=x": "400", "none&offset=0": "404", "text/x&offset=0": "404",
		"pipe&offset=0": "400", "&offset=0": "400",
		"out/file&offset=0": "400", "up/beside&offset=0": "400", "../beside&offset=0": "400",
	} {
		if status, body := send(http.MethodGet, c.readURL("")+query, nil); !strings.HasPrefix(fmt.Sprintf("%d %s", status, body), want) {
			t.Errorf("%s: got %d %s, want %s", query, status, body, want)
		}
	}
	if n := len(c.file("big")); n != maxRead {
		t.Errorf("one read gave %d bytes", n)
	}
	browse := agentURL(c.last) + "/files/browse?path="
	var got []string
	for _, entry := range getJSON[[]fileEntry](t, browse+sandboxOfT) {
		got = append(got, entry.Mode[:1]+path.Base(entry.Path))
	}
	if want := []string{"-big", "linside", "lout", "ppipe", "-stderr", "-stdout", "-text", "lup"}; !slices.Equal(got, want) {
		t.Errorf("listed %v, want %v", got, want)
	}
	for _, name := range []string{sandboxOfT + "/out", sandboxOfT + "/up", sandboxOfT + "/pipe", sandboxOfT + "/..", path.Dir(sandboxOfT) + "/..", outside} {
		if status, body := send(http.MethodGet, browse+name, nil); status == http.StatusOK {
			t.Errorf("%s was listed: %s", name, body)
		}
	}
}

func TestFileDataIsEscapedAsByMesos(t *testing.T) {
	got := string(escapeBytes([]byte("\b\t\n\v\f\r\x1b\"\\/\x7fé\xc3")))
	if want := `\b\t\n\u000B\f\r\u001B\"\\/` + "\x7fé\xc3"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
