//go:build mesos && linux

package e2e

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/testport"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

var mesosDir = flag.String("mesos", "", "the `folder` with mesos-master, mesos-agent and the programs that an agent starts")

func init() {
	startMesos = func(t *testing.T, dir string) cluster {
		m := newMesos(t, dir)
		m.startMaster()
		m.startAgents()
		return m.cluster
	}
}

// mesos is Apache Mesos on loopback. It isolates nothing, and so needs neither root nor cgroups.
type mesos struct {
	cluster
	agent map[string]*daemon
	// env has more variables for masters and agents.
	env []string
}

// daemon is a master or an agent, which may be stopped and started again.
type daemon struct {
	*process
	address string
	start   func()
}

func (d *daemon) signal(signal syscall.Signal) { check(d.t, d.cmd.Process.Signal(signal)) }

func newMesos(t *testing.T, dir string) *mesos {
	t.Helper()
	if !filepath.IsAbs(*mesosDir) {
		t.Fatal("name the folder of Mesos's programs: make test-mesos MESOS=DIR")
	}
	m := &mesos{cluster: cluster{t: t, dir: dir}, agent: map[string]*daemon{}}
	m.executorBytes = m.measureExecutors
	t.Cleanup(func() { m.killTasks("") })
	return m
}

func (m *mesos) startDaemon(name string, flags ...string) *daemon {
	m.t.Helper()
	port := testport.Block(m.t)
	d := &daemon{address: fmt.Sprint("127.0.0.1:", port)}
	d.start = func() {
		cmd := program(m.dir, filepath.Join(*mesosDir, name), append(flags, "--ip=127.0.0.1", fmt.Sprint("--port=", port))...)
		// An agent passes this on, or its executors would listen on all addresses.
		cmd.Env = append(append(cmd.Env, "LIBPROCESS_IP=127.0.0.1"), m.env...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		p := start(m.t, cmd)
		m.t.Cleanup(func() { p.stop(syscall.SIGKILL) }) // it may be frozen
		d.process = p
	}
	d.start()
	return d
}

// startMaster makes the new master the cluster's, once it listens.
func (m *mesos) startMaster(flags ...string) *daemon {
	m.t.Helper()
	d := m.startDaemon("mesos-master", append(flags, "--hostname=127.0.0.1", "--work_dir="+m.t.TempDir())...)
	d.await(`Master \S+ .*started on`)
	m.master, m.operator = "http://"+d.address, "http://"+d.address
	return d
}

// startAgents starts those of agents.yaml, and waits until the master has them.
func (m *mesos) startAgents(flags ...string) {
	m.t.Helper()
	agents, err := agentfile.Read("agents.yaml", []byte(readFile(m.t, filepath.Join(m.dir, "agents.yaml"))))
	check(m.t, err)
	for _, agent := range agents {
		dir := m.agentDir(agent.Hostname)
		m.agent[agent.Hostname] = m.startDaemon("mesos-agent", slices.Concat(flags, describe(agent), []string{
			"--master=" + strings.TrimPrefix(m.master, "http://"),
			"--work_dir=" + dir + "/work", "--runtime_dir=" + dir + "/run", "--fetcher_cache_dir=" + dir + "/cache",
			"--launcher_dir=" + *mesosDir, "--launcher=posix", "--isolation=posix/cpu,posix/mem", "--no-systemd_enable_support",
			"--registration_backoff_factor=100ms", "--executor_reregistration_timeout=10secs",
			"--gc_disk_headroom=0",     // or a nearly full disk would cost the sandboxes
			"--recovery_timeout=2mins", // after which executors end by themselves, should the tests be killed
		})...)
	}
	for _, d := range m.agent {
		d.await("Registered with master")
	}
	m.awaitAgents(len(agents))
}

func (m *mesos) agentDir(hostname string) string { return filepath.Join(m.dir, "agents", hostname) }

// describe returns the flags that say what an agent is and has.
func describe(agent agentfile.Agent) []string {
	// What is not named, Mesos takes from the machine.
	resources := agent.Resources.String()
	if agent.Resources.Scalars().Get("disk") == 0 {
		resources += ";disk:0"
	}
	if len(agent.Resources.Ports()) == 0 {
		resources += ";ports:[]"
	}
	var attributes []string
	for _, a := range agent.Attributes {
		attributes = append(attributes, a.Name+":"+offers.AttributeText(a))
	}
	return []string{"--hostname=" + agent.Hostname, "--resources=" + resources, "--attributes=" + strings.Join(attributes, ";")}
}

// awaitAgents waits until the master has so many active agents.
func (m *mesos) awaitAgents(want int) {
	m.t.Helper()
	eventually(m.t, func() error {
		body, err := callOperator(m.operator, `{"type":"GET_AGENTS"}`)
		if err != nil {
			return err
		}
		var reply protos.MasterResponse
		check(m.t, json.Unmarshal(body, &reply))
		active := slices.DeleteFunc(reply.GetAgents.Agents, func(a protos.MasterResponse_GetAgents_Agent) bool { return !a.Active })
		if len(active) != want {
			return fmt.Errorf("%d agents are active, not %d", len(active), want)
		}
		return nil
	})
}

// inSandboxes returns the executors and tasks of an agent, or with "" of all. They outlive their
// agent and lead sessions of their own, so they are known by their directory, or the sandbox in their environment.
func (m *mesos) inSandboxes(hostname string) []procfs.Proc {
	dir := m.agentDir(hostname) + "/"
	all, err := procfs.AllProcs()
	check(m.t, err)
	return slices.DeleteFunc(all, func(p procfs.Proc) bool {
		cwd, _ := p.Cwd() // one that has ended has neither
		environment, _ := p.Environ()
		return !strings.HasPrefix(cwd, dir) && !slices.ContainsFunc(environment, func(v string) bool { return strings.HasPrefix(v, "MESOS_SANDBOX="+dir) })
	})
}

func (m *mesos) killTasks(hostname string) {
	eventually(m.t, func() (left error) {
		for _, p := range m.inSandboxes(hostname) {
			left = errors.Join(fmt.Errorf("process %d still runs", p.PID), syscall.Kill(p.PID, syscall.SIGKILL))
		}
		return left
	})
}

func (m *mesos) measureExecutors() (bytes float64) {
	for _, p := range m.inSandboxes("") {
		if stat, err := p.Stat(); err == nil && strings.HasPrefix(stat.Comm, "mesos-") {
			bytes += float64(stat.ResidentMemory())
		}
	}
	return bytes
}
