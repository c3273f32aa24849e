package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// readTimeout bounds the arrival of a whole request.
const readTimeout = 30 * time.Second

// CheckAddress refuses an address that is malformed, or that other machines could reach.
func CheckAddress(addr string) error {
	host, port, err := net.SplitHostPort(addr)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("cannot listen on %q: write a host and a port, such as 127.0.0.1:7050", addr)
	}
	if !isLoopback(host) {
		return fmt.Errorf("will not listen on %q: whoever reaches the API can run commands on every agent, and it has no authentication; "+
			"use a loopback address such as 127.0.0.1:%s, and an SSH tunnel from other machines", addr, port)
	}
	return nil
}

// Listen opens a loopback address.
func Listen(ctx context.Context, addr string) (net.Listener, error) {
	if err := CheckAddress(addr); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is in use, perhaps by another Tender: stop that, or choose another address with --listen", addr)
	}
	return listener, err
}

// Serve answers requests until ctx ends, and then gives those under way a moment to finish.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, logger *slog.Logger) error {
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

// guard keeps web pages out. A page can make a browser send requests to
// loopback: under the page's own name by rebinding it, which Host shows, or
// directly, which Origin shows.
func guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		switch origin := r.Header.Get("Origin"); {
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			refuse(w, http.StatusForbidden, fmt.Sprintf("the Host %.200q is not this server's: address it as localhost or 127.0.0.1", r.Host))
		case origin != "" && !strings.EqualFold(origin, "http://"+r.Host):
			refuse(w, http.StatusForbidden, fmt.Sprintf("a page of the Origin %.200q may not call this server", origin))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
