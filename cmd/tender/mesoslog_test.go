package main

import (
	"slices"
	"testing"
)

func TestStderrLinesLeaveOutMesosRoutine(t *testing.T) {
	const stderr = `I1225 20:39:28.097057   103 exec.cpp:164] Version: 1.12.0
again
again
I1225 20:39:28.097057   103 mine.cc:1] the task's own log
W20261225 20:39:29.000001 16338 health_checker.cpp:283] TCP health check for task 'a' failed: refused
I20261225 20:39:29.000002 16338 health_checker.cpp:299] Ignoring failure of TCP health check for task 'a': still in grace period
W20261225 20:39:30.000001 16338 health_checker.cpp:283] TCP health check for task 'a' failed: refused
no endI20261225 20:39:38.770430 16338 executor.cpp:969] Sent SIGTERM to the following process trees:
[ 
-+- 16357 sh -c [ -e x ] || sleep 1000 
 \--- 16358 sleep 1000 
]
I20261225 20:39:38.770570 16338 executor.cpp:973] Scheduling escalation to SIGKILL in 10secs from now
`
	want := []string{"again", "again", "I1225 20:39:28.097057   103 mine.cc:1] the task's own log", "Mesos: TCP health check for task 'a' failed: refused", "no end"}
	if got := stderrLines([]byte(stderr)); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
