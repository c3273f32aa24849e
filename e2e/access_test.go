package e2e

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tender/tender/client"
)

// outcome runs cmd with more variables, and returns all that it printed.
func outcome(t *testing.T, status int, cmd *exec.Cmd, env ...string) string {
	t.Helper()
	cmd.Env = append(cmd.Env, env...)
	p := start(t, cmd)
	if got := p.wait(); got != status {
		t.Fatalf("tender %q: exit status %d, want %d", cmd.Args[1:], got, status)
	}
	return p.output()
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q is not in:\n%s", want, text)
	}
}

// grant returns the variable that carries a new token of dir/tokens.
func grant(t *testing.T, dir, user, level string) string {
	t.Helper()
	token, err := command(t, dir, "token", user, "--level", level, "--tokens", "tokens").Output()
	check(t, err)
	return "TENDER_TOKEN=" + strings.TrimSuffix(string(token), "\n")
}

// writeCertificate writes dir/cert.pem, which is its own authority, and dir/key.pem.
func writeCertificate(t *testing.T, dir string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "cert.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}

func TestTokensAndTLSAreReadAgainAtSIGHUP(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:256")
	args := []string{"server", "--master", c.master, "--data-dir", "state", "--listen", "127.0.0.1:0", "--tokens", "tokens", "--tls-cert", "cert.pem", "--tls-key", "key.pem"}
	contains(t, outcome(t, 1, command(t, c.dir, args...)), "there is no token file")
	admin, ana := grant(t, c.dir, "op", "admin"), grant(t, c.dir, "ana", "read")
	writeCertificate(t, c.dir)
	s := connect(start(t, command(t, c.dir, args...)), `api=(https://\S+) `)
	status := func(exit int, env ...string) string {
		t.Helper()
		return outcome(t, exit, s.cli("status", "--ca", "cert.pem"), env...)
	}

	contains(t, outcome(t, 1, s.cli("status"), admin), "is not trusted")
	contains(t, status(1, admin, "TENDER_ADDR="+strings.Replace(s.addr, "https", "http", 1)), "https://")
	contains(t, status(1), "Set TENDER_TOKEN")
	check(t, os.WriteFile(filepath.Join(c.dir, "mine"), []byte("\ufeff"+strings.TrimPrefix(ana, "TENDER_TOKEN=")+"\r\n"), 0o600))
	status(0, "TENDER_TOKEN_FILE=mine")
	contains(t, outcome(t, 1, s.cli("run", "--", "true"), ana, "TENDER_CA=cert.pem"), "level submit")
	contains(t, outcome(t, 0, s.cli("run", "--", "echo", "over", "TLS"), admin, "TENDER_CA=cert.pem"), "over TLS")

	bo := grant(t, c.dir, "bo", "submit")
	outcome(t, 0, s.cli("token", "--revoke", "ana", "--tokens", "tokens"))
	if list := outcome(t, 0, s.cli("token", "--list"), "TENDER_TOKENS=tokens"); !strings.Contains(list, " bo ") || strings.Contains(list, " ana ") {
		t.Errorf("the list:\n%s", list)
	}
	writeCertificate(t, c.dir)
	check(t, s.cmd.Process.Signal(syscall.SIGHUP))
	s.await(`(?s)read the certificate.*read the certificate`)
	status(0, bo)
	contains(t, status(1, ana), "revoked")

	for _, name := range []string{"tokens", "key.pem"} {
		check(t, os.WriteFile(filepath.Join(c.dir, name), []byte("broken\n"), 0o600))
	}
	check(t, s.cmd.Process.Signal(syscall.SIGHUP))
	s.await(`(?s)old tokens stay.*tokens:1: .*old certificate stays`)
	status(0, bo)
	status(1, ana)
	if strings.Contains(s.output(), strings.TrimPrefix(admin, "TENDER_TOKEN=")) {
		t.Error("a token is in the log")
	}
}

func TestDevWithTokensAppliesItsJobsAndHidesCredentialsFromTasks(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	admin := grant(t, dir, "op", "admin")
	check(t, os.WriteFile(filepath.Join(dir, "job.yaml"), []byte(`{name: peek, kind: batch, command: 'echo "[$TENDER_TOKEN]"'}`), 0o600))
	cmd := command(t, dir, "dev", "--listen", "127.0.0.1:0", "--tokens", "tokens", "-f", "job.yaml")
	cmd.Env = append(cmd.Env, admin)
	s := connect(start(t, cmd), `API +(http://\S+)\n`)
	outcome(t, 1, s.cli("status"))
	contains(t, outcome(t, 0, s.cli("logs", "-f", "peek"), admin), "[]")
}

func TestASecretReachesItsTaskAndNothingElse(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:256")
	s := c.startServer()
	value := "s3cr3t-" + rand.Text()
	set := s.cli("secret", "set", "db")
	set.Stdin = strings.NewReader(value + "\r\n")
	seen := outcome(t, 0, set) + outcome(t, 2, s.cli("secret", "set", "db", value))

	// The task that gets it is launched by a server that has had to read it from the store.
	s.stop(syscall.SIGKILL)
	seen += s.output()
	s = c.startServer()
	job := fmt.Sprintf(`{name: app, ports: [{name: http}], secrets: {DB: db}, command: 'printf %%s "$DB" > %s/got; echo $$ > %[1]s/pid; exec sleep 1000'}`, c.dir)
	check(t, os.WriteFile(filepath.Join(c.dir, "app.yaml"), []byte(job), 0o600))
	seen += outcome(t, 0, s.cli("plan", "-f", "app.yaml", "-o", "json")) + outcome(t, 0, s.cli("apply", "-f", "app.yaml"))
	awaitPID(t, filepath.Join(c.dir, "pid"))
	if got := readFile(t, filepath.Join(c.dir, "got")); got != value {
		t.Fatalf("the task got %q, want %q", got, value)
	}
	contains(t, outcome(t, 1, s.cli("secret", "delete", "db")), "app")
	contains(t, outcome(t, 0, s.cli("secret", "list")), "db ")

	s.tender("restart", "app")
	events := s.tender("events")
	contains(t, events, "secret.set")
	seen += events + s.tender("history", "app")

	tasks, err := s.Tasks(t.Context(), client.TaskQuery{})
	check(t, err)
	for _, path := range []string{
		"/metrics", "/v1/secrets", "/v1/status", "/v1/agents", "/v1/jobs", "/v1/jobs/app", "/v1/jobs/app/why", "/v1/tasks", "/v1/tasks/" + tasks[0].ID,
		"/v1/jobs/app/history", "/v1/events?after=0&follow=false", "/v1/discovery/prometheus", "/v1/discovery/traefik",
	} {
		resp, err := http.Get(s.addr + path)
		check(t, err)
		body, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if err != nil || resp.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s, %v", path, resp.Status, err)
		}
		seen += string(body)
	}
	seen += s.tender("logs", "app") + s.tender("logs", "--stderr", "app") + s.tender("plan", "-f", "app.yaml")
	s.stop(syscall.SIGTERM)
	seen += s.output()
	stored, err := filepath.Glob(filepath.Join(c.dir, "state", "*"))
	if err != nil || len(stored) < 2 {
		t.Fatalf("the store and its key: %q, %v", stored, err)
	}
	for _, path := range stored {
		seen += readFile(t, path)
	}
	// In base64 the value has three spellings, by where it starts.
	for _, form := range []string{value, base64Of(value), base64Of(value[1:]), base64Of(value[2:])} {
		if at := strings.Index(seen, form); at >= 0 {
			t.Errorf("the value shows after %q", seen[max(at-200, 0):at])
		}
	}

	check(t, os.Remove(filepath.Join(c.dir, "state", "secrets.key")))
	p := c.launchServer()
	if p.wait() != 1 {
		t.Error("the server does not fail without its key")
	}
	contains(t, p.output(), "secrets.key is missing")
}

func TestSchedulingGoesOnWhileConnectionsAreRefused(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:256")
	s := c.startServer()
	pidFile := filepath.Join(c.dir, "pid")
	s.apply(`{name: web, command: 'echo $$ > %s; exec sleep 1000'}`, pidFile)
	first := awaitPID(t, pidFile)
	var held []net.Conn
	for range 1100 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.addr, "http://"))
		check(t, err)
		held = append(held, conn)
	}
	s.await("refusing connections")

	check(t, os.Remove(pidFile))
	check(t, syscall.Kill(first, syscall.SIGKILL))
	if awaitPID(t, pidFile) == first {
		t.Error("the task was not replaced")
	}
	for _, conn := range held {
		conn.Close()
	}
	eventually(t, func() error { return s.cli("status").Run() })
}

func base64Of(text string) string {
	return base64.StdEncoding.EncodeToString([]byte(text[:len(text)/3*3]))
}

func TestLogsDoNotFollowALinkOutOfTheSandbox(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:256")
	s := c.startServer()
	check(t, os.WriteFile(filepath.Join(c.dir, "outside"), []byte("not a log"), 0o600))
	s.apply(`{name: link, kind: batch, command: 'echo fine >&2; ln -sf %s/outside stdout'}`, c.dir)
	id := s.awaitState("link", client.Succeeded)[0].ID
	if chunk, err := s.Logs(t.Context(), id, client.Stderr, 0); err != nil || !bytes.Contains(chunk.Data, []byte("fine")) {
		t.Fatalf("stderr: %q, %v", chunk.Data, err)
	}
	for _, try := range [][2]string{{id, "stdout"}, {id, "../../../../../../../outside"}, {id + "/../..", "stderr"}} {
		if chunk, err := s.Logs(t.Context(), try[0], client.Stream(try[1]), 0); err == nil {
			t.Errorf("%q gave %q", try, chunk.Data)
		}
	}
}
