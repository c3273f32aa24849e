//go:build mesos && linux

package e2e

import (
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/testport"
)

// startZooKeeper starts Debian's server, and returns its address once it serves.
func startZooKeeper(t *testing.T) string {
	dir, port := t.TempDir(), testport.Block(t)
	writeFile(t, dir, "zoo.cfg", fmt.Sprintf("dataDir=%s\nclientPortAddress=127.0.0.1\nclientPort=%d\nadmin.enableServer=false\nforceSync=no\n", dir, port))
	java := program(dir, "java", "-Xmx128m", "-XX:TieredStopAtLevel=1", "-cp", "/usr/share/java/zookeeper.jar",
		"org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg")
	java.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	start(t, java)
	address := fmt.Sprint("127.0.0.1:", port)
	eventually(t, func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		defer conn.Close()
		check(t, conn.SetDeadline(time.Now().Add(time.Second))) // while it starts, it may never answer
		fmt.Fprint(conn, "srvr")
		if reply, _ := io.ReadAll(conn); !strings.Contains(string(reply), "Mode: standalone") {
			return fmt.Errorf("ZooKeeper says %q", reply)
		}
		return nil
	})
	return address
}

func TestMastersFailOver(t *testing.T) {
	t.Parallel()
	m := newMesos(t, t.TempDir())
	writeAgents(t, m.dir, "cpus:2;mem:1024;disk:100")
	zk := "zk://" + startZooKeeper(t) + "/mesos"
	var masters []*daemon
	var addresses []string
	for range 3 {
		master := m.startMaster("--zk="+zk, "--quorum=2")
		masters, addresses = append(masters, master), append(addresses, master.address)
	}
	m.master = zk
	m.startAgents()
	s := m.startServer("--roles", "prod")
	m.master = strings.Join(addresses, ",")
	listed := m.startServer("--name", "listed", "--data-dir", "listed")
	undisturbed, listedUndisturbed := m.sleeper(s, "web"), m.sleeper(listed, "other")
	s.apply(database)
	s.awaitStarts(1)
	id := s.status().FrameworkID

	// A frozen leader leaves its streams open, so that only ZooKeeper or missing heartbeats tell.
	for round, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		name := fmt.Sprint("across", round)
		s.apply(`{name: %s, kind: batch, command: "cd '%s'; echo $$ > %[1]s.pid; until [ -e %[1]s ]; do sleep 0.1; done"}`, name, m.dir)
		awaitPID(t, filepath.Join(m.dir, name+".pid"))
		old := masters[slices.IndexFunc(addresses, func(address string) bool { return strings.Contains(s.status().Master, address) })]
		old.signal(signal)
		writeFile(t, m.dir, name, "")
		s.awaitTasks(name, "a1 TASK_FINISHED")
		s.tender("restart", "db", "--wait")
		s.awaitStarts(round + 2)
		undisturbed(s)

		old.stop(syscall.SIGKILL)
		old.start()
		listed.tender("run", "--", "true")
		listedUndisturbed(listed)
	}
	if status := s.status(); status.FrameworkID != id || len(status.UnknownTasks) > 0 {
		t.Errorf("the framework was %s, and now: %+v", id, status)
	}
}

func TestMasterReturnsBeforeItsAgent(t *testing.T) {
	t.Parallel()
	m := newMesos(t, t.TempDir())
	writeAgents(t, m.dir, "cpus:1;mem:1024;disk:100", "a1", "a2")
	master := m.startMaster()
	m.startAgents()
	s := m.startServer("--usage-interval", "1s", "--roles", "prod")
	m.onFirstAgent(s)
	s.tender("drain", "a2")
	s.apply(database)
	s.awaitState("db", client.Healthy)
	s.tender("undrain", "a2")
	for _, d := range []*daemon{master, m.agent["a1"], m.agent["a2"]} {
		d.stop(syscall.SIGKILL)
	}
	master.start()
	m.agent["a2"].start()

	// The master gives no answer about the tasks on a1, which holds up no other work.
	s.awaitOutput("agents", `^a1 +inactive `, `^a2 +active `)
	s.tender("run", "--", "true")
	m.agent["a1"].start()
	s.awaitReady()
	for _, job := range []string{"web", "once", "db"} {
		s.awaitTasks(job, "a1 TASK_RUNNING")
	}
	s.tender("restart", "db", "--wait")
	s.awaitStarts(2)
}

func TestMesosAsksForCredentials(t *testing.T) {
	t.Parallel()
	m := newMesos(t, t.TempDir())
	writeAgents(t, m.dir, "cpus:1;mem:1024;disk:100")
	for name, secret := range map[string]string{"master": "of-masters", "agent": "of-agents"} {
		writeFile(t, m.dir, name+".secret", secret+"\n")
		writeFile(t, m.dir, name+".json", fmt.Sprintf(`{"credentials":[{"principal":"tender","secret":%q},{"principal":"op","secret":"op"}]}`, secret))
	}
	master := m.startMaster("--credentials="+m.dir+"/master.json", "--authenticate_http_frameworks", "--http_framework_authenticators=basic",
		"--authenticate_http_readwrite", "--authenticate_http_readonly")
	m.operator = "http://op:op@" + master.address
	m.startAgents("--http_credentials="+m.dir+"/agent.json", "--authenticate_http_readonly")

	for _, flags := range [][]string{nil, {"--mesos-principal", "tender", "--mesos-secret-file", "agent.secret"}} {
		refused := m.startServer(flags...)
		refused.await(`not subscribed.*401`)
		refused.stop(syscall.SIGTERM)
	}

	flags := []string{"--usage-interval", "1s", "--roles", "prod", "--mesos-principal", "tender", "--mesos-secret-file", "master.secret"}
	s := m.startServer(flags...)
	s.awaitOutput("agents", `^a1 +active `)
	s.apply(database)
	s.awaitState("db", client.Healthy)
	s.await(`a usage poll failed.*401`)
	contains(t, s.exits(1, "logs", "db"), "401")
	s.stop(syscall.SIGTERM)

	s = m.startServer(append(flags, "--agent-principal", "tender", "--agent-secret-file", "agent.secret")...)
	s.awaitStarts(1)
	s.awaitOutput("usage db", `^mem +[0-9.]+[KM]iB `)
	s.tender("delete", "db", "--wait")
	s.tender("volume", "destroy", "db", "0")
	s.awaitText("/v1/volumes", `"volumes":[]`)
	s.stop(syscall.SIGTERM)

	writeFile(t, m.dir, "op.secret", "op")
	m.launchServer("--mesos-principal", "op", "--mesos-secret-file", "op.secret").await(`Changing framework's principal is not allowed`)
}

func TestMesosSpeaksTLS(t *testing.T) {
	t.Parallel()
	m := newMesos(t, t.TempDir())
	writeAgents(t, m.dir, "cpus:1;mem:1024")
	outcome(t, 0, program(m.dir, "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key.pem", "-out", "cert.pem",
		"-subj", "/CN=mesos", "-addext", "subjectAltName=IP:127.0.0.1"))
	// Plain HTTP stays open for executors and the test's own calls. The ciphers are Mesos's default ones.
	m.env = []string{"LIBPROCESS_SSL_ENABLED=1", "LIBPROCESS_SSL_SUPPORT_DOWNGRADE=1", "LIBPROCESS_SSL_KEY_FILE=key.pem", "LIBPROCESS_SSL_CERT_FILE=cert.pem"}
	master := m.startMaster()
	m.startAgents()
	m.master = "https://" + master.address
	s := m.startServer("--mesos-ca", "cert.pem")
	s.await("msg=subscribed")
	if got := s.tender("run", "--timeout", patience.String(), "--", "echo", "over TLS"); got != "over TLS\n" {
		t.Errorf("got %q", got)
	}
}
