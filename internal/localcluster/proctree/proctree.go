// Package proctree finds, measures and signals all the processes of a task.
//
// A task's executor leads a session. The task is that session together with
// every descendant of its members, which takes in those that left it.
package proctree

import (
	"fmt"
	"syscall"
	"time"
)

type process struct {
	pid, parent, session int
	zombie               bool
	usage                func() Usage
}

// Usage is what processes consume. CPU time includes the children they have waited for.
type Usage struct {
	UserSeconds, SystemSeconds float64
	RSSBytes                   uint64
	Runnable                   int
}

// Table is the machine's processes at one moment.
type Table struct {
	Time     time.Time
	children map[int][]process
	sessions map[int][]process
}

// Read lists the machine's processes.
func Read() (*Table, error) {
	t := &Table{Time: time.Now(), children: map[int][]process{}, sessions: map[int][]process{}}
	all, err := list()
	if err != nil {
		return nil, fmt.Errorf("list processes: %w", err)
	}
	for _, p := range all {
		t.children[p.parent] = append(t.children[p.parent], p)
		t.sessions[p.session] = append(t.sessions[p.session], p)
	}
	return t, nil
}

func (t *Table) members(leader int) []process {
	found := append([]process(nil), t.sessions[leader]...)
	for i := 0; i < len(found); i++ {
		for _, child := range t.children[found[i].pid] {
			if child.session != leader {
				found = append(found, child)
			}
		}
	}
	return found
}

// Usage sums over the leader and all of its task.
func (t *Table) Usage(leader int) Usage {
	var sum Usage
	for _, p := range t.members(leader) {
		u := p.usage()
		sum.UserSeconds += u.UserSeconds
		sum.SystemSeconds += u.SystemSeconds
		sum.RSSBytes += u.RSSBytes
		sum.Runnable += u.Runnable
	}
	return sum
}

// Signal sends sig to the leader's task, sparing the leader, and says how many processes got it.
func Signal(leader int, sig syscall.Signal) (int, error) {
	t, err := Read()
	if err != nil {
		return 0, err
	}
	reached := 0
	for _, p := range t.members(leader) {
		if p.pid != leader && !p.zombie && syscall.Kill(p.pid, sig) == nil {
			reached++
		}
	}
	return reached, nil
}

// KillAll returns once the leader's task has no live process but the leader.
func KillAll(leader int) error {
	// A process can fork between being listed and being killed, so one round is not enough.
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if n, err := Signal(leader, syscall.SIGKILL); n == 0 {
			return err
		}
	}
	return fmt.Errorf("processes of session %d still run 10 s after SIGKILL", leader)
}
