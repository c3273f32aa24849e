package mesos

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/tender/tender/protos"
)

const (
	secret        = "s3cr3t"
	encodedSecret = "dGVuZGVyOnMzY3IzdA==" // of tender:s3cr3t
)

func signedIn(masters ...string) Config {
	return Config{Masters: masters, Principal: "tender", Secret: secret, AgentPrincipal: "reader", AgentSecret: "other"}
}

// guarded lets only one principal through.
func guarded(principal, secret string, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if p, s, _ := r.BasicAuth(); p != principal || s != secret {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func guardedMaster(t *testing.T) *fakeMaster {
	m := unstartedMaster(t, func(w http.ResponseWriter, r *http.Request, call protos.Call) {
		if r.URL.Path != "/api/v1" {
			accept(w, r, call)
			return
		}
		list, _ := (&protos.MasterResponse{
			GetAgents: &protos.MasterResponse_GetAgents{}, GetRoles: &protos.MasterResponse_GetRoles{Roles: []protos.Role{{Name: "prod"}}},
		}).Marshal()
		_, _ = w.Write(list)
	})
	m.Config.Handler = guarded("tender", secret, m.Config.Handler)
	return m
}

func unreached(t *testing.T) string {
	return serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was requested", r.URL) }).URL
}

func wantNoSecret(t *testing.T, text string) {
	t.Helper()
	if strings.Contains(text, secret) || strings.Contains(text, encodedSecret) {
		t.Errorf("%q shows the secret", text)
	}
}

func TestEveryRequestToAMasterIsSigned(t *testing.T) {
	m := guardedMaster(t)
	m.Start()
	s, sub := runWith(t, nil, signedIn(m.URL)).grant(t, m)
	equal(t, "principal", s.call.Subscribe.FrameworkInfo.GetPrincipal(), "tender")
	equal(t, "accepted", take(t, send(sub, protos.Call_REVIVE)), true)
	if _, err := sub.Agents(); err != nil {
		t.Error(err)
	}

	runWith(t, nil, Config{Masters: []string{m.URL}, Principal: "tender"}).wantCause(t, "401", "Tender has none")
	runWith(t, nil, Config{Masters: []string{m.URL}, Principal: "ana", Secret: secret}).wantCause(t, "401", `not accept the principal "ana"`)
}

func TestIncompleteSettings(t *testing.T) {
	for want, config := range map[string]Config{
		"masters is given without its principal": {Secret: secret},
		"agents is given without its principal":  {Principal: "tender", AgentSecret: secret},
		"holds a colon":                          {Principal: "tender:" + secret, Secret: secret},
		"must be http or https":                  {AgentScheme: "tls"},
	} {
		config.Masters = []string{"m1"}
		_, err := NewClient(config)
		wantError(t, err, want)
		wantNoSecret(t, fmt.Sprint(err))
	}
}

func TestCredentialsGoOnlyToListedMasters(t *testing.T) {
	leader := guardedMaster(t)
	leader.Start()
	stranger := unreached(t) // the same host, on another port
	c := runWith(t, nil, signedIn(serve(t, redirectTo(&stranger)).URL, serve(t, redirectTo(&leader.URL)).URL, leader.URL))
	c.wantCause(t, stranger, "gets no credentials")
	_, sub := c.grant(t, leader)
	equal(t, "the path that the redirect named", sub.endpoint.Path, "/master"+schedulerPath)
}

func TestRedirectToPlainPortOfListedMaster(t *testing.T) {
	plain := unreached(t)
	c := runWith(t, nil, signedIn(serve(t, redirectTo(&plain)).URL, strings.Replace(plain, "http:", "https:", 1)))
	c.wantCause(t, "gets no credentials")
}

func TestOtherRequestsFollowNoRedirect(t *testing.T) {
	stranger := unreached(t)
	m := newMaster(t, func(w http.ResponseWriter, r *http.Request, _ protos.Call) { redirectTo(&stranger)(w, r) })
	c := runWith(t, nil, signedIn(m.URL))
	_, sub := c.grant(t, m)
	_, err := sub.Agents()
	wantError(t, err, "307")
	equal(t, "accepted", take(t, send(sub, protos.Call_REVIVE)), false)
	_, _, err = c.NewAgentClient().ReadFile(t.Context(), SandboxFile{Agent: Agent{URL: m.URL}}, 0, 0)
	wantError(t, err, "307")
}

func TestQuotedCredentialsAreConcealed(t *testing.T) {
	m := newMaster(t, func(w http.ResponseWriter, r *http.Request, _ protos.Call) {
		_, clearText, _ := r.BasicAuth()
		http.Error(w, "refused "+r.Header.Get("Authorization")+" "+clearText, http.StatusBadGateway)
	})
	var log bytes.Buffer
	config := signedIn(m.URL)
	config.Logger = slog.New(slog.NewTextHandler(&log, nil))
	c := runWith(t, nil, config)
	_, sub := c.grant(t, m)
	take(t, send(sub, protos.Call_REVIVE))
	_, masterErr := sub.Agents()
	_, _, agentErr := c.NewAgentClient().ReadFile(t.Context(), SandboxFile{Agent: Agent{URL: m.URL}}, 0, 0)
	for _, text := range []string{log.String(), fmt.Sprint(masterErr), fmt.Sprint(agentErr)} {
		equal(t, "concealment in "+text, strings.Contains(text, "refused Basic [secret] [secret]"), true)
		wantNoSecret(t, text)
	}
}

func quietAgent(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, map[string]string{
		"/monitor/statistics": statistics, "/metrics/snapshot": "{}", "/files/read": `{"offset": 2, "data": "hi"}`,
	}[r.URL.Path])
}

// readAgent returns what stands in the way of an agent's usage, and checks that its logs fare the same.
func readAgent(t *testing.T, config Config, agent Agent) error {
	t.Helper()
	c := agentClient(t, config)
	poll, results := poller(t, c, "fw")
	poll(agent)
	got := take(t, results)
	data, _, _ := c.ReadFile(t.Context(), SandboxFile{Agent: agent}, 0, 0)
	equal(t, "whether the log is read", string(data) == "hi", got.err == nil)
	return got.err
}

func TestAgentsHaveTheirOwnCredentials(t *testing.T) {
	agent := Agent{URL: serve(t, guarded("reader", "other", http.HandlerFunc(quietAgent))).URL}
	equal(t, "error", readAgent(t, signedIn(), agent), nil)
	wantError(t, readAgent(t, Config{Principal: "reader", Secret: "other"}, agent), "401", "Tender has none")
}
