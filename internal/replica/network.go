package replica

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// A connection starts with hello and a door, and is answered with one byte. The door is
	// that of HTTP, or for Raft the ID of the replica that is meant: an address may have
	// passed to one that was wiped, and that must not vote in its predecessor's name.
	hello    = "tender/1 "
	httpDoor = "http            "

	welcome, unwelcome = 'y', 'n'

	greetTimeout = 2 * time.Second
	// maxGreetings bounds the connections of those who have not shown yet who they are.
	maxGreetings = 256
)

// network carries Raft and HTTP between replicas, on one port.
type network struct {
	ctx      context.Context // closes all connections when it ends
	secure   *tls.Config
	listener net.Listener
}

// accept hands each connection to the inbox that door names, which is nil for none.
func (n *network) accept(door func(name string) *inbox) {
	room := semaphore.NewWeighted(maxGreetings)
	for {
		conn, err := n.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // such as no descriptor being free
			pause(n.ctx, beat)
		case !room.TryAcquire(1):
			conn.Close()
		default:
			go func() {
				conn, in := n.greet(n.own(conn), door)
				room.Release(1)
				if in == nil || !in.deliver(n.ctx, conn) {
					conn.Close()
				}
			}()
		}
	}
}

func (n *network) greet(conn net.Conn, door func(name string) *inbox) (net.Conn, *inbox) {
	if n.secure != nil {
		conn = tls.Server(conn, n.secure)
	}
	greeting := make([]byte, len(hello)+len(httpDoor))
	_ = conn.SetDeadline(time.Now().Add(greetTimeout)) // if it fails, so does the read
	if _, err := io.ReadFull(conn, greeting); err != nil || string(greeting[:len(hello)]) != hello {
		return conn, nil
	}
	in, answer := door(string(greeting[len(hello):])), byte(welcome)
	if in == nil {
		answer = unwelcome
	}
	if _, err := conn.Write([]byte{answer}); cmp.Or(err, conn.SetDeadline(time.Time{})) != nil {
		return conn, nil
	}
	return conn, in
}

// dial looks the name up each time, as a container's address changes.
func (n *network) dial(ctx context.Context, address, door string) (net.Conn, error) {
	if n.secure == nil && !onLoopback(address) {
		return nil, needsKey(address)
	}
	ctx, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if conn = n.own(conn); n.secure != nil {
		conn = tls.Client(conn, n.secure)
	}
	_ = conn.SetDeadline(time.Now().Add(greetTimeout)) // if it fails, so does the write
	var answer [1]byte
	if _, err = io.WriteString(conn, hello+door); err == nil {
		_, err = io.ReadFull(conn, answer[:])
	}
	switch err = cmp.Or(err, conn.SetDeadline(time.Time{})); {
	case err == nil && answer[0] == welcome:
		return conn, nil
	case err == nil && answer[0] == unwelcome:
		err = errReplaced
	case !errors.Is(err, errOtherKey) && !timedOut(err):
		err = errors.New("it does not answer as a replica does: it must be another's --raft address, and all or none must have a --raft-key")
	}
	conn.Close()
	return nil, fmt.Errorf("%s: %w", address, err)
}

var errReplaced = errors.New("a replica with another data directory has the address now")

func timedOut(err error) bool {
	failed, ok := errors.AsType[net.Error](err)
	return ok && failed.Timeout()
}

// own closes conn with the network, as Raft's shutdown waits for every call.
func (n *network) own(conn net.Conn) net.Conn {
	return ownedConn{conn, context.AfterFunc(n.ctx, func() { conn.Close() })}
}

type ownedConn struct {
	net.Conn
	disown func() bool
}

func (c ownedConn) Close() error {
	c.disown()
	return c.Conn.Close()
}

// inbox is a listener for the connections that came through one door.
type inbox struct {
	name   addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newInbox(name string) *inbox {
	return &inbox{name: addr(name), conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (in *inbox) deliver(ctx context.Context, conn net.Conn) bool {
	select {
	case in.conns <- conn:
		return true
	case <-in.closed:
	case <-ctx.Done():
	}
	return false
}

func (in *inbox) Accept() (net.Conn, error) {
	select {
	case conn := <-in.conns:
		return conn, nil
	case <-in.closed:
		return nil, net.ErrClosed
	}
}

func (in *inbox) Close() error {
	in.once.Do(func() { close(in.closed) })
	return nil
}

func (in *inbox) Addr() net.Addr { return in.name }

type addr string

func (addr) Network() string  { return "tcp" }
func (a addr) String() string { return string(a) }

// pause reports whether ctx outlasted it.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
