package localcluster

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/protos"
)

const patience = time.Minute

func started(t testing.TB, config Config) *Cluster {
	t.Helper()
	if config.DataDir == "" {
		config.DataDir = t.TempDir()
	}
	c, err := Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func send(method, url string, body []byte, headers ...string) (int, []byte) {
	request := must(http.NewRequest(method, url, bytes.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		panic(err)
	}
	defer reply.Body.Close()
	return reply.StatusCode, must(io.ReadAll(reply.Body))
}

func getJSON[T any](t *testing.T, url string) (value T) {
	t.Helper()
	status, body := send(http.MethodGet, url, nil)
	if err := json.Unmarshal(body, &value); err != nil {
		t.Fatalf("%s answered %d %s", url, status, body)
	}
	return value
}

// client is a framework that speaks HTTP. Its ID is always "f".
type client struct {
	t                testing.TB
	master, streamID string
	encoding         encoding
	events           *bufio.Reader
	offered          []protos.Offer
	updated          []protos.TaskStatus
	last             protos.Offer // The one last taken.
}

func connect(t testing.TB, master string, e encoding) *client {
	t.Helper()
	info := frameworkInfo("f", "a")
	call := &protos.Call{Type: protos.Call_SUBSCRIBE, FrameworkID: info.ID, Subscribe: &protos.Call_Subscribe{FrameworkInfo: info}}
	request := must(http.NewRequest(http.MethodPost, master+"/api/v1/scheduler", bytes.NewReader(must(e.marshal(call)))))
	request.Header.Set("Content-Type", string(e))
	request.Header.Set("Accept", string(e))
	reply, err := (&http.Client{Timeout: 3 * patience}).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { reply.Body.Close() })
	return &client{t: t, master: master, encoding: e, streamID: reply.Header.Get("Mesos-Stream-Id"), events: bufio.NewReader(reply.Body)}
}

func (c *client) call(call *protos.Call) {
	c.t.Helper()
	call.FrameworkID = &protos.FrameworkID{Value: "f"}
	status, body := send(http.MethodPost, c.master+"/api/v1/scheduler", must(c.encoding.marshal(call)),
		"Content-Type", string(c.encoding), "Mesos-Stream-Id", c.streamID)
	if status != http.StatusAccepted {
		c.t.Fatalf("%v got %d %s", call.Type, status, body)
	}
}

func (c *client) receive() {
	c.t.Helper()
	line, err := c.events.ReadString('\n')
	if err != nil {
		c.t.Fatal(err)
	}
	data := make([]byte, must(strconv.Atoi(strings.TrimSpace(line))))
	must(io.ReadFull(c.events, data))
	var event protos.Event
	if err := c.encoding.unmarshal(data, &event); err != nil {
		c.t.Fatal(err)
	}
	c.offered = append(c.offered, event.Offers.GetOffers()...)
	if event.Update != nil {
		c.updated = append(c.updated, event.Update.Status)
	}
}

func (c *client) offer() protos.Offer {
	for len(c.offered) == 0 {
		c.receive()
	}
	c.last, c.offered = c.offered[0], c.offered[1:]
	return c.last
}

// launch starts the task "t" on the next offer.
func (c *client) launch(command string, changes ...func(*protos.TaskInfo)) {
	o := c.offer()
	task := taskInfo("t", o, "cpus:1;mem:100", command)
	for _, change := range changes {
		change(&task)
	}
	c.call(acceptCall(o, task))
}

// update takes the next one, and acknowledges it.
func (c *client) update() (s protos.TaskStatus) {
	c.t.Helper()
	for len(c.updated) == 0 {
		c.receive()
	}
	if s, c.updated = c.updated[0], c.updated[1:]; s.UUID != nil {
		c.call(acknowledgeCall(s))
	}
	return s
}

// until skips the updates of a task that is starting.
func (c *client) until(want protos.TaskState) protos.TaskStatus {
	c.t.Helper()
	for {
		switch s := c.update(); s.State {
		case want:
			return s
		case protos.TASK_STARTING, protos.TASK_RUNNING:
		default:
			c.t.Fatalf("got %v, want %v", s, want)
		}
	}
}

func agentURL(o protos.Offer) string {
	return fmt.Sprintf("http://%s:%d", o.URL.Address.GetIP(), o.URL.Address.Port)
}

const sandboxOfT = "/frameworks/f/executors/t/runs/latest"

func (c *client) readURL(name string) string {
	return agentURL(c.last) + "/files/read?path=" + url.QueryEscape(sandboxOfT+"/"+name)
}

// file gives a file of the task "t", or nothing if it does not exist yet.
func (c *client) file(name string) string {
	var content struct{ Data string }
	if status, body := send(http.MethodGet, c.readURL(name)+"&offset=0", nil); status == http.StatusOK {
		if err := json.Unmarshal(body, &content); err != nil {
			c.t.Fatal(err)
		}
	}
	return content.Data
}

func onOneAgent(t *testing.T) (*Cluster, *client) {
	cluster := started(t, Config{Agents: agentsWith(oneAgent...)})
	return cluster, connect(t, cluster.URL(), protobufEncoding)
}
