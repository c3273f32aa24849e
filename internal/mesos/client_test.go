package mesos

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/protos"
)

func TestMasterAddresses(t *testing.T) {
	for given, want := range map[string]string{
		"m1:5051":                          "http://m1:5051/api/v1/scheduler",
		"m1\r\n":                           "http://m1:5050/api/v1/scheduler",
		"[::1]:5050":                       "http://[::1]:5050/api/v1/scheduler",
		"HTTPS://m1/mesos/":                "https://m1/mesos/api/v1/scheduler",
		"http://m1:5050/api/v1/scheduler/": "http://m1:5050/api/v1/scheduler",
	} {
		got, err := parseMasters([]string{given, ""})
		if err != nil || len(got) != 1 || got[0].String() != want {
			t.Errorf("%q gives %v, %v, want %s", given, got, err, want)
		}
	}
	for given, want := range map[string]string{
		"":                          "no master is given",
		"zk://ana:s3cr3t@z1:2181/m": "must be the only master",
		"http://ana:s3cr3t@m1":      "without a user and password",
		"ftp://m1":                  "neither host:port nor",
		"m1:port":                   "neither host:port nor",
		":5050":                     "neither host:port nor",
		"m1:70000":                  "from 1 to 65535",
	} {
		_, err := parseMasters([]string{given})
		wantError(t, err, want)
		if err != nil && strings.Contains(err.Error(), secret) {
			t.Errorf("%q shows the password", err)
		}
	}
}

func TestSubscribeKeepsItsID(t *testing.T) {
	m := newMaster(t, func(_ http.ResponseWriter, _ *http.Request, call protos.Call) {
		t.Errorf("the client sent %v by itself", call.Type)
	})
	c := run(t, nil, m.URL)
	first, _ := c.grant(t, m)
	info := first.call.Subscribe.FrameworkInfo
	equal(t, "capabilities", fmt.Sprint(info.Capabilities),
		"[{MULTI_ROLE} {PARTITION_AWARE} {RESERVATION_REFINEMENT} {TASK_KILLING_STATE} {GPU_RESOURCES}]")
	equal(t, "name, user and roles", fmt.Sprint(info.Name, " ", info.User, info.Roles), "tender ana[* prod]")
	if !info.GetCheckpoint() || info.GetFailoverTimeout() < 7*24*3600 || info.ID != nil || len(first.call.Subscribe.SuppressedRoles) > 0 {
		t.Errorf("the first SUBSCRIBE is %v", first.call.Subscribe)
	}

	close(first.bytes)
	c.wantCause(t, "closed the stream")
	second, _ := c.grant(t, m)
	equal(t, "the call's ID", second.call.FrameworkID.GetValue(), "fw")
	equal(t, "the framework's ID", second.call.Subscribe.FrameworkInfo.ID.GetValue(), "fw")
	equal(t, "subscriptions", c.Subscriptions(), 2)
	c.stop()
}

func redirectTo(target *string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", strings.TrimPrefix(*target, "http:")+"/master"+schedulerPath)
		w.WriteHeader(http.StatusTemporaryRedirect)
	}
}

func TestFindsTheLeader(t *testing.T) {
	paths := make(chan string, 1)
	leader := newMaster(t, func(w http.ResponseWriter, r *http.Request, call protos.Call) {
		paths <- r.URL.Path
		accept(w, r, call)
	})
	dead := serve(t, die)
	var self string
	circle := serve(t, redirectTo(&self))
	self = circle.URL
	c := run(t, nil,
		dead.URL,
		serve(t, redirectTo(&dead.URL)).URL,
		circle.URL,
		serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTemporaryRedirect) }).URL,
		serve(t, func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "No leader elected", http.StatusServiceUnavailable)
		}).URL,
		serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }).URL,
		strings.TrimPrefix(serve(t, redirectTo(&leader.URL)).URL, "http://"))

	c.wantCause(t, dead.Listener.Addr().String())
	c.wantCause(t, dead.Listener.Addr().String(), "names as the leader")
	c.wantCause(t, "redirects")
	c.wantCause(t, "no master's address")
	c.wantCause(t, "503", "No leader elected")
	c.wantCause(t, "check that this is a Mesos master")
	_, sub := c.grant(t, leader)
	equal(t, "master", sub.Master(), leader.URL)
	equal(t, "accepted", take(t, send(sub, protos.Call_REVIVE)), true)
	equal(t, "path", take(t, paths), "/master/api/v1/scheduler")
}

func TestMasterThatSaysNothing(t *testing.T) {
	for name, url := range map[string]string{"no header": serve(t, hang).URL, "no event": newMaster(t, accept).URL} {
		t.Run(name, func(t *testing.T) {
			c := run(t, func(d *timing) { d.subscribe = 50 * time.Millisecond }, url)
			c.wantCause(t, "no answer to SUBSCRIBE")
			c.wantCause(t, "no answer to SUBSCRIBE")
		})
	}
}

func TestOwnLateSubscribeIsNoTakeover(t *testing.T) {
	m := newMaster(t, accept)
	c := run(t, func(d *timing) { d.subscribe = 500 * time.Millisecond }, m.URL)
	go func() {
		<-m.streams // left without an answer
		for s := range m.streams {
			s.send(subscribed(time.Hour))
			s.send(&protos.Event{Type: protos.Event_ERROR, Error: &protos.Event_Error{Message: "Framework failed over"}})
		}
	}()
	t.Cleanup(func() { c.stop(); m.Close(); close(m.streams) })
	for {
		select {
		case <-c.subs:
		case event := <-c.events:
			t.Fatalf("handed over %v", event)
		case cause := <-c.causes:
			if strings.Contains(cause.Error(), "earlier SUBSCRIBE") {
				return
			}
			wantError(t, cause, "no answer to SUBSCRIBE")
		}
	}
}

func TestMissingHeartbeats(t *testing.T) {
	m := newMaster(t, accept)
	c := run(t, nil, m.URL)
	take(t, m.streams).send(subscribed(10 * time.Millisecond))
	take(t, c.subs)
	c.wantCause(t, "no heartbeat for 50ms")
	c.grant(t, m)
}

func TestGarbledEventsAreSurvived(t *testing.T) {
	m := newMaster(t, accept)
	c := run(t, nil, m.URL)
	s, _ := c.grant(t, m)
	s.bytes <- record([]byte("\xff\xff\xff"))
	s.send(&protos.Event{Type: protos.Event_UPDATE})
	s.send(&protos.Event{Type: protos.Event_HEARTBEAT})
	c.wantAlive(t, s)

	s.bytes <- []byte("<html>\n")
	c.wantCause(t, "not RecordIO")
	c.grant(t, m)
}

func TestGarbledEventIsMadeUpFor(t *testing.T) {
	m := newMaster(t, accept)
	c := run(t, func(d *timing) { d.garbled = time.Millisecond }, m.URL)
	s, _ := c.grant(t, m)
	s.send(&protos.Event{Type: protos.Event_OFFERS})
	c.wantCause(t, "garbled event")
	c.grant(t, m)
}

func TestHugeEvent(t *testing.T) {
	m := newMaster(t, accept)
	c := run(t, nil, m.URL)
	s, _ := c.grant(t, m)
	const size = 64<<20 + 1
	s.send(rescind(strings.Repeat("x", size)))
	equal(t, "size", len(take(t, c.events).Rescind.OfferID.Value), size)
	c.wantAlive(t, s)
}
