package replica

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const (
	askTimeout = time.Second
	// maxQuestions bounds the connections to a replica that has stopped answering.
	maxQuestions = 8
	// askHost is the Host of a question. It is no name that a request to the API could have.
	askHost = "_replica"
)

// stage is how far a node has come on its way into a set.
type stage string

const (
	empty  stage = "empty"
	holder stage = "holder" // has data, and is in no set
	member stage = "member"
)

// state is what a replica says of itself.
type state struct {
	ID       string   `json:"id"`
	Address  string   `json:"address"`
	Stage    stage    `json:"stage"`
	Peers    []string `json:"peers"`
	Version  string   `json:"version"`
	Leads    bool     `json:"leads"`
	Stopping bool     `json:"stopping"`
	Term     uint64   `json:"term"`
	Logged   uint64   `json:"logged"`
	Applied  uint64   `json:"applied"`
}

func (n *Node) state() state {
	s := state{ID: n.id, Address: n.config.Address, Stage: empty, Peers: n.config.Peers, Version: n.config.Version, Stopping: n.stopping.Load()}
	if r := n.raft.Load(); r != nil {
		s.Stage, s.Leads, s.Term, s.Logged, s.Applied = member, r.State() == raft.Leader, r.CurrentTerm(), r.LastIndex(), n.machine.applied()
	} else if n.resumed {
		s.Stage = member
	} else if n.hasData {
		s.Stage = holder
	}
	return s
}

// near reports whether a replica has all that the leader has applied, but for the last few entries.
func (s state) near(applied uint64) bool {
	return s.Applied > 0 && min(s.Applied, s.Logged)+64 >= applied
}

func (n *Node) newHTTPTransport(maxConns int) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return n.network.dial(ctx, address, httpDoor)
		},
		MaxConnsPerHost: maxConns, MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second, DisableCompression: true,
	}
}

func (n *Node) servePeers() {
	peers := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Host == askHost {
				_ = json.NewEncoder(w).Encode(n.state()) // fails only if the other has left
			} else {
				n.serveForwarded(w, r)
			}
		}),
		ReadHeaderTimeout: 10 * time.Second, WriteTimeout: 2 * time.Minute, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(n.log.Handler(), slog.LevelWarn),
	}
	_ = peers.Serve(n.httpInbox) // returns when that is closed
}

// ask returns the state of whichever replica has the address now.
func (n *Node) ask(ctx context.Context, address string) (found state, err error) {
	if address == n.config.Address {
		return n.state(), nil
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address, nil)
	if err != nil {
		return found, err
	}
	req.Host = askHost
	resp, err := n.questions.RoundTrip(req)
	if timedOut(err) {
		return found, fmt.Errorf("%s does not answer in %v", address, askTimeout)
	} else if err != nil {
		return found, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, 1<<16))
	if err == nil {
		err = json.Unmarshal(data, &found)
	}
	if err == nil && found.Address != address {
		return state{}, fmt.Errorf("the replica at %s calls itself %s: spell it as its --raft does", address, found.Address)
	}
	return found, err
}

type answer struct {
	state
	err error
}

// survey asks at all addresses at once.
func (n *Node) survey(ctx context.Context, addresses []string) []answer {
	answers := make([]answer, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() {
			answers[i].state, answers[i].err = n.ask(ctx, address)
			answers[i].Address = address
		})
	}
	asking.Wait()
	return answers
}
