package mesos

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
)

const (
	// candidatePrefix and a sequence number of ten digits name a master's znode. The lowest leads.
	candidatePrefix = "json.info_"
	maxZnodeReply   = 4 << 20
	sessionTimeout  = 10 * time.Second
)

// watch keeps the election up to date until ctx ends, with one server after another.
func (e *election) watch(ctx context.Context, t timing) {
	retry := t.newBackOff()
	for attempt := 0; ; attempt++ {
		server, began := e.servers[attempt%len(e.servers)], time.Now()
		err := e.session(ctx, server, t.zookeeper)
		if ctx.Err() != nil {
			return
		}
		e.failed(server, err)
		if time.Since(began) > t.zookeeper+t.retryMax {
			retry.Reset()
		}
		select {
		case <-time.After(retry.NextBackOff()):
		case <-ctx.Done():
			return
		}
	}
}

// session follows the election over one connection, and returns why that ended.
//
// The library is not left to reconnect. It resolves names only once, fails if
// any one does not resolve, and is refused for good by an ensemble that has
// lost its data. A reader has nothing in its session that is worth keeping.
func (e *election) session(ctx context.Context, server string, timeout time.Duration) error {
	socket, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", server)
	if err != nil {
		return err
	}
	defer socket.Close()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	conn, _, err := zk.Connect([]string{socket.RemoteAddr().String()}, sessionTimeout,
		zk.WithDialer(func(string, string, time.Duration) (net.Conn, error) { return socket, nil }),
		zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithMaxBufferSize(maxZnodeReply),
		zk.WithEventCallback(func(event zk.Event) {
			if event.Type == zk.EventSession && event.State == zk.StateDisconnected {
				end(errors.New("the connection was lost"))
			}
		}))
	if err != nil {
		return err
	}
	defer conn.Close()
	context.AfterFunc(ctx, conn.Close) // which makes a request under way return

	deadline := time.AfterFunc(timeout, func() { end(fmt.Errorf("no answer in %v", timeout)) })
	defer deadline.Stop()
	if e.digest != "" {
		err = conn.AddAuth("digest", []byte(e.digest))
	}
	for err == nil && ctx.Err() == nil {
		var change <-chan zk.Event
		deadline.Reset(timeout)
		if change, err = e.read(conn, server); change != nil {
			deadline.Stop()
			select {
			case <-change:
			case <-ctx.Done():
			}
		}
	}
	if errors.Is(err, zk.ErrNoAuth) {
		return fmt.Errorf("not allowed to read %s: check the user:password@ of the URL", e.path)
	}
	return cmp.Or(context.Cause(ctx), err)
}

// read records who leads, and returns a channel that tells when that may have
// changed. It returns neither that nor an error if it changed meanwhile.
func (e *election) read(conn *zk.Conn, server string) (<-chan zk.Event, error) {
	names, _, change, err := conn.ChildrenW(e.path)
	if errors.Is(err, zk.ErrNoNode) {
		var exists bool
		if exists, _, change, err = conn.ExistsW(e.path); exists {
			return nil, err
		}
	}
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, candidatePrefix) })
	if len(names) == 0 {
		e.failed(server, fmt.Errorf("%w under %s: check that one runs, with this path in its --zk", errNoLeader, e.path))
		return change, nil
	}
	znode := e.path + "/" + slices.Min(names)
	data, _, err := conn.Get(znode)
	if errors.Is(err, zk.ErrNoNode) {
		return change, nil
	} else if err != nil {
		return nil, err
	}
	leader, err := parseCandidate(data, e.scheme)
	if err != nil {
		return nil, fmt.Errorf("znode %.200q does not describe a master: %w", znode, err)
	}
	e.elected(leader)
	return change, nil
}

// parseCandidate reads a MasterInfo. It prefers the IP address, as the hostname need not resolve here.
func parseCandidate(data []byte, scheme string) (candidate, error) {
	var info struct {
		ID      string `json:"id"`
		Address struct {
			Hostname string `json:"hostname"`
			IP       string `json:"ip"`
			Port     uint16 `json:"port"`
		} `json:"address"`
	}
	if err := json.Unmarshal(data, &info); err != nil {
		return candidate{}, err
	}
	a := info.Address
	host := net.JoinHostPort(cmp.Or(a.IP, a.Hostname), strconv.Itoa(int(a.Port)))
	if u, err := url.Parse("//" + host); err != nil || u.Host != host || u.Hostname() == "" || a.Port == 0 {
		return candidate{}, fmt.Errorf("its address is %.100q", host)
	}
	return candidate{info.ID, url.URL{Scheme: scheme, Host: host, Path: schedulerPath}, a.Hostname}, nil
}
