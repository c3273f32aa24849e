package executor

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/tender/tender/protos"
)

// prober is how a check reaches its task.
type prober struct {
	address func() (string, error) // Empty for loopback.
	start   func(*protos.CommandInfo) (pid int, err error)
}

// healthCheck runs one probe at a time. The supervisor's loop calls begin when
// it is due, and judge with each result.
type healthCheck struct {
	check  *protos.HealthCheck
	log    *os.File
	task   prober
	due    <-chan time.Time
	result chan error

	started  time.Time
	passed   bool
	failures uint32
	pid      int
	timeout  *time.Timer
}

// newHealthCheck returns one that is never due if check is nil.
func newHealthCheck(check *protos.HealthCheck, log *os.File, task prober) *healthCheck {
	h := &healthCheck{check: check, log: log, task: task, started: time.Now(), result: make(chan error, 1)}
	if check != nil {
		h.due = time.After(duration(check.GetDelaySeconds()))
	}
	return h
}

const century = 100 * 365 * 24 * time.Hour

func duration(seconds float64) time.Duration {
	return time.Duration(min(seconds, century.Seconds()) * float64(time.Second))
}

func (h *healthCheck) stop() {
	h.due, h.result = nil, nil
}

func (h *healthCheck) begin() {
	limit := duration(h.check.GetTimeoutSeconds())
	if limit == 0 {
		limit = century // To Mesos, zero means no timeout.
	}
	if h.check.GetType() != protos.HealthCheck_COMMAND {
		go func(result chan<- error) { result <- h.task.probe(h.check, limit) }(h.result)
		return
	}
	pid, err := h.task.start(h.check.Command)
	if err != nil {
		h.result <- err
		return
	}
	h.pid, h.timeout = pid, time.AfterFunc(limit, func() { _ = syscall.Kill(-pid, syscall.SIGKILL) })
}

// exited is told of every child that ends, and picks out the check's command.
func (h *healthCheck) exited(pid int, status syscall.WaitStatus) {
	if pid != h.pid || h.result == nil {
		return
	}
	h.pid = 0
	switch inTime := h.timeout.Stop(); {
	case !inTime:
		h.result <- errors.New("the command timed out")
	case status.ExitStatus() != 0:
		h.result <- errors.New("the command " + describe(status))
	default:
		h.result <- nil
	}
}

// judge says what to report of a result (Plain for nothing), and whether to kill the task.
func (h *healthCheck) judge(err error) (report Cause, fatal bool) {
	h.due = time.After(duration(h.check.GetIntervalSeconds()))
	if err == nil {
		if !h.passed || h.failures > 0 {
			report = CheckPassed
		}
		h.passed, h.failures = true, 0
		return report, false
	}
	logLikeMesos(h.log, 'W', "Health check failed: "+err.Error())
	if !h.passed && time.Since(h.started) <= duration(h.check.GetGracePeriodSeconds()) {
		return Plain, false
	}
	h.failures++
	return CheckFailed, h.failures >= h.check.GetConsecutiveFailures()
}

func (p prober) probe(check *protos.HealthCheck, limit time.Duration) error {
	host, err := p.address()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	if check.GetType() == protos.HealthCheck_HTTP {
		return probeHTTP(ctx, host, check.HTTP)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", endpoint(host, check.TCP.GetProtocol(), check.TCP.Port))
	if err != nil {
		return err
	}
	return conn.Close()
}

func probeHTTP(ctx context.Context, host string, check *protos.HealthCheck_HTTPCheckInfo) error {
	scheme := "http"
	if check.Scheme != nil {
		scheme = *check.Scheme
	}
	url := scheme + "://" + endpoint(host, check.GetProtocol(), check.Port) + check.GetPath()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	// Like Mesos's check, this one follows redirects and accepts any certificate.
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}}
	reply, err := client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode < http.StatusOK || reply.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("%s answered %s", url, reply.Status)
	}
	return nil
}

func endpoint(host string, protocol protos.NetworkInfo_Protocol, port uint32) string {
	if host == "" && protocol == protos.NetworkInfo_IPv6 {
		host = "::1"
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), strconv.FormatUint(uint64(port), 10))
}
