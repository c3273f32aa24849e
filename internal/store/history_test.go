package store_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/tasks"
)

func endedAs(state tasks.State, stop string, first, last uint64) []*records.Task {
	var list []*records.Task
	for seq := first; seq <= last; seq++ {
		list = append(list, &records.Task{
			ID: fmt.Sprint("t", seq), Seq: seq, Job: "job", Stop: stop,
			History: []records.Task_Step{{State: uint32(tasks.Launched)}, {State: uint32(state)}},
		})
	}
	return list
}

func TestHistoryKeepsFailures(t *testing.T) {
	finished := func(first, last uint64) []*records.Task { return endedAs(tasks.Finished, "", first, last) }
	among := func(state tasks.State, stop string) []*records.Task {
		return slices.Concat(finished(1, 4), endedAs(state, stop, 5, 5), finished(6, 20))
	}
	kept, forgotten := []uint64{5, 18, 19, 20}, []uint64{17, 18, 19, 20}
	for name, c := range map[string]struct {
		ended []*records.Task
		want  []uint64
	}{
		"failed":                  {among(tasks.Failed, ""), kept},
		"refused":                 {among(tasks.Error, ""), kept},
		"lost":                    {among(tasks.Lost, ""), kept},
		"killed by Mesos":         {among(tasks.Killed, ""), kept},
		"killed by Tender":        {among(tasks.Killed, "scaled down"), forgotten},
		"never started":           {among(tasks.Dropped, ""), forgotten},
		"old failures keep half":  {slices.Concat(endedAs(tasks.Failed, "", 1, 10), finished(11, 20)), []uint64{9, 10, 19, 20}},
		"new failures take all":   {slices.Concat(finished(1, 10), endedAs(tasks.Failed, "", 11, 20)), forgotten},
		"the newest is never cut": {slices.Concat(endedAs(tasks.Failed, "", 1, 19), finished(20, 20)), forgotten},
	} {
		for _, atOnce := range []int{1, 7, 20} {
			s := open(t, t.TempDir(), 4)
			s.Bolt().NoSync = true
			for chunk := range slices.Chunk(c.ended, atOnce) {
				commit(t, s, &records.Changes{Jobs: []records.Job{{Name: "job"}}, EndedTasks: chunk})
			}
			same(t, fmt.Sprintf("%s, %d in a commit", name, atOnce), seqs(must(s.EndedTasks("", 0, 100))), c.want)
		}
	}
}
