// Package mesos speaks HTTP to Mesos: the scheduler API and the list of agents
// to masters, and usage and sandbox files to agents. It finds the leading master
// through redirects or in ZooKeeper.
package mesos

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/tender/tender/protos"
)

const (
	// failoverTimeout is how long the master keeps the tasks of an absent
	// framework. After it, it kills them all and refuses the ID for good.
	failoverTimeout = 4 * 7 * 24 * time.Hour
)

// timing holds the client's waits, which tests shorten.
type timing struct {
	subscribe            time.Duration // from a SUBSCRIBE to its SUBSCRIBED
	call                 time.Duration
	disowned             time.Duration // see Subscription.post
	garbled              time.Duration // see Client.follow
	zookeeper            time.Duration // for an answer
	retryFirst, retryMax time.Duration
}

func (t timing) newBackOff() backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(t.retryFirst),
		backoff.WithMaxInterval(t.retryMax),
		backoff.WithMaxElapsedTime(0))
}

var defaultTiming = timing{
	subscribe: 20 * time.Second, call: 30 * time.Second,
	disowned: time.Second, garbled: time.Minute, zookeeper: 10 * time.Second,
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
	AgentScheme                 string         // http or https; by default https if a master's is
}

// Handler receives what happens on the streams, in order and from one
// goroutine. Its functions may block; the stream then waits.
type Handler struct {
	// Subscribing, if set, comes before each attempt, and its error is that attempt's.
	Subscribing func(context.Context) error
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
	masters   []*url.URL // empty with an election
	election  *election
	framework protos.FrameworkInfo
	log       *slog.Logger
	timing    timing
	transport *http.Transport
	abandoned time.Time // when a SUBSCRIBE was last given up on

	credentials, agentCredentials credentials
	ca                            *x509.CertPool
	agentScheme                   string

	subscriptions, failedCalls atomic.Uint64
}

// NewClient checks the masters' addresses and the credentials. It connects to nothing.
func NewClient(config Config) (*Client, error) {
	c := &Client{
		log: config.Logger, timing: defaultTiming,
		ca: config.CA, transport: newTransport(laneCount*laneWidth+1, config.CA),
		credentials:      credentials{config.Principal, config.Secret},
		agentCredentials: credentials{config.AgentPrincipal, config.AgentSecret},
	}
	if err := cmp.Or(c.locate(config), c.credentials.check("masters"), c.agentCredentials.check("agents")); err != nil {
		return nil, err
	}
	c.framework = protos.FrameworkInfo{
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
	if config.Principal != "" {
		c.framework.Principal = &config.Principal
	}
	return c, nil
}

// locate sets where the masters are found, and what they and the agents speak.
func (c *Client) locate(config Config) (err error) {
	scheme := "http"
	if list := strings.Join(config.Masters, ","); isEnsemble(list) {
		e, err := parseEnsemble(list)
		if err != nil {
			return err
		}
		c.election, scheme = newElection(e, c.log), e.scheme
	} else if c.masters, err = parseMasters(config.Masters); err != nil {
		return err
	}
	if slices.ContainsFunc(c.masters, func(master *url.URL) bool { return master.Scheme == "https" }) {
		scheme = "https"
	}
	if c.agentScheme = cmp.Or(strings.ToLower(config.AgentScheme), scheme); c.agentScheme != "http" && c.agentScheme != "https" {
		return fmt.Errorf("the agents' scheme is %q: it must be http or https", config.AgentScheme)
	}
	return nil
}

// Masters says where the client looks for the leader. Unlike Config.Masters, it holds no password.
func (c *Client) Masters() string {
	if c.election != nil {
		return c.election.String()
	}
	var masters []string
	for _, master := range c.masters {
		masters = append(masters, strings.TrimSuffix(master.String(), schedulerPath))
	}
	return strings.Join(masters, ",")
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
	var newLeader <-chan struct{}
	if c.election != nil {
		var watching sync.WaitGroup
		defer watching.Wait()
		watching.Go(func() { c.election.watch(ctx, c.timing) })
		newLeader = c.election.changed
	}
	retry := c.timing.newBackOff()
	for attempt := 0; ; attempt++ {
		lasted, cause := c.try(ctx, attempt, h)
		if ctx.Err() != nil {
			return
		}
		h.Disconnected(cause)
		// A master that drops every subscription at once is backed off from too.
		if lasted > c.timing.retryMax {
			retry.Reset()
		}
		if untried := c.election == nil && (attempt+1)%len(c.masters) != 0; untried && lasted == 0 {
			continue
		}
		select {
		case <-time.After(retry.NextBackOff()):
		case <-newLeader:
			retry.Reset()
		case <-ctx.Done():
			return
		}
	}
}

// try subscribes to the master whose turn it is, or to the elected one for as long as it leads.
func (c *Client) try(ctx context.Context, attempt int, h Handler) (time.Duration, error) {
	if c.election == nil {
		return c.subscribe(ctx, c.masters[attempt%len(c.masters)], false, h)
	}
	leader, problem := c.election.current(ctx)
	if leader == nil {
		return 0, problem
	}
	// A leader that is cut off closes no stream, and its heartbeats are missed only much later.
	ctx, end := context.WithCancelCause(withHostname(ctx, leader.hostname))
	defer end(nil)
	defer context.AfterFunc(leader.ctx, func() { end(context.Cause(leader.ctx)) })()
	lasted, err := c.subscribe(ctx, &leader.endpoint, problem == nil, h)
	if problem != nil && lasted == 0 {
		err = fmt.Errorf("%w; it may no longer lead: %w", err, problem)
	}
	return lasted, err
}

// subscribe makes one attempt and follows its stream to the end. It returns how
// long it was subscribed, and why it no longer is.
func (c *Client) subscribe(ctx context.Context, master *url.URL, elected bool, h Handler) (time.Duration, error) {
	if h.Subscribing != nil {
		if err := h.Subscribing(ctx); err != nil {
			return 0, err
		}
	}
	ctx, end := context.WithCancelCause(ctx)
	unanswered := fmt.Errorf("no answer to SUBSCRIBE in %v", c.timing.subscribe)
	deadline := time.AfterFunc(c.timing.subscribe, func() { end(unanswered) })
	defer deadline.Stop()

	var lasted time.Duration
	resp, leader, err := c.findLeader(ctx, master, elected)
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
