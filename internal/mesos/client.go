// Package mesos speaks HTTP to Mesos: the scheduler API and the list of agents
// to masters, and usage and sandbox files to agents.
package mesos

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/tender/tender/protos"
)

const (
	// failoverTimeout is how long the master keeps the tasks of an absent
	// framework. After it, it kills them all and refuses the ID for good.
	failoverTimeout = 4 * 7 * 24 * time.Hour
	maxRedirects    = 5
)

// timing holds the client's waits, which tests shorten.
type timing struct {
	subscribe            time.Duration // from a SUBSCRIBE to its SUBSCRIBED
	call                 time.Duration
	disowned             time.Duration // see Subscription.post
	garbled              time.Duration // see Client.follow
	retryFirst, retryMax time.Duration
}

var defaultTiming = timing{
	subscribe: 20 * time.Second, call: 30 * time.Second,
	disowned: time.Second, garbled: time.Minute,
	retryFirst: 100 * time.Millisecond, retryMax: 5 * time.Second,
}

// Config says whom to subscribe to, and as what.
type Config struct {
	Masters    []string // host:port or URLs, or one zk:// or zk+https:// URL, whole or split at its commas
	Name, User string
	Roles      []string
	Logger     *slog.Logger

	Principal, Secret           string         // for masters; without a secret the principal is only stated
	AgentPrincipal, AgentSecret string         // for agents
	CA                          *x509.CertPool // nil: the system's
}

// Handler receives what happens on the streams, in order and from one
// goroutine. Its functions may block; the stream then waits.
type Handler struct {
	// Subscribed gets the SUBSCRIBED event and the means to send calls on its stream.
	Subscribed func(*Subscription, *protos.Event)
	// Event gets every other event but heartbeats. Only an ERROR can come
	// without a subscription. The part that the event's type names is present.
	Event func(*protos.Event)
	// Disconnected follows every subscription and every failed attempt at one.
	Disconnected func(cause error)
}

// Client keeps a framework subscribed.
type Client struct {
	masters   []*url.URL
	framework protos.FrameworkInfo
	log       *slog.Logger
	timing    timing
	transport *http.Transport
	abandoned time.Time // when a SUBSCRIBE was last given up on

	subscriptions, failedCalls atomic.Uint64
}

// NewClient checks the masters' addresses. It connects to nothing.
func NewClient(config Config) (*Client, error) {
	masters, err := parseMasters(config.Masters)
	if err != nil {
		return nil, err
	}
	framework := protos.FrameworkInfo{
		Name: config.Name, User: config.User, Roles: config.Roles,
		Checkpoint: new(true), FailoverTimeout: new(failoverTimeout.Seconds()),
		Capabilities: []protos.FrameworkInfo_Capability{
			{Type: protos.FrameworkInfo_Capability_MULTI_ROLE},
			{Type: protos.FrameworkInfo_Capability_PARTITION_AWARE},
			{Type: protos.FrameworkInfo_Capability_RESERVATION_REFINEMENT},
			{Type: protos.FrameworkInfo_Capability_TASK_KILLING_STATE},
			{Type: protos.FrameworkInfo_Capability_GPU_RESOURCES},
		},
	}
	return &Client{
		masters: masters, framework: framework, log: config.Logger,
		timing: defaultTiming, transport: newTransport(laneCount*laneWidth + 1),
	}, nil
}

// Subscriptions counts the subscriptions that a master has granted.
func (c *Client) Subscriptions() uint64 { return c.subscriptions.Load() }

// FailedCalls counts the calls that were sent and not answered with 202.
func (c *Client) FailedCalls() uint64 { return c.failedCalls.Load() }

// Run subscribes, and again whenever the stream is lost, until ctx ends. It then
// only closes its connections, which leaves the framework's tasks running.
// Without a frameworkID it keeps the first that a master gives.
func (c *Client) Run(ctx context.Context, frameworkID string, h Handler) {
	if frameworkID != "" {
		c.framework.ID = &protos.FrameworkID{Value: frameworkID}
	}
	defer c.transport.CloseIdleConnections()
	retry := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(c.timing.retryFirst),
		backoff.WithMaxInterval(c.timing.retryMax),
		backoff.WithMaxElapsedTime(0))
	for attempt := 0; ; attempt++ {
		lasted, cause := c.subscribe(ctx, c.masters[attempt%len(c.masters)], h)
		if ctx.Err() != nil {
			return
		}
		h.Disconnected(cause)
		// A master that drops every subscription at once is backed off from too.
		if lasted > c.timing.retryMax {
			retry.Reset()
		}
		if untried := (attempt+1)%len(c.masters) != 0; untried && lasted == 0 {
			continue
		}
		select {
		case <-time.After(retry.NextBackOff()):
		case <-ctx.Done():
			return
		}
	}
}

// subscribe makes one attempt and follows its stream to the end. It returns how
// long it was subscribed, and why it no longer is.
func (c *Client) subscribe(ctx context.Context, master *url.URL, h Handler) (time.Duration, error) {
	ctx, end := context.WithCancelCause(ctx)
	unanswered := fmt.Errorf("no answer to SUBSCRIBE in %v", c.timing.subscribe)
	deadline := time.AfterFunc(c.timing.subscribe, func() { end(unanswered) })
	defer deadline.Stop()

	var lasted time.Duration
	resp, leader, err := c.findLeader(ctx, master)
	if err == nil {
		defer resp.Body.Close()
		sub := c.newSubscription(ctx, leader, resp.Header.Get(streamIDHeader), newWatchdog(resp.Body, end))
		err = c.follow(sub, deadline, h)
		if !sub.since.IsZero() {
			lasted = time.Since(sub.since)
		}
		end(err)
		sub.wait()
	}
	// The first cause wins: a read that the watchdog cut off only says "cancelled".
	end(err)
	if err = context.Cause(ctx); errors.Is(err, unanswered) {
		c.abandoned = time.Now()
	}
	if leader.Host != master.Host {
		return lasted, fmt.Errorf("master %s, which %s names as the leader: %w", leader.Host, master.Host, err)
	}
	return lasted, fmt.Errorf("master %s: %w", master.Host, err)
}

// findLeader sends SUBSCRIBE along the redirects. It returns the stream and, even
// with an error, the endpoint that it asked last.
func (c *Client) findLeader(ctx context.Context, at *url.URL) (*http.Response, *url.URL, error) {
	call := protos.Call{
		Type: protos.Call_SUBSCRIBE, FrameworkID: c.framework.ID,
		Subscribe: &protos.Call_Subscribe{FrameworkInfo: c.framework},
	}
	body, err := call.Marshal()
	if err != nil {
		return nil, at, err
	}
	for range maxRedirects {
		resp, err := post(ctx, c.transport, at, protobufHeader(), body)
		if err != nil {
			return nil, at, err
		}
		if resp.StatusCode == http.StatusOK && resp.Header.Get(streamIDHeader) != "" {
			return resp, at, nil
		}
		next, err := redirection(resp, at)
		if err != nil {
			return nil, at, err
		}
		at = next
	}
	return nil, at, fmt.Errorf("still no leader after %d redirects; an election may be under way", maxRedirects)
}

// redirection closes an answer that is no stream and returns where it points.
func redirection(resp *http.Response, from *url.URL) (*url.URL, error) {
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusTemporaryRedirect:
		// Mesos leaves the scheme out, which keeps that of the request.
		location := resp.Header.Get("Location")
		to, err := from.Parse(location)
		if err != nil || location == "" || !isHTTP(to) {
			return nil, fmt.Errorf("redirected to %.200q, which is no master's address", location)
		}
		return to, nil
	case http.StatusOK:
		return nil, errors.New("answered without a " + streamIDHeader + " header; check that this is a Mesos master")
	case http.StatusUnauthorized:
		return nil, fmt.Errorf("%w; Tender has no credentials, so the master must run without --authenticate_http_frameworks", readRefusal(resp))
	default:
		return nil, readRefusal(resp)
	}
}
