// Package localcluster is a Mesos master and its agents in one process. It
// speaks the v1 HTTP protocol, is as strict as Mesos, and runs real processes.
//
// Each task runs under a copy of the calling program (see package executor).
// That needs no hook in main or TestMain.
//
// One mutex guards the master's state. Nothing is read from or written to a
// socket, a file or a process while it is held, but for the record of a reservation.
package localcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

// maxNoExecPorts is how many agents get a port of their own under NoExec.
// The rest share one, which reports nothing.
const maxNoExecPorts = 100

// Config describes a cluster.
type Config struct {
	// Listen is the master's host:port. Without a host it is 127.0.0.1, and
	// without a port a free one. Agents listen on free ports of the same host.
	Listen string
	// Advertise is the host name or IP address at which offers and GET_AGENTS place
	// the agents. By default it is the IP address that the caller connected to.
	Advertise string
	// DataDir holds the sandboxes, the reservations and the persistent volumes.
	DataDir string
	// Agents defaults to two that suit the examples.
	Agents []agentfile.Agent
	// NoExec makes tasks run until killed without any process or file.
	NoExec bool
	Logger *slog.Logger
}

// Cluster is a running master with its agents.
type Cluster struct {
	master  *master
	url     string
	roles   []string
	servers []*http.Server
	cancel  context.CancelFunc
	loops   sync.WaitGroup
	close   func() error
}

// Start returns once the master and all agents accept connections.
func Start(config Config) (*Cluster, error) {
	host, port, err := net.SplitHostPort(cmp.Or(config.Listen, ":"))
	if err != nil {
		return nil, fmt.Errorf("local cluster: %w; give host:port, such as 127.0.0.1:5050", err)
	}
	host = cmp.Or(host, "127.0.0.1")
	if err := checkAdvertised(config.Advertise); err != nil {
		return nil, fmt.Errorf("local cluster: %w", err)
	}
	if config.Agents == nil {
		if config.Agents, err = defaultAgents(); err != nil {
			return nil, err
		}
	}
	m := newMaster(config.Agents, cmp.Or(config.Logger, slog.New(slog.DiscardHandler)))
	m.advertised = config.Advertise
	if !config.NoExec {
		var saved map[string][]protos.Resource
		if m.machine, saved, err = openMachine(config.DataDir, m.log); err != nil {
			return nil, fmt.Errorf("local cluster: %w", err)
		}
		m.restore(saved)
	}
	ctx, cancel := context.WithCancel(context.Background())
	c := &Cluster{master: m, roles: reservedRoles(config.Agents), cancel: cancel}
	c.close = sync.OnceValue(c.shutDown)
	if err := c.listen(host, cmp.Or(port, "0")); err != nil {
		return nil, errors.Join(fmt.Errorf("local cluster: %w", err), c.Close())
	}
	c.loops.Go(func() { m.allocateUntil(ctx) })
	if m.machine != nil {
		c.loops.Go(func() { m.machine.tendUntil(ctx) })
	}
	return c, nil
}

func (c *Cluster) listen(host, port string) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return err
	}
	address := listener.Addr().(*net.TCPAddr).AddrPort()
	ip := address.Addr().Unmap().String()
	if c.master.machine != nil {
		c.master.machine.publishIP = ip
	}
	hosts := hostPolicy{names: []string{host, c.master.advertised}, shortNames: !address.Addr().IsLoopback()}
	if err := c.listenForAgents(ip, hosts); err != nil {
		return errors.Join(err, listener.Close())
	}
	// The master is served last, so that no caller sees an agent without its port.
	c.serve(listener, hosts.guard(c.master.routes()))
	if !address.Addr().IsLoopback() {
		c.master.log.Warn("the local cluster has no authentication: whoever reaches it can run commands here", "listen", address)
	}
	if address.Addr().IsUnspecified() {
		ip = "127.0.0.1"
	}
	c.url = "http://" + net.JoinHostPort(ip, fmt.Sprint(address.Port()))
	return nil
}

func (c *Cluster) listenForAgents(ip string, hosts hostPolicy) error {
	m := c.master
	for i, a := range m.agentList {
		var routes http.Handler
		switch {
		case m.machine != nil || i < maxNoExecPorts:
			routes = m.agentRoutes(a)
		case i == maxNoExecPorts:
			routes = silentAgentRoutes()
		default:
			a.port = m.agentList[maxNoExecPorts].port
			continue
		}
		listener, err := net.Listen("tcp", net.JoinHostPort(ip, "0"))
		if err != nil {
			return fmt.Errorf("agent %d of %d needs a port: %w; use fewer agents, or --no-exec", i+1, len(m.agentList), err)
		}
		a.port = int32(listener.Addr().(*net.TCPAddr).Port)
		c.serve(listener, hosts.guard(routes))
	}
	return nil
}

func (c *Cluster) serve(listener net.Listener, handler http.Handler) {
	log := c.master.log
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	c.servers = append(c.servers, server)
	c.loops.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the local cluster stopped listening", "address", listener.Addr(), "error", err)
		}
	})
}

// URL is the master's, such as http://127.0.0.1:5050.
func (c *Cluster) URL() string { return c.url }

// Roles lists, in order, the roles that the agents reserve for.
func (c *Cluster) Roles() []string { return slices.Clone(c.roles) }

// Close drops every connection, kills every task, and returns once they are gone.
// Frameworks get no updates for those tasks. It may be called again.
func (c *Cluster) Close() error { return c.close() }

func (c *Cluster) shutDown() error {
	var err error
	for _, server := range slices.Backward(c.servers) {
		err = errors.Join(err, server.Close())
	}
	c.master.stop()
	c.cancel()
	c.loops.Wait()
	if c.master.machine != nil {
		err = errors.Join(err, c.master.machine.close())
	}
	return err
}

func reservedRoles(agents []agentfile.Agent) []string {
	roles := map[string]bool{}
	for _, a := range agents {
		for _, r := range a.Resources.Proto("") {
			if role := reservedFor(&r); role != anyRole {
				roles[role] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(roles))
}

// defaultAgents have a floor, so that the examples fit on the smallest machine.
func defaultAgents() ([]agentfile.Agent, error) {
	common := fmt.Sprintf("cpus:%d;mem:4096;disk:10240;", max(4, runtime.NumCPU()/2))
	var agents []agentfile.Agent
	for i, own := range []string{
		"ports:[31000-31489];cpus(prod):1;mem(prod):512;ports(prod):[31490-31499]",
		"ports:[31500-31999]",
	} {
		resources, err := offers.Parse(common + own)
		if err != nil {
			return nil, err
		}
		attributes, err := offers.ParseAttributes(fmt.Sprintf("rack:r%d", i+1))
		if err != nil {
			return nil, err
		}
		agents = append(agents, agentfile.Agent{Hostname: fmt.Sprintf("agent-%d", i+1), Resources: resources, Attributes: attributes})
	}
	return agents, nil
}
