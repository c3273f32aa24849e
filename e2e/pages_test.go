package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"syscall"
	"testing"
)

func TestSignInOutlastsTheLeader(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	token := strings.TrimPrefix(grant(t, c.dir, "op", "admin"), "TENDER_TOKEN=")
	s := c.newSet("--tokens", "tokens")
	s.start()
	s.useToken(token)
	leader := s.leader()
	follower := s.others(leader)[0]

	jar, err := cookiejar.New(nil)
	check(t, err)
	browser := &http.Client{Jar: jar}
	// see repeats a request until its page has the text, as the lead can change at any time.
	see := func(path string, form url.Values, text string) {
		t.Helper()
		eventually(t, func() error {
			method, body := http.MethodGet, ""
			if form != nil {
				method, body = http.MethodPost, form.Encode()
			}
			req, err := http.NewRequestWithContext(t.Context(), method, follower.addr+path, strings.NewReader(body))
			check(t, err)
			req.Header = http.Header{"Origin": {follower.addr}, "Content-Type": {"application/x-www-form-urlencoded"}}
			resp, err := browser.Do(req)
			check(t, err)
			defer resp.Body.Close()
			if page, _ := io.ReadAll(resp.Body); !strings.Contains(string(page), text) {
				return fmt.Errorf("%s lacks %q: %s", path, text, page)
			}
			return nil
		})
	}
	see("/", nil, "You are not signed in")
	see("/sign-in", url.Values{"token": {token}}, leader.raft)
	see("/new", url.Values{"file": {"{name: it, command: x}"}, "step": {"plan"}}, "1 task to start")
	leader.stop(syscall.SIGKILL)
	see("/", nil, leader.raft+` <span class="state bad">unreachable`)
	s.others(follower)[0].stop(syscall.SIGKILL)
	see("/", nil, "<p>There is no leader")
}
