package scheduler

import "testing"

func TestTimersKeepFewTasksThatHaveEnded(t *testing.T) {
	var ts timers
	all := make([]task, 800)
	for i := range all {
		ts.set(&all[i].alarm, moment(1+i), timer{task: &all[i]})
	}
	const ended = 750
	for i := range ended {
		all[i].removed = true
		ts.drop()
	}
	kept := map[bool]int{}
	for _, entry := range ts.heap {
		if task := entry.value.task; task != nil {
			kept[task.removed]++
		}
	}
	if kept[false] != len(all)-ended || kept[true] > len(all)/8 {
		t.Errorf("the timers have %d live tasks and %d that have ended", kept[false], kept[true])
	}
}
