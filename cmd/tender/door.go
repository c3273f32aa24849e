package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/api"
	"github.com/tender/tender/internal/tokens"
	"github.com/tender/tender/internal/yamlfile"
)

// doorSettings say how the API is reached, by whom, and who is told of events.
type doorSettings struct {
	listen          string
	tokensFile      string
	tlsCert, tlsKey string
	insecureNoAuth  bool
	webhooksFile    string
	noOwnerMetrics  bool
	marathonAPI     bool
}

func (s *doorSettings) ownerMetricsSetting() setting {
	return setting{
		flag: "no-owner-metrics", help: "leave the series of each owner out of /metrics", yesNo: true,
		inFile: func(f configFile) yamlfile.Node { return f.NoOwnerMetrics },
		set:    yesNoIn(&s.noOwnerMetrics),
	}
}

func (s *doorSettings) marathonSetting() setting {
	return setting{
		flag: "marathon-api", help: "also answer Marathon's API, under /v2", yesNo: true,
		inFile: func(f configFile) yamlfile.Node { return f.MarathonAPI },
		set:    yesNoIn(&s.marathonAPI),
	}
}

func (s doorSettings) check() error {
	switch {
	case s.tokensFile != "" && s.insecureNoAuth:
		return usagef("--tokens and --insecure-no-auth contradict each other: keep one")
	case s.tokensFile == "" && !s.insecureNoAuth && !api.OnLoopback(s.listen):
		return usagef("will not listen on %q without tokens, as whoever reaches the API can run commands on every agent: "+
			"set --tokens FILE (see 'tender token --help'), use a loopback address, or accept that with --insecure-no-auth", s.listen)
	case s.webhooksFile == "-":
		return usagef("--webhooks is read again at SIGHUP, so it cannot be standard input: name a file")
	case (s.tlsCert == "") != (s.tlsKey == ""):
		return usagef("--tls-cert and --tls-key go together: set both")
	}
	return nil
}

// door holds the tokens, the certificate and the webhooks in force.
type door struct {
	doorSettings
	log         *slog.Logger
	tokens      atomic.Pointer[tokens.Set]
	certificate atomic.Pointer[tls.Certificate]
	webhooks    webhooks
}

func newDoor(s doorSettings, log *slog.Logger) (*door, error) {
	d := &door{doorSettings: s, log: log, webhooks: webhooks{file: s.webhooksFile}}
	if err := d.readTokens(); err != nil {
		return nil, err
	}
	if err := d.readCertificate(); err != nil {
		return nil, err
	}
	if err := d.readWebhooks(); err != nil {
		return nil, err
	}
	if !api.OnLoopback(s.listen) {
		if s.insecureNoAuth {
			log.Warn("the API takes no tokens: whoever reaches it can run commands on every agent", "listen", s.listen)
		} else if s.tlsCert == "" {
			log.Warn("without --tls-cert, tokens and secrets cross the network in the clear", "listen", s.listen)
		}
	}
	return d, nil
}

func (d *door) readTokens() error {
	if d.tokensFile == "" {
		return nil
	}
	entries, err := tokens.Read(d.tokensFile)
	if err != nil {
		return err
	}
	d.tokens.Store(new(tokens.SetOf(entries...)))
	level := slog.LevelInfo
	if len(entries) == 0 {
		level = slog.LevelWarn // nobody can call the API
	}
	d.log.Log(context.Background(), level, "read the tokens", "file", d.tokensFile, "count", len(entries))
	return nil
}

func (d *door) readCertificate() error {
	if d.tlsCert == "" {
		return nil
	}
	chain, err := readSmall(d.tlsCert)
	if err != nil {
		return fmt.Errorf("the TLS certificate: %w", err)
	}
	key, err := readSmall(d.tlsKey)
	if err != nil {
		return fmt.Errorf("the TLS key: %w", err)
	}
	certificate, err := tls.X509KeyPair([]byte(chain), []byte(key))
	if err != nil {
		return fmt.Errorf("the certificate %s with the key %s: %w", d.tlsCert, d.tlsKey, err)
	}
	d.certificate.Store(&certificate)
	d.log.Info("read the certificate", "file", d.tlsCert)
	return nil
}

func (d *door) readWebhooks() error {
	if d.webhooksFile == "" {
		return nil
	}
	if err := d.webhooks.read(); err != nil {
		return err
	}
	d.log.Info("read the webhooks", "file", d.webhooksFile)
	return nil
}

// watch is interruptible, except that a door with files reads them again at SIGHUP.
func (d *door) watch(parent context.Context) (context.Context, context.CancelFunc) {
	if d.tokensFile == "" && d.tlsCert == "" && d.webhooksFile == "" {
		return interruptible(parent)
	}
	ctx, stop := endingAt(parent, os.Interrupt, syscall.SIGTERM)
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		for {
			select {
			case <-hangups:
			case <-ctx.Done():
				return
			}
			if err := d.readTokens(); err != nil {
				d.log.Error("the old tokens stay in force", "error", err)
			}
			if err := d.readCertificate(); err != nil {
				d.log.Error("the old certificate stays in force", "error", err)
			}
			if err := d.readWebhooks(); err != nil {
				d.log.Error("the old webhooks stay in force", "error", err)
			}
		}
	}()
	return ctx, stop
}

func (d *door) apiConfig() api.Config {
	config := api.Config{Version: version(), AnyHost: d.insecureNoAuth, NoOwnerMetrics: d.noOwnerMetrics}
	if d.marathonAPI {
		config.Marathon = d.log
	}
	if d.tokensFile != "" {
		config.FindToken = func(token string) (access.Caller, bool) { return d.tokens.Load().Find(token) }
	}
	return config
}

// tlsConfig returns nil for plain HTTP.
func (d *door) tlsConfig() *tls.Config {
	if d.tlsCert == "" {
		return nil
	}
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return d.certificate.Load(), nil }}
}

func (d *door) url(listener net.Listener) string {
	if d.tlsCert != "" {
		return "https://" + listener.Addr().String()
	}
	return "http://" + listener.Addr().String()
}
