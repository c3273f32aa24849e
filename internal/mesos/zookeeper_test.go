//go:build ci

package mesos

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/tender/tender/internal/testport"
	"github.com/tender/tender/protos"
)

// zooKeeper is Debian's server, on loopback.
type zooKeeper struct {
	address string
	stop    func()
}

// hangingUp returns the address of a server that closes every connection at once.
func hangingUp(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			conn.Close()
		}
	}()
	return l.Addr().String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs the server without any data, until stop or the end of t.
func (z *zooKeeper) start(t *testing.T) {
	dir := t.TempDir()
	host, port, _ := net.SplitHostPort(z.address)
	config := filepath.Join(dir, "zoo.cfg")
	must(t, os.WriteFile(config, fmt.Appendf(nil,
		"dataDir=%s\nclientPortAddress=%s\nclientPort=%s\nadmin.enableServer=false\nforceSync=no\n", dir, host, port), 0o600))
	cmd := exec.Command("java", "-Xmx128m", "-XX:TieredStopAtLevel=1", "-Dzookeeper.jmx.log4j.disable=true",
		"-cp", "/usr/share/java/zookeeper.jar", "org.apache.zookeeper.server.ZooKeeperServerMain", config)
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	must(t, cmd.Start())
	ended := make(chan struct{})
	go func() { _ = cmd.Wait(); close(ended) }()
	z.stop = func() { _ = cmd.Process.Kill(); <-ended }
	t.Cleanup(z.stop)
	for deadline := time.After(2 * time.Minute); !z.serving(); {
		select {
		case <-ended:
			t.Fatalf("ZooKeeper ended: %s", &output)
		case <-deadline:
			t.Fatal("ZooKeeper does not serve")
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (z *zooKeeper) serving() bool {
	conn, err := net.Dial("tcp", z.address)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	fmt.Fprint(conn, "srvr")
	reply, _ := io.ReadAll(conn)
	return bytes.Contains(reply, []byte("Mode: standalone"))
}

// recordedZnode returns what a real leader wrote in its znode.
func recordedZnode(t *testing.T) string {
	return string(recorded(t, "fault_master_failover", func(e exchange) bool { return e.Lowest != nil })[0].Lowest)
}

// enter makes a master stand for election, as Mesos does, until the session is closed.
func (z *zooKeeper) enter(t *testing.T, path string, acl []zk.ACL, m *fakeMaster, hostname string) *zk.Conn {
	recording := recordedZnode(t)
	var old struct{ Port json.Number }
	must(t, json.Unmarshal([]byte(recording), &old))
	_, port, _ := net.SplitHostPort(m.Listener.Addr().String())
	return z.write(t, path, acl,
		strings.NewReplacer(old.Port.String(), port, `"hostname": "127.0.0.1"`, `"hostname": "`+hostname+`"`).Replace(recording))
}

func (z *zooKeeper) write(t *testing.T, path string, acl []zk.ACL, data string) *zk.Conn {
	conn, _, err := zk.Connect([]string{z.address}, 40*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	must(t, err)
	t.Cleanup(conn.Close)
	must(t, conn.AddAuth("digest", []byte("ana:"+secret)))
	if exists, _, _ := conn.Exists(path); !exists {
		for _, znode := range []string{path, path + "/log_replicas"} {
			_, err = conn.Create(znode, nil, zk.FlagPersistent, acl)
			must(t, err)
		}
	}
	_, err = conn.Create(path+"/json.info_", []byte(data), zk.FlagEphemeralSequential, acl)
	must(t, err)
	return conn
}

// await passes over failed attempts until one has the cause.
func (r *running) await(t *testing.T, cause string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; {
		got := take(t, r.causes).Error()
		wantNoSecret(t, got)
		if strings.Contains(got, cause) {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("the cause is still %q, want %q", got, cause)
		}
	}
}

// reach passes over failed attempts until the client subscribes to m.
func (r *running) reach(t *testing.T, m *fakeMaster) (*fakeStream, *Subscription) {
	t.Helper()
	var last error
	for deadline := time.After(time.Minute); ; {
		select {
		case last = <-r.causes:
		case s := <-m.streams:
			s.send(subscribed(time.Hour))
			return s, take(t, r.subs)
		case <-deadline:
			t.Fatalf("no SUBSCRIBE came; the last cause is %v", last)
		}
	}
}

func TestZooKeeper(t *testing.T) {
	z := &zooKeeper{address: testport.Address(t)}
	z.start(t)
	open := zk.WorldACL(zk.PermAll)

	t.Run("follows the leader", func(t *testing.T) {
		c := run(t, nil, "zk://"+hangingUp(t), z.address+"/follow")
		c.await(t, "no master is registered under /follow")
		first, second, third := newMaster(t, accept), newMaster(t, accept), newMaster(t, accept)
		defer c.stop()
		leads := z.enter(t, "/follow", open, first, "m1.invalid")
		s, _ := c.reach(t, first)
		next := z.enter(t, "/follow", open, second, "m2.invalid")
		last := z.enter(t, "/follow", open, third, "m3.invalid")
		c.wantAlive(t, s)

		// The first keeps its stream open, as one that is cut off would.
		leads.Close()
		c.wantCause(t, "ZooKeeper names a new leader, "+second.Listener.Addr().String())
		s, sub := c.grant(t, second)
		equal(t, "the framework's ID", s.call.FrameworkID.GetValue(), "fw")
		equal(t, "accepted", take(t, send(sub, protos.Call_REVIVE)), true)

		last.Close()
		next.Close()
		awaitProblem(t, c, "no master is registered")
		c.wantAlive(t, s)
		close(s.bytes)
		c.wantCause(t, "closed the stream")
		c.wantCause(t, "no master is registered")
		equal(t, "connections to the master that never led", third.connections.Load(), 0)
		equal(t, "subscriptions", c.Subscriptions(), 2)
	})

	t.Run("digest, TLS and a principal", func(t *testing.T) {
		issuer, ca := newAuthority(t)
		m := guardedMaster(t)
		startTLS(t, m.Server, certify(t, x509.Certificate{DNSNames: []string{"m1.invalid"}}, issuer))
		z.enter(t, "/closed", zk.DigestACL(zk.PermAll, "ana", secret), m, "m1.invalid")
		run(t, nil, "zk://"+z.address+"/closed").await(t, "not allowed to read /closed")
		run(t, nil, "zk://bo:"+secret+"@"+z.address+"/closed").await(t, "not allowed to read /closed")
		config := signedIn("zk+https://ana:" + secret + "@" + z.address + "/closed")
		config.CA = ca
		_, sub := runWith(t, nil, config).reach(t, m)
		equal(t, "master", sub.Master(), m.URL)
		equal(t, "accepted", take(t, send(sub, protos.Call_REVIVE)), true)
	})

	t.Run("credentials stay with the leader", func(t *testing.T) {
		stranger, m := unreached(t), unstartedMaster(t, accept)
		m.Config.Handler = redirectTo(&stranger)
		m.Start()
		z.enter(t, "/redirect", open, m, "m1.invalid")
		runWith(t, nil, signedIn("zk://"+z.address+"/redirect")).await(t, "gets no credentials")
	})

	t.Run("a new leader still points at the old", func(t *testing.T) {
		old, m := unreached(t), unstartedMaster(t, accept)
		m.Config.Handler = redirectTo(&old)
		m.Start()
		z.enter(t, "/behind", open, m, "m1.invalid")
		run(t, nil, "zk://"+z.address+"/behind").await(t, "still redirects")
	})

	t.Run("garbled znode", func(t *testing.T) {
		z.write(t, "/garbled", open, "<html>")
		run(t, nil, "zk://"+z.address+"/garbled").await(t, "does not describe a master")
	})

	t.Run("outlives ZooKeeper and its data", func(t *testing.T) {
		first, second := newMaster(t, accept), newMaster(t, accept)
		z.enter(t, "/outage", open, first, "m1.invalid")
		c := run(t, nil, "zk://"+z.address+"/outage")
		s, _ := c.reach(t, first)
		z.stop()
		awaitProblem(t, c, "refused")
		c.wantAlive(t, s)
		close(s.bytes)
		c.wantCause(t, "closed the stream")
		c.grant(t, first)

		z.start(t)
		z.enter(t, "/outage", open, second, "m2.invalid")
		c.wantCause(t, "names a new leader")
		c.grant(t, second)
	})
}

// awaitProblem waits until the client has noticed something that its handlers are not told.
func awaitProblem(t *testing.T, c *running, want string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		if _, problem := c.election.current(t.Context()); strings.Contains(fmt.Sprint(problem), want) {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("the problem is %v, want %q", problem, want)
		}
	}
}
