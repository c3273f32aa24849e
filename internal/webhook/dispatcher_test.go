package webhook

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tender/tender/client"
)

// The values are the test vector of the Standard Webhooks libraries.
func TestSignatureIsTheStandardOne(t *testing.T) {
	key, err := base64.StdEncoding.DecodeString("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
	must(t, err)
	got := sign(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", []byte(`{"test": 2432232314}`))
	if want := "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRequest(t *testing.T) {
	to, before := newReceiver(t, nil), time.Now().Unix()
	must(t, to.hook("a").post(t.Context(), to.Client().Transport, client.Event{
		Seq: 7, Time: time.Unix(1_700_000_000, 5e8).UTC(), Type: "task.kill", Job: "web", Version: 2,
		TaskID: "t", AgentID: "a1", State: "TASK_RUNNING", By: "ana", Message: "a\nb",
	}))
	got := to.requests()[0]
	const want = `{"type":"task.kill","timestamp":"2023-11-14T22:13:20.5Z","data":{"seq":7,"time":"2023-11-14T22:13:20.5Z","type":"task.kill",` +
		`"job":"web","version":2,"task_id":"t","agent_id":"a1","state":"TASK_RUNNING","by":"ana","message":"a\nb"}}`
	if string(got.body) != want {
		t.Errorf("the body is\n%s, want\n%s", got.body, want)
	}
	id, timestamp := got.Header.Get("Webhook-Id"), got.Header.Get("Webhook-Timestamp")
	if sent, _ := strconv.ParseInt(timestamp, 10, 64); id != "evt_7_1700000000500000000" || sent < before || sent > time.Now().Unix() ||
		got.Header.Get("Webhook-Signature") != sign([]byte(testKey), id, timestamp, got.body) {
		t.Errorf("the headers are %v", got.Header)
	}
	user, password, _ := got.BasicAuth()
	if line := fmt.Sprint(got.Method, " ", got.URL, " ", user, ":", password); line != "POST /hunter2?token=hunter2 ana:hunter2" {
		t.Errorf("the request is %s", line)
	}
}

func hang(_ http.ResponseWriter, r request) { <-r.Context().Done() }

func TestEachHookGoesByItselfAndInOrder(t *testing.T) {
	r, all, some, stuck := newRig(t), newReceiver(t, nil), newReceiver(t, nil), newReceiver(t, hang)
	r.emit("job.created")
	d := r.start(stuck.hook("stuck", "timeout: 5m"), all.hook("all"), some.hook("some", "events: [rollout.*]"))
	r.emit(slices.Repeat([]string{"task.state"}, pageEvents+10)...)
	r.emit("rollout.failed")
	var want []uint64
	for seq := range uint64(pageEvents + 11) {
		want = append(want, seq+2)
	}
	all.expect(want...)
	some.expect(pageEvents + 12)
	stuck.expect(2)
	awaitMetric(t, d, "delivered_total all", pageEvents+11)
	awaitMetric(t, d, "backlog_events some", 0)
	awaitMetric(t, d, "backlog_events stuck", pageEvents+11)
}

func TestRetriesKeepOrderAndID(t *testing.T) {
	var count atomic.Int32
	r, to := newRig(t), newReceiver(t, func(w http.ResponseWriter, _ request) {
		if count.Add(1) <= 2 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	d := r.start(to.hook("a"))
	r.emit("job.created", "job.updated")
	to.expect(1, 1, 1, 2)
	if got := to.requests(); got[0].Header.Get("Webhook-Id") != got[2].Header.Get("Webhook-Id") {
		t.Errorf("the ID changed from %v to %v", got[0].Header, got[2].Header)
	}
	awaitMetric(t, d, "failed_attempts_total a", 2)
	awaitMetric(t, d, "delivered_total a", 2)
}

func TestGivesUpAndSaysWhyWithoutCredentials(t *testing.T) {
	elsewhere := newReceiver(t, nil)
	for want, answer := range map[string]func(http.ResponseWriter, request){
		"500 Internal Server Error": func(w http.ResponseWriter, r request) { http.Error(w, r.URL.String(), http.StatusInternalServerError) },
		"redirects are not followed": func(w http.ResponseWriter, r request) {
			http.Redirect(w, r.Request, elsewhere.URL+r.URL.Path, http.StatusTemporaryRedirect)
		},
		"no answer within 50ms": hang,
		"EOF":                   func(http.ResponseWriter, request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(want, func(t *testing.T) {
			r, keys := newRig(t), []string{"retry_for: 500ms"}
			if strings.HasSuffix(want, "50ms") {
				keys = append(keys, "timeout: 50ms")
			}
			d := r.start(newReceiver(t, answer).hook("a", keys...))
			r.emit("job.created", "job.updated")
			awaitMetric(t, d, "backlog_events a", 0)
			awaitMetric(t, d, "dropped_total gave_up a", 2)
			if log := r.log(); !strings.Contains(log, want) || strings.Contains(log, "hunter2") || len(elsewhere.requests()) > 0 {
				t.Errorf("%d redirects were followed, and the log is\n%s", len(elsewhere.requests()), log)
			}
		})
	}
}

func TestABacklogSharesItsTimeToRetry(t *testing.T) {
	r, to := newRig(t), newReceiver(t, func(w http.ResponseWriter, _ request) { w.WriteHeader(http.StatusBadGateway) })
	s := newSender(r.config(), "a", 0)
	s.hook, s.started = to.hook("a"), time.Now().Add(-3*time.Hour)
	if !s.deliver(t.Context(), client.Event{Seq: 1, Time: time.Now().Add(-2 * time.Hour)}) {
		t.Error("the event is to be sent again")
	}
	to.expect(1)
}

func TestGoesOnAfterARestart(t *testing.T) {
	var down atomic.Bool
	r, to := newRig(t), newReceiver(t, func(w http.ResponseWriter, r request) {
		if r.seq == 2 && !down.Swap(true) {
			hang(w, r)
		}
	})
	d := r.start(to.hook("a"))
	if saved, err := Dir(r.dir).Positions(); err != nil || len(saved) != 1 {
		t.Fatalf("a crash now would find %v, %v", saved, err)
	}
	r.emit("job.created", "job.updated")
	await(t, "a saved position", func() bool { saved, _ := Dir(r.dir).Positions(); return saved["a"] == 1 && down.Load() })
	must(t, d.Close())
	r.emit("job.deleted")
	d = r.start(to.hook("a"))
	to.expect(1, 2, 2, 3)
	awaitMetric(t, d, "backlog_events a", 0)
	must(t, d.Close())
	r.start(to.hook("a"))
	r.emit("job.created")
	to.expect(1, 2, 2, 3, 4)
}

func TestStoredPositions(t *testing.T) {
	r, behind, ahead := newRig(t), newReceiver(t, nil), newReceiver(t, nil)
	// The file is as releases have written it.
	must(t, os.WriteFile(filepath.Join(r.dir, "webhooks.json"), []byte(`{"ahead":900,"behind":3}`+"\n"), 0o600))
	r.newest = 10
	r.emit("job.created")
	d := r.start(behind.hook("behind", "jobs: [web]"), ahead.hook("ahead"))
	r.emit("job.updated")
	behind.expect(10, 11, 12)
	ahead.expect(12)
	awaitMetric(t, d, "dropped_total expired behind", 7)
	must(t, d.Close())

	must(t, os.WriteFile(filepath.Join(r.dir, positionsFile), []byte("{"), 0o600))
	if _, err := Start(r.config(), nil); err == nil || !strings.Contains(err.Error(), positionsFile) {
		t.Errorf("a damaged file gave %v", err)
	}
}

func TestReload(t *testing.T) {
	r, same, wrong, mended := newRig(t), newReceiver(t, hang), newReceiver(t, hang), newReceiver(t, nil)
	gone, added := newReceiver(t, nil), newReceiver(t, nil)
	d := r.start(same.hook("same", "timeout: 5m"), wrong.hook("changed", "timeout: 5m"), gone.hook("gone"))
	r.emit("job.created")
	for _, to := range []*receiver{same, wrong, gone} {
		to.expect(1)
	}
	must(t, d.Reload([]Hook{same.hook("same", "timeout: 5m"), mended.hook("changed"), added.hook("added")}))
	r.emit("job.updated")
	mended.expect(1, 2)
	added.expect(2)
	awaitMetric(t, d, "delivered_total gone", -1)
	must(t, d.Close())
	for _, to := range []*receiver{same, wrong, gone} {
		to.expect(1)
	}
	if d.Reload(nil) == nil {
		t.Error("a closed dispatcher was reloaded")
	}
}

func TestOutlastsALogThatCannotBeRead(t *testing.T) {
	r, to := newRig(t), newReceiver(t, nil)
	r.broken = errors.New("the disk is away")
	r.start(to.hook("a"))
	r.emit("job.created")
	await(t, "a warning", func() bool { return strings.Contains(r.log(), "the disk is away") })
	r.locked(func() { r.broken = nil })
	to.expect(1)
}
