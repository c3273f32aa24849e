// Package framework runs Tender inside another program. That program is a Mesos
// framework under a name of its own, and says what to run through the same
// [client.Client] that calls a server elsewhere.
package framework

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"log/slog"
	"net/http"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/api"
	"github.com/tender/tender/internal/server"
)

// Config sets up a Framework. Only Masters and DataDir are required.
type Config struct {
	// Masters are host:port or http(s) URLs. Any of them may lead. Or it is one
	// zk:// URL, at which ZooKeeper names the leader; zk+https:// if masters speak HTTPS.
	Masters []string
	// DataDir holds the store and the key for secrets. It is made if need be.
	DataDir string
	// Name is what Mesos shows for the framework; the default is "tender".
	Name string
	// Roles are those to get offers for; the default is "*". The first serves
	// jobs without a role.
	Roles []string
	// User is the Unix user of tasks that name none; the default is the one that runs this process.
	User string
	// Containerizer is the one of Mesos that runs images: "docker", the default, or "mesos".
	Containerizer string
	// Principal and Secret sign the framework in to the masters. AgentPrincipal
	// and AgentSecret do so at the agents, for usage and logs.
	Principal, Secret           string
	AgentPrincipal, AgentSecret string
	// CA is trusted for masters and agents that speak HTTPS; the default is the system's authorities.
	CA *x509.CertPool
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Framework is one scheduler with its store. Its methods may be called from any goroutine.
type Framework struct {
	server  *server.Framework
	handler http.Handler
	inside  *http.Server // answers client
	client  *client.Client
}

// Open opens the store and loads it. Reads work at once; writes wait for Run.
func Open(config Config) (*Framework, error) {
	logger := cmp.Or(config.Logger, slog.Default())
	opened, err := server.Open(server.Config{
		Masters: config.Masters, DataDir: config.DataDir, Name: config.Name, Roles: config.Roles, User: config.User,
		Containerizer: config.Containerizer, Principal: config.Principal, Secret: config.Secret,
		AgentPrincipal: config.AgentPrincipal, AgentSecret: config.AgentSecret, CA: config.CA, Logger: logger,
	})
	if err != nil {
		return nil, err
	}
	f := &Framework{server: opened, handler: api.New(opened, api.Config{Version: "embedded"})}
	link := newPipes()
	if f.client, err = client.New("localhost", client.WithTransport(&http.Transport{DialContext: link.dial})); err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	f.inside = &http.Server{Handler: f.handler, ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn)}
	go func() { _ = f.inside.Serve(link) }() // fails only once Close has closed it
	return f, nil
}

// Run schedules until ctx ends or Close is called, and then returns nil. Tasks
// keep running without it, and the next Open of DataDir finds them again. It
// returns an error if it cannot go on: the store fails, or the master has
// removed the framework or given it to another scheduler. It can be called once.
func (f *Framework) Run(ctx context.Context) error { return f.server.Run(ctx) }

// Client calls the framework as an admin, through no socket. A write returns
// once it is on disk, and jobs are accepted while the master is away.
func (f *Framework) Client() *client.Client { return f.client }

// Handler gives the HTTP API and the web pages, for the tender command and for
// browsers. Every request is an admin's, so serve it on loopback or behind a
// check of your own. It answers only to a Host such as localhost or 127.0.0.1.
func (f *Framework) Handler() http.Handler { return f.handler }

// Close stops the framework and closes the store.
func (f *Framework) Close() error { return errors.Join(f.inside.Close(), f.server.Close()) }
