//go:build ci

package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tender/tender/client"
)

const raftPort = "7051"

func init() {
	transport := http.DefaultTransport.(*http.Transport)
	// The containers are not on loopback, so the environment's proxy would get their requests.
	transport.Proxy, transport.MaxIdleConnsPerHost = nil, burst
}

// fleet is three replicas and a local cluster, each in a container, on a network that leads nowhere else.
type fleet struct {
	t *testing.T
	// name is that of the network, the image and the containers' label.
	name string
	// dir is at the same path in all containers.
	dir, token string
	cluster    string
	boxes      []*box
	// frameworkID is the first that any replica has named.
	frameworkID string
}

// box is a replica in a container. Its IP address may change with each start.
type box struct {
	*fleet
	host, container, ip string
	pid                 int
	api                 atomic.Pointer[client.Client]
}

func (b *box) String() string  { return b.host }
func (b *box) address() string { return b.host + ":" + raftPort }

// run returns all that a program has printed, which must succeed.
func (f *fleet) run(program string, args ...string) string {
	f.t.Helper()
	out, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		f.t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

func startFleet(t *testing.T) *fleet {
	f := &fleet{t: t, name: "tender-chaos-" + strings.ToLower(rand.Text()[:8]), dir: t.TempDir()}
	_, f.token, _ = strings.Cut(grant(t, f.dir, "olga", "admin"), "=")
	outcome(t, 0, command(t, f.dir, "replicas", "key", "raft.key"))
	writeFile(t, f.dir, "agents.yaml", `agents: [{hostname: a, count: 2, resources: "cpus:64;mem:65536"}]`)
	f.removeAtEnd()

	// The programs and their libraries are this machine's, so the image needs only a user.
	root, archive := t.TempDir(), filepath.Join(t.TempDir(), "image.tar")
	check(t, os.Mkdir(filepath.Join(root, "etc"), 0o755))
	writeFile(t, root, "etc/passwd", "root:x:0:0::/:/bin/sh\n")
	f.run("tar", "-cf", archive, "-C", root, "etc")
	f.run("docker", "import", archive, f.name)
	f.run("docker", "network", "create", "--internal", f.name)

	f.cluster = f.create("mesos", "local-cluster", "--listen", "0.0.0.0:5050", "--data-dir", "cluster", "--agents", "agents.yaml")
	f.run("docker", "start", f.cluster)
	var peers []string
	for _, host := range []string{"r1", "r2", "r3"} {
		b := &box{fleet: f, host: host}
		f.boxes, peers = append(f.boxes, b), append(peers, b.address())
	}
	for _, b := range f.boxes {
		b.container = f.create(b.host, "server", "--master", "mesos:5050", "--data-dir", b.host, "--listen", ":7050", "--tokens", "tokens",
			"--raft", b.address(), "--raft-listen", ":"+raftPort, "--peers", strings.Join(peers, ","), "--raft-key", "raft.key")
	}
	f.start(f.boxes...)
	f.awaitReady()
	return f
}

// removeAtEnd leaves that to a process which outlives the test's, also at a timeout or Ctrl-C.
func (f *fleet) removeAtEnd() {
	janitor := exec.Command("sh", "-c", `read _
		docker ps -aq --filter "label=$0" | xargs -r docker rm -f && docker network rm "$0"; left=$?
		docker rmi "$0" && rm -r "$1" && exit $left`, f.name, f.dir)
	janitor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := janitor.StdinPipe()
	check(f.t, err)
	check(f.t, janitor.Start())
	f.t.Cleanup(func() {
		if err := errors.Join(lifeline.Close(), janitor.Wait()); err != nil {
			f.t.Errorf("cannot remove the containers, network and image %s: %v", f.name, err)
		}
	})
}

// create makes a container for a command of tender, whose last words are shown if the test fails.
func (f *fleet) create(host string, args ...string) (container string) {
	container = f.name + "-" + host
	options := []string{
		"create", "--name", container, "--label", f.name, "--network", f.name, "--network-alias", host,
		// Or the name of one that is stopped would be looked up outside, and for long.
		"--dns", "127.0.0.1", "--dns-opt", "timeout:1", "--dns-opt", "attempts:1",
		"--env", raceOptions, "--env", "PATH=/usr/bin:/bin", "--workdir", f.dir, "--volume", f.dir + ":" + f.dir,
	}
	system, err := filepath.Glob("/lib*")
	check(f.t, err)
	for _, dir := range append(system, "/bin", "/usr", binDir) {
		options = append(options, "--volume", dir+":"+dir+":ro")
	}
	f.run("docker", slices.Concat(options, []string{f.name, filepath.Join(binDir, "tender")}, args)...)
	f.t.Cleanup(func() {
		log := f.run("docker", "logs", container)
		for _, alarm := range []string{"DATA RACE", "panic"} {
			if _, rest, found := strings.Cut(log, alarm); found {
				f.t.Errorf("%s: %s%.5000s", host, alarm, rest)
			}
		}
		if lines := strings.Split(log, "\n"); f.t.Failed() {
			f.t.Logf("%s:\n%s", host, strings.Join(lines[max(0, len(lines)-40):], "\n"))
		}
	})
	return container
}

// docker runs a command, such as "kill", on containers.
func (f *fleet) docker(command string, boxes ...*box) string {
	f.t.Helper()
	args := strings.Fields(command)
	for _, b := range boxes {
		args = append(args, b.container)
	}
	return f.run("docker", args...)
}

func (f *fleet) start(boxes ...*box) {
	f.t.Helper()
	f.docker("start", boxes...)
	for _, b := range boxes {
		found := f.run("docker", "inspect", "--format", "{{.State.Pid}} {{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", b.container)
		if _, err := fmt.Sscan(found, &b.pid, &b.ip); err != nil {
			f.t.Fatalf("%s has ended at its start", b)
		}
		api, err := client.New(b.ip+":7050", client.WithToken(f.token))
		check(f.t, err)
		b.api.Store(api)
	}
}

// iptables changes the rules of this container's own network namespace.
func (b *box) iptables(args ...string) {
	b.t.Helper()
	b.run("nsenter", append([]string{"--target", strconv.Itoa(b.pid), "--net", "iptables", "--wait"}, args...)...)
}

func (b *box) drop(from *box) { b.iptables("-A", "INPUT", "-s", from.ip, "-j", "DROP") }

func (f *fleet) heal() {
	for _, b := range f.boxes {
		b.iptables("-F", "INPUT")
	}
}

// deafen drops the packets that come from others. That stalls all TCP with them, whoever has opened it.
func (b *box) deafen(others ...*box) {
	for _, other := range others {
		b.drop(other)
	}
	b.awaitView(false, others...)
}

// refuse resets the connections that others open, or have opened. Its own calls to them still work.
func (b *box) refuse(others ...*box) {
	for _, other := range others {
		b.iptables("-A", "INPUT", "-s", other.ip, "-p", "tcp", "--dport", raftPort, "-j", "REJECT", "--reject-with", "tcp-reset")
	}
	for _, other := range others {
		other.awaitView(false, b)
	}
	b.awaitView(true, others...)
}

func (f *fleet) but(b *box) []*box {
	return slices.DeleteFunc(slices.Clone(f.boxes), func(other *box) bool { return other == b })
}

// view returns what this replica finds out about another, or about itself.
func (b *box) view(other *box) (client.Replica, error) {
	list, err := b.api.Load().Replicas(b.t.Context())
	for _, r := range list.Replicas {
		if r.Address == other.address() {
			return r, nil
		}
	}
	return client.Replica{}, errors.Join(fmt.Errorf("%s does not list %s", b, other), err)
}

func (b *box) awaitView(reachable bool, others ...*box) {
	b.t.Helper()
	for _, other := range others {
		eventually(b.t, func() error {
			r, err := b.view(other)
			if err == nil && (r.State != "unreachable") != reachable {
				return fmt.Errorf("%s finds %s %s", b, other, r.State)
			}
			return err
		})
	}
}

// leader waits until one of these leads and has reconciled.
func (f *fleet) leader(among ...*box) (leader *box) {
	f.t.Helper()
	eventually(f.t, func() error {
		for _, leader = range among {
			status, err := leader.api.Load().Status(f.t.Context())
			if f.frameworkID == "" {
				f.frameworkID = status.FrameworkID
			}
			if status.FrameworkID != f.frameworkID && (status.FrameworkID != "" || status.Subscribed) || len(status.UnknownTasks) > 0 {
				f.t.Fatalf("%s has lost the framework %s, or tasks of it: %+v", leader, f.frameworkID, status)
			}
			if err == nil && status.Leader && status.Reconciled {
				return nil
			}
		}
		return fmt.Errorf("none of %s leads", among)
	})
	return leader
}

func (f *fleet) awaitReady() {
	f.t.Helper()
	for _, b := range f.boxes {
		eventually(f.t, func() error {
			resp, err := http.Get("http://" + b.ip + ":7050/readyz")
			if err != nil {
				return err
			}
			if resp.Body.Close(); resp.StatusCode != http.StatusOK {
				return fmt.Errorf("%s is not ready", b)
			}
			return nil
		})
	}
}
