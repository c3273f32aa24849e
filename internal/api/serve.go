package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"
)

// readTimeout bounds the arrival of a whole request.
const readTimeout = 30 * time.Second

// CheckAddress refuses an address that is malformed.
func CheckAddress(addr string) error {
	_, port, err := net.SplitHostPort(addr)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("cannot listen on %q: write a host and a port, such as 127.0.0.1:7050", addr)
	}
	return nil
}

// OnLoopback reports whether only this machine can reach a well-formed address.
func OnLoopback(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	return isLoopback(host)
}

// Listen opens an address.
func Listen(ctx context.Context, addr string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is in use, perhaps by another Tender: stop that, or choose another address with --listen", addr)
	}
	return listener, err
}

// Serve answers requests until ctx ends, and then gives those under way a moment to finish.
// It speaks HTTP/1.1 alone, so a connection carries one request at a time, and
// does so over TLS unless secure is nil.
func Serve(ctx context.Context, listener net.Listener, secure *tls.Config, handler http.Handler, logger *slog.Logger) error {
	var warned time.Time
	listener = cappedListener{listener, semaphore.NewWeighted(maxConnections), func() {
		if time.Since(warned) > time.Minute {
			warned = time.Now()
			logger.Warn("refusing connections to the API until some close", "open", maxConnections)
		}
	}}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       readTimeout,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serving the API: %w", err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
