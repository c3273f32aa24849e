package mesos

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	// With these two, 10,000 agents are polled in a minute even if one in ten hangs.
	agentTimeout    = 10 * time.Second
	concurrentPolls = 256

	maxAgentReply = 16 << 20
)

// Agent says where an agent is reached.
type Agent struct {
	ID       string
	URL      string // such as http://10.0.0.7:5051. The scheme is ignored: Mesos says http whatever the agent speaks.
	Hostname string // what its certificate may hold in place of the address
}

// AgentClient reads usage and files from agents.
type AgentClient struct {
	transport   *http.Transport
	scheme      string
	credentials credentials
	timeout     time.Duration
	slots       chan struct{}
	polling     sync.Map // the IDs of the agents whose poll is under way
	polls       sync.WaitGroup
}

// NewAgentClient returns a client for the agents of c's cluster. It has connected to nothing yet.
func (c *Client) NewAgentClient() *AgentClient {
	return &AgentClient{
		transport: newTransport(2, c.ca), scheme: c.agentScheme, credentials: c.agentCredentials,
		timeout: agentTimeout, slots: make(chan struct{}, concurrentPolls),
	}
}

// Close waits for the polls under way, whose context should have ended, and
// closes the connections.
func (c *AgentClient) Close() {
	c.polls.Wait()
	c.transport.CloseIdleConnections()
}

// getJSON decodes an agent's reply. No agent is trusted to be quick or brief.
func getJSON[T any](ctx context.Context, c *AgentClient, agent Agent, path string) (T, error) {
	var reply, none T
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	_, address, _ := strings.Cut(strings.TrimRight(agent.URL, "/"), "://")
	base := c.scheme + "://" + address
	body, err := c.get(withHostname(ctx, agent.Hostname), base+path)
	if err == nil {
		err = json.Unmarshal(body, &reply)
	}
	if err != nil {
		endpoint, _, _ := strings.Cut(path, "?")
		return none, fmt.Errorf("%s of agent %s at %s: %w", endpoint, agent.ID, base, err)
	}
	return reply, nil
}

func (c *AgentClient) get(ctx context.Context, url string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	c.credentials.sign(req.Header)
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	return readReply(resp, maxAgentReply)
}
