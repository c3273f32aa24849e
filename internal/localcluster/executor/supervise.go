package executor

import (
	"encoding/gob"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/tender/tender/internal/localcluster/proctree"
	"github.com/tender/tender/protos"
)

// Taking over in init means that no program or test that starts a cluster can forget to.
func init() {
	if len(os.Args) == 1 && os.Args[0] == processName {
		supervise()
		syscall.Exit(0) // os.Exit would run the race detector's and the coverage tool's hooks.
	}
}

// supervisor is the executor process's state. Only its loop touches it.
type supervisor struct {
	task     protos.TaskInfo
	reports  *gob.Encoder
	kills    chan time.Duration
	signals  chan os.Signal // Those that end the executor; also closed orders.
	children chan os.Signal
	place    *workplace
	pid      int
	health   *healthCheck

	killedAt time.Time
	killedBy Cause
	grace    time.Duration
	escalate <-chan time.Time
}

func supervise() {
	s := &supervisor{
		reports: gob.NewEncoder(os.Stdout), kills: make(chan time.Duration),
		signals: make(chan os.Signal, 1), children: make(chan os.Signal, 1),
	}
	// SIGPIPE comes from reporting to a dead cluster, and must not prevent the clean-up.
	signal.Notify(s.signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	signal.Notify(s.children, syscall.SIGCHLD)
	orders := gob.NewDecoder(os.Stdin)
	var launch order
	if orders.Decode(&launch) != nil || s.task.Unmarshal(launch.Task) != nil {
		return
	}
	go s.readKills(orders)
	last := s.run(launch)
	if err := proctree.KillAll(os.Getpid()); err != nil {
		last.Message += "; " + err.Error()
	}
	s.reap()
	s.report(last)
}

func (s *supervisor) readKills(orders *gob.Decoder) {
	for {
		var grace time.Duration
		if orders.Decode(&grace) != nil {
			s.signals <- syscall.SIGHUP
			return
		}
		s.kills <- grace
	}
}

func (s *supervisor) report(r Report) {
	_ = s.reports.Encode(r) // If the cluster is gone, readKills finds out.
}

func terminated(by os.Signal) Report {
	return Report{protos.TASK_FAILED, ExecutorDied, "Executor terminated: signal: " + by.String()}
}

// run returns the task's last report.
func (s *supervisor) run(launch order) Report {
	prepared := make(chan error, 1)
	go func() {
		var err error
		s.place, err = prepare(launch, s.task.Command)
		prepared <- err
	}()
	select {
	case sig := <-s.signals:
		return terminated(sig)
	case <-s.kills:
		return Report{protos.TASK_KILLED, KilledDuringLaunch, "Killed before its command was started"}
	case err := <-prepared:
		if err != nil {
			return LaunchFailure(err)
		}
	}
	s.report(Report{State: protos.TASK_STARTING})
	var err error
	s.pid, err = s.place.start(s.task.Command, s.place.stdout)
	s.report(Report{State: protos.TASK_RUNNING})
	if err != nil {
		// Mesos forks first, so there a program that cannot be run is a command that fails.
		fmt.Fprintln(s.place.stderr, err)
		return Report{State: protos.TASK_FAILED, Message: "Command exited with status 1"}
	}
	return s.watch()
}

func (s *supervisor) watch() Report {
	var deadline <-chan time.Time
	if limit := s.task.MaxCompletionTime.GetNanoseconds(); limit > 0 {
		deadline = time.After(time.Duration(limit))
	}
	s.health = newHealthCheck(s.task.HealthCheck, s.place)
	for {
		select {
		case sig := <-s.signals:
			return terminated(sig)
		case <-s.children:
			if status, ended := s.reap(); ended {
				s.linger()
				return s.ending(status)
			}
		case grace := <-s.kills:
			deadline = nil
			s.kill(grace, Plain)
		case <-deadline:
			s.kill(0, TimedOut)
		case <-s.escalate:
			s.signal(syscall.SIGKILL)
		case <-s.health.due:
			s.health.begin()
		case err := <-s.health.result:
			cause, fatal := s.health.judge(err)
			if cause != Plain {
				s.report(Report{State: protos.TASK_RUNNING, Cause: cause})
			}
			if fatal {
				deadline = nil
				s.kill(Grace(s.task.KillPolicy, DefaultGrace), KilledUnhealthy)
			}
		}
	}
}

// reap waits for every child that has ended: the command, health checks and adopted orphans.
func (s *supervisor) reap() (command syscall.WaitStatus, ended bool) {
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		switch {
		case pid <= 0:
			return command, ended
		case pid == s.pid:
			command, ended = status, true
		case s.health != nil:
			s.health.exited(pid, status)
		}
	}
}

func (s *supervisor) kill(grace time.Duration, cause Cause) {
	if !s.killedAt.IsZero() {
		if elapsed := time.Since(s.killedAt); grace < s.grace {
			s.grace, s.escalate = grace, time.After(max(grace, elapsed)-elapsed)
		}
		return
	}
	if cause != TimedOut {
		s.report(Report{State: protos.TASK_KILLING})
	}
	s.health.stop()
	s.signal(syscall.SIGTERM)
	s.killedAt, s.killedBy = time.Now(), cause
	s.grace, s.escalate = grace, time.After(grace)
}

func (s *supervisor) signal(sig syscall.Signal) {
	if _, err := proctree.Signal(os.Getpid(), sig); err != nil {
		fmt.Fprintln(s.place.stderr, "Cannot signal the task:", err)
	}
}

// linger lets the rest of a killed task finish shutting down when its shell has
// died first. Mesos's executor stays for one second after the command.
func (s *supervisor) linger() {
	if s.killedAt.IsZero() {
		return
	}
	for began := time.Now(); time.Since(began) < time.Second && time.Since(s.killedAt) < s.grace; time.Sleep(20 * time.Millisecond) {
		if left, _ := proctree.Signal(os.Getpid(), 0); left == 0 {
			return
		}
	}
}

func (s *supervisor) ending(status syscall.WaitStatus) Report {
	r := Report{protos.TASK_FAILED, s.killedBy, "Command " + describe(status)}
	switch {
	case s.killedBy == TimedOut:
	case !s.killedAt.IsZero():
		r.State = protos.TASK_KILLED
	case status.ExitStatus() == 0:
		r.State = protos.TASK_FINISHED
	}
	return r
}

// describe uses Mesos's words, because frameworks read the exit status out of them.
func describe(status syscall.WaitStatus) string {
	if !status.Signaled() {
		return fmt.Sprintf("exited with status %d", status.ExitStatus())
	}
	name := status.Signal().String()
	return "terminated with signal " + strings.ToUpper(name[:1]) + name[1:]
}
