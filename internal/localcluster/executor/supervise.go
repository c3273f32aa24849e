package executor

import (
	"context"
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
	task      protos.TaskInfo
	reports   *gob.Encoder
	kills     chan time.Duration
	signals   chan os.Signal // Those that end the executor; also closed orders.
	children  chan os.Signal
	place     *workplace
	container *container // Nil for a task without an image.
	samples   chan Sample
	blind     chan error // Why there are no samples.
	pid       int        // The command, or the docker command that is attached to it.
	health    *healthCheck

	killedAt time.Time
	killedBy Cause
	grace    time.Duration
	escalate <-chan time.Time
}

func supervise() {
	s := &supervisor{
		reports: gob.NewEncoder(os.Stdout), kills: make(chan time.Duration), samples: make(chan Sample), blind: make(chan error),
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
	s.container = newContainer(&s.task, launch.Site)
	last := s.run(launch.Site)
	if err := proctree.KillAll(os.Getpid()); err != nil {
		last.Message += "; " + err.Error()
	}
	s.reap()
	if s.container != nil && s.container.mayExist.Load() {
		if err := launch.Site.removeContainer(); err != nil {
			last.Message += "; " + err.Error()
		}
	}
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

func (s *supervisor) report(r Report) { s.tell(news{Report: r}) }

func (s *supervisor) tell(n news) {
	_ = s.reports.Encode(n) // If the cluster is gone, readKills finds out.
}

var killedDuringLaunch = Report{protos.TASK_KILLED, KilledDuringLaunch, "Killed before its command was started"}

func terminated(by os.Signal) Report {
	return Report{protos.TASK_FAILED, ExecutorDied, "Executor terminated: signal: " + by.String()}
}

// run returns the task's last report.
func (s *supervisor) run(site Site) Report {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	prepared := make(chan error, 1)
	go func() {
		var err error
		s.place, err = prepare(ctx, &s.task, site, s.container)
		prepared <- err
	}()
	select {
	case sig := <-s.signals:
		return terminated(sig)
	case <-s.kills:
		return killedDuringLaunch
	case err := <-prepared:
		if err != nil {
			return LaunchFailure(err)
		}
	}
	s.report(Report{State: protos.TASK_STARTING})
	logLikeMesos(s.place.stderr, 'I', "Starting task "+s.task.TaskID.Value)
	if s.container != nil {
		return s.runContainer()
	}
	var err error
	s.pid, err = s.place.start(s.task.Command, s.place.stdout)
	s.report(Report{State: protos.TASK_RUNNING})
	if err != nil {
		// Mesos forks first, so there a program that cannot be run is a command that fails.
		fmt.Fprintln(s.place.stderr, err)
		return Report{State: protos.TASK_FAILED, Message: "Command exited with status 1"}
	}
	s.health = newHealthCheck(s.task.HealthCheck, s.place.stderr, prober{
		address: func() (string, error) { return "", nil },
		start:   func(command *protos.CommandInfo) (int, error) { return s.place.start(command, s.place.stderr) },
	})
	return s.watch()
}

// runContainer waits until the container runs, as it cannot be signalled before.
func (s *supervisor) runContainer() Report {
	c := s.container
	var err error
	if s.pid, err = c.start(s.place); err != nil {
		return LaunchFailure(err)
	}
	var state containerState
	ended := false
	for state.State.Status = "created"; state.State.Status == "created"; {
		if ended {
			return c.ending(false)
		}
		select {
		case sig := <-s.signals:
			return terminated(sig)
		case <-s.kills:
			return killedDuringLaunch
		case <-time.After(100 * time.Millisecond):
		}
		_, ended = s.reap()
		if state, err = c.inspect(); err != nil {
			return LaunchFailure(err)
		}
	}
	s.report(Report{State: protos.TASK_RUNNING})
	if ended {
		return c.ending(false)
	}
	go func() {
		if err := c.streamUsage(s.samples); err != nil {
			s.blind <- err
		}
	}()
	s.health = newHealthCheck(s.task.HealthCheck, s.place.stderr, prober{
		address: state.address,
		start:   func(command *protos.CommandInfo) (int, error) { return c.startCheck(command, s.place) },
	})
	return s.watch()
}

func (s *supervisor) watch() Report {
	var deadline <-chan time.Time
	if limit := s.task.MaxCompletionTime.GetNanoseconds(); limit > 0 {
		deadline = time.After(time.Duration(limit))
	}
	for {
		select {
		case sig := <-s.signals:
			return terminated(sig)
		case <-s.children:
			if status, ended := s.reap(); ended {
				return s.ending(status)
			}
		case sample := <-s.samples:
			s.tell(news{Sample: &sample})
		case err := <-s.blind:
			fmt.Fprintln(s.place.stderr, "Cannot measure the container:", err)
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
	// Mesos's Docker executor runs `docker stop` for each KILL, and that counts in seconds.
	byDocker := s.container != nil && s.container.byDocker
	if byDocker {
		grace = grace.Truncate(time.Second)
	}
	if !s.killedAt.IsZero() {
		if byDocker {
			s.signal(syscall.SIGTERM)
		}
		if elapsed := time.Since(s.killedAt); grace < s.grace {
			s.grace, s.escalate = grace, time.After(max(grace, elapsed)-elapsed)
		}
		return
	}
	if cause != TimedOut {
		s.report(Report{State: protos.TASK_KILLING})
	}
	s.health.stop()
	logLikeMesos(s.place.stderr, 'I', "Sending SIGTERM")
	s.signal(syscall.SIGTERM)
	s.killedAt, s.killedBy = time.Now(), cause
	s.grace, s.escalate = grace, time.After(grace)
}

func (s *supervisor) signal(sig syscall.Signal) {
	var err error
	if s.container != nil {
		err = s.container.signal(sig)
	} else {
		_, err = proctree.Signal(os.Getpid(), sig)
	}
	if err != nil {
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
	killed := !s.killedAt.IsZero()
	r := Report{State: protos.TASK_FAILED, Message: "Command " + describe(status)}
	if s.container != nil {
		r = s.container.ending(killed)
	} else if s.linger(); status.ExitStatus() == 0 {
		r.State = protos.TASK_FINISHED
	}
	switch {
	case s.killedBy == TimedOut:
		r.State, r.Cause = protos.TASK_FAILED, TimedOut
	case killed:
		r.State, r.Cause = protos.TASK_KILLED, s.killedBy
	}
	logLikeMesos(s.place.stderr, 'I', r.Message)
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
