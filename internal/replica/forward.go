package replica

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"sync/atomic"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/server"
)

const (
	lastingHeader = "Tender-Lasting"
	// keyHeader goes to the leader as carriedKeyHeader. By its own name it would make
	// net/http repeat any write, also one that takes no key.
	keyHeader, carriedKeyHeader = "Idempotency-Key", "Tender-Idempotency-Key"
	// stallTimeout is how long a caller may take for each piece of a reply.
	stallTimeout = 30 * time.Second
	// lastWords is how long a former leader has to answer what it was sent.
	lastWords = time.Second
)

// errNotTaken means that a request has had no effect, and may be tried again.
var errNotTaken = errors.New("not taken")

// Route has the leader answer r, and waits up to patience for there to be one. It has
// written nothing if it fails. A leader that leaves does not wait for a request that is lasting.
func (n *Node) Route(w http.ResponseWriter, r *http.Request, body []byte, lasting bool, patience time.Duration) error {
	for deadline := time.Now().Add(patience); ; {
		attempt := r.Clone(r.Context())
		attempt.Body, attempt.ContentLength, attempt.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		err := errNotTaken
		if leader := n.leader(); leader == n.config.Address {
			err = n.serve(w, attempt, lasting)
		} else if leader != "" && time.Since(n.raft.Load().LastContact()) < silence/2 {
			// A write that went to a leader which has fallen silent would end in doubt.
			err = n.forward(w, attempt, lasting, leader)
		}
		if !errors.Is(err, errNotTaken) {
			return err
		}
		if time.Now().After(deadline) || !pause(r.Context(), beat/5) {
			if n.leader() != "" {
				return failf(server.ErrUnavailable, "the leader takes no requests yet, or cannot be reached from this replica; nothing was done")
			}
			return failf(server.ErrUnavailable, "there is no leader, so nothing was done: %s", n.whyNoLeader())
		}
	}
}

// serve answers from this replica's framework. The lead is confirmed after the
// request has come, so whatever the framework then reads or refuses is not stale.
func (n *Node) serve(w http.ResponseWriter, r *http.Request, lasting bool) error {
	t := n.serving.Load()
	if t == nil || !t.enter(!lasting) {
		return errNotTaken
	}
	if !lasting {
		defer t.requests.Done()
	}
	if t.Confirm(r.Context()) != nil {
		return errNotTaken
	}
	reply := &termReply{ResponseWriter: w, term: t}
	if t.handler.ServeHTTP(reply, r); reply.void {
		return cutOff(r)
	}
	return nil
}

// termReply drops the 503 of a framework that has stopped with its term. That
// would say that nothing was done, and a write may have been committed just before.
type termReply struct {
	http.ResponseWriter
	term *Term
	void bool
}

func (w *termReply) WriteHeader(status int) {
	if w.void = status == http.StatusServiceUnavailable && (w.term.ended.Err() != nil || w.term.node.serving.Load() != w.term); !w.void {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *termReply) Write(p []byte) (int, error) {
	if w.void {
		return len(p), nil
	}
	return w.ResponseWriter.Write(p)
}

func (w *termReply) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// cutOff is the fate of a request that a leader had, and did not answer.
func cutOff(r *http.Request) error {
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return errNotTaken
	}
	return failf(server.ErrInDoubt, "the change may or may not have been made, so look before you repeat it: the leader was lost before it answered")
}

// serveForwarded never forwards, so no request can go round.
func (n *Node) serveForwarded(w http.ResponseWriter, r *http.Request) {
	r.Header[keyHeader] = r.Header[carriedKeyHeader]
	switch err := n.serve(w, r, r.Header.Get(lastingHeader) != ""); {
	case errors.Is(err, errNotTaken):
		_, _ = io.Copy(io.Discard, r.Body) // or the other might see a broken connection, and be in doubt
		w.WriteHeader(http.StatusMisdirectedRequest)
	case err != nil:
		panic(http.ErrAbortHandler)
	}
}

func (n *Node) forward(w http.ResponseWriter, r *http.Request, lasting bool, leader string) (err error) {
	var sent atomic.Bool
	ctx, cancel := context.WithCancel(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { sent.Store(true) },
	}))
	defer cancel()
	go func() {
		// A leader that is frozen or cut off closes no connection.
		for seen := time.Now(); pause(ctx, beat); {
			if n.leader() == leader {
				seen = time.Now()
			} else if time.Since(seen) > lastWords {
				cancel()
			}
		}
	}()
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Time{}) // the request has been read, and its reply may be a stream
	proxy := httputil.ReverseProxy{
		Transport: n.forwarding, ErrorLog: slog.NewLogLogger(n.log.Handler(), slog.LevelDebug),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery = "http", leader, p.In.URL.RawQuery
			p.SetXForwarded()
			p.Out.Header[carriedKeyHeader] = p.In.Header[keyHeader]
			for _, name := range []string{keyHeader, "X-" + keyHeader, "Expect", lastingHeader} {
				p.Out.Header.Del(name)
			}
			if lasting {
				p.Out.Header.Set(lastingHeader, "true")
			}
		},
		ModifyResponse: func(resp *http.Response) error {
			if resp.StatusCode == http.StatusMisdirectedRequest {
				return errNotTaken
			}
			for name := range resp.Header {
				w.Header().Del(name)
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) {
			if err = errNotTaken; sent.Load() && !errors.Is(cause, errNotTaken) {
				err = cutOff(r)
			}
		},
	}
	proxy.ServeHTTP(steadyWriter{w, control}, r.WithContext(ctx))
	return err
}

// steadyWriter lets a reply take any time, as long as the caller keeps reading.
type steadyWriter struct {
	http.ResponseWriter
	control *http.ResponseController
}

func (w steadyWriter) Write(p []byte) (int, error) {
	_ = w.control.SetWriteDeadline(time.Now().Add(stallTimeout)) // fails only for a writer that has none
	return w.ResponseWriter.Write(p)
}

func (w steadyWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Handler returns what answers requests if this replica leads, or nil.
func (n *Node) Handler() http.Handler {
	if t := n.serving.Load(); t != nil && t.ended.Err() == nil {
		return t.handler
	}
	return nil
}

// Status is what the replica can say without a leader.
func (n *Node) Status() client.Status {
	m := n.machine.mark.Load()
	return client.Status{FrameworkID: m.FrameworkID, LastEvent: m.LastEvent, Roles: []string{}}
}

// Ready returns nil if this replica has a vote, and is in step with a leader.
func (n *Node) Ready(ctx context.Context) error {
	leader := n.leader()
	if leader == "" {
		return errors.New("there is no leader: " + n.whyNoLeader())
	}
	switch found, err := n.ask(ctx, leader); {
	case n.stopping.Load():
		return errors.New("this replica is stopping")
	case err != nil:
		return errors.New("this replica cannot reach the leader")
	case !n.state().near(found.Applied) || !n.votes():
		return errors.New("this replica is catching up with the leader")
	}
	return nil
}
