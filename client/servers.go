package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// A replica answers /healthz at once, so one that has not in probeTimeout is frozen or cut off.
	probeTimeout = 2 * time.Second
	// trustFor is how long a server that has answered is used again without a probe.
	trustFor = time.Second
)

// servers are the addresses of one server, or of a set's replicas.
type servers struct {
	bases []string
	last  atomic.Pointer[sighting]
}

type sighting struct {
	base string
	at   time.Time
}

func parseAddresses(list string) (bases []string, err error) {
	for addr := range strings.SplitSeq(list, ",") {
		base := strings.TrimSpace(addr)
		if !strings.Contains(base, "://") {
			base = "http://" + base
		}
		u, err := url.Parse(base)
		if err != nil || u.Host == "" || u.RawQuery != "" || u.Fragment != "" || (u.Scheme != "http" && u.Scheme != "https") {
			return nil, fmt.Errorf("%q is not a server's address: write it like http://127.0.0.1:7050", addr)
		}
		bases = append(bases, strings.TrimRight(u.String(), "/"))
	}
	return bases, nil
}

// ask sends a request to the server. Among several, it goes on to the next for as long as that
// is safe: a write only if it was never sent, or was refused with 503, which says that nothing was done.
func (c *Client) ask(ctx context.Context, r request, body []byte) (resp *http.Response, err error) {
	if len(c.servers.bases) == 1 {
		return c.sendTo(ctx, c.servers.bases[0], r, body)
	}
	var refusal *http.Response
	for untried := slices.Clone(c.servers.bases); len(untried) > 0 && ctx.Err() == nil; {
		var base string
		if base, err = c.choose(ctx, untried); err != nil {
			break
		}
		untried = slices.DeleteFunc(untried, func(b string) bool { return b == base })
		var sent atomic.Bool
		traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent.Store(true) }})
		resp, err = c.sendWatched(traced, base, r, body)
		if err == nil && resp.StatusCode == http.StatusServiceUnavailable {
			resp, refusal = refusal, resp
			closeBody(resp)
		} else if err == nil {
			c.servers.last.Store(&sighting{base, time.Now()})
			closeBody(refusal)
			return resp, nil
		}
		c.servers.last.Store(nil)
		if err != nil && sent.Load() && r.method != http.MethodGet {
			closeBody(refusal)
			return nil, inDoubt(err)
		}
	}
	if refusal != nil {
		return refusal, nil
	}
	if ctx.Err() != nil {
		err = &url.Error{Op: r.method, URL: c.base, Err: ctx.Err()}
	}
	return nil, err
}

func closeBody(resp *http.Response) {
	if resp != nil {
		resp.Body.Close()
	}
}

func inDoubt(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		failed.Err = errors.Join(failed.Err, errors.New("the change may or may not have been made, so look before you repeat it"))
	}
	return err
}

// choose returns the server that has just answered, or else the first to answer a probe.
func (c *Client) choose(ctx context.Context, bases []string) (string, error) {
	if last := c.servers.last.Load(); last != nil && time.Since(last.at) < trustFor && slices.Contains(bases, last.base) {
		return last.base, nil
	}
	type outcome struct {
		base string
		err  error
	}
	outcomes := make(chan outcome, len(bases))
	for _, base := range bases {
		go func() { outcomes <- outcome{base, c.probe(ctx, base)} }()
	}
	var first outcome
	for range bases {
		if o := <-outcomes; o.err == nil {
			return o.base, nil
		} else if o.base == bases[0] {
			first = o
		}
	}
	return "", first.err
}

func (c *Client) probe(ctx context.Context, base string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	resp, err := c.sendTo(ctx, base, request{method: http.MethodGet, path: "/healthz"}, nil)
	if err == nil {
		_, _ = io.CopyN(io.Discard, resp.Body, 4096) // keeps the connection for the request
		resp.Body.Close()
	}
	return err
}

// sendWatched gives up on a server that stops answering probes while the request waits.
func (c *Client) sendWatched(ctx context.Context, base string, r request, body []byte) (*http.Response, error) {
	sending, cancel := context.WithCancelCause(ctx)
	waiting, answered := context.WithCancel(context.Background())
	defer answered()
	go func() {
		for {
			select {
			case <-waiting.Done():
				return
			case <-time.After(probeTimeout):
			}
			// One that is stopping takes no new connection, and still answers those that it has.
			if err := c.probe(waiting, base); errors.Is(err, context.DeadlineExceeded) {
				cancel(errors.New("the server has gone silent"))
			}
		}
	}()
	resp, err := c.sendTo(sending, base, r, body)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	resp.Body = cancellingBody{resp.Body, cancel}
	return resp, nil
}

type cancellingBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (b cancellingBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
