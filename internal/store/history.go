package store

import (
	"fmt"
	"slices"

	"github.com/tender/tender/internal/records"
	states "github.com/tender/tender/tasks"
)

// historyOf says how one kind of record is kept.
type historyOf[R any] struct {
	order    bucket
	identify func(R) (job string, number uint64)
	// choose says which entries stay, and can tell those apart that are marked.
	marked func(R) bool
	choose func(newestFirst []entry[R], room int)
	drop   func(job string, number uint64) error
}

// add puts ended records at the end of their jobs' lists, and cuts each list to
// size. It returns the records to write and calls drop for the stored ones to
// delete. Those that are cut at once, as most of a large batch are, are never written.
func (h historyOf[R]) add(b *batch, ended []R) (kept []R, err error) {
	byJob := map[string][]R{}
	for _, r := range ended {
		job, _ := h.identify(r)
		byJob[job] = append(byJob[job], r)
	}
	for job, records := range byJob {
		if jobs.in(b.tx).Get([]byte(job)) == nil {
			continue
		}
		entries, err := h.newestFirst(b, job, records)
		if err != nil {
			return nil, err
		}
		h.choose(entries, b.history)
		var list, marked numbers
		for _, e := range slices.Backward(entries) {
			if e.record == nil && !e.stays {
				if err := h.drop(job, e.number); err != nil {
					return nil, err
				}
			}
			if !e.stays {
				continue
			}
			if list = append(list, e.number); e.marked {
				marked = append(marked, e.number)
			}
			if e.record != nil {
				kept = append(kept, *e.record)
			}
		}
		b.put(h.order, []byte(job), &list)
		if len(marked) > 0 {
			b.put(h.order, markedKey(job), &marked)
		} else {
			b.delete(h.order, markedKey(job))
		}
	}
	return kept, nil
}

// markedKey has, beside a job's list, the part of it that is marked, so that no
// record need be read to cut the list.
func markedKey(job string) []byte { return jobPrefix(job) }

type entry[R any] struct {
	number uint64
	record *R // nil if it is stored already
	// superseded is a stored record that has ended again, and counts from then.
	marked, superseded, stays bool
}

func (h historyOf[R]) newestFirst(b *batch, job string, records []R) ([]entry[R], error) {
	var stored, marked numbers
	if _, err := h.order.find(b.tx, []byte(job), &stored); err != nil {
		return nil, err
	}
	if _, err := h.order.find(b.tx, markedKey(job), &marked); err != nil {
		return nil, err
	}
	slices.Sort(marked)
	entries := make([]entry[R], 0, len(records)+len(stored))
	fresh := make(map[uint64]bool, len(records))
	for i, r := range slices.Backward(records) {
		if _, number := h.identify(r); !fresh[number] {
			fresh[number] = true
			entries = append(entries, entry[R]{number: number, record: &records[i], marked: h.marked(r)})
		}
	}
	for _, number := range slices.Backward(stored) {
		_, found := slices.BinarySearch(marked, number)
		entries = append(entries, entry[R]{number: number, marked: found, superseded: fresh[number]})
	}
	return entries, nil
}

// favourFailures keeps the newest failures, in at most half of
// the room, and then the newest of any kind. So a rare failure outlasts any
// number of successes, and old failures never crowd out what is recent.
func favourFailures[R any](newestFirst []entry[R], room int) {
	taken := 0
	take := func(upTo int, onlyFailures bool) {
		for i := 0; i < len(newestFirst) && taken < upTo; i++ {
			if e := &newestFirst[i]; !e.stays && !e.superseded && (e.marked || !onlyFailures) {
				e.stays = true
				taken++
			}
		}
	}
	take(room/2, true)
	take(room, false)
}

// keepApart gives the marked entries and the others each the whole room, so that
// due times that did not run never push out those that did.
func keepApart[R any](newestFirst []entry[R], room int) {
	taken := map[bool]int{}
	for i := range newestFirst {
		if e := &newestFirst[i]; !e.superseded && taken[e.marked] < room {
			e.stays = true
			taken[e.marked]++
		}
	}
}

// taskFailed is true of any end but success, a launch that Mesos never started,
// and a kill that Tender asked for. A kill for a failed health check is Mesos's own.
func taskFailed(task *records.Task) bool {
	if len(task.History) == 0 {
		return false
	}
	switch states.State(task.History[len(task.History)-1].State) {
	case states.Finished, states.Dropped:
		return false
	case states.Killed:
		return task.Stop == ""
	default:
		return true
	}
}

func (b *batch) endTasks(changes *records.Changes) error {
	kept, err := historyOf[*records.Task]{
		order:    taskOrder,
		identify: func(task *records.Task) (string, uint64) { return task.Job, task.Seq },
		marked:   taskFailed,
		choose:   favourFailures[*records.Task],
		drop:     func(_ string, seq uint64) error { return b.dropTask(seq) },
	}.add(b, changes.EndedTasks)
	for _, task := range kept {
		b.put(endedTasks, seqKey(task.Seq), task)
		b.put(endedIDs, []byte(task.ID), &numbers{task.Seq})
	}
	return err
}

func (b *batch) dropTask(seq uint64) error {
	var task records.Task
	if err := endedTasks.get(b.tx, seqKey(seq), &task); err != nil {
		return err
	}
	b.delete(endedTasks, seqKey(seq))
	b.delete(endedIDs, []byte(task.ID))
	return nil
}

func (b *batch) endRuns(changes *records.Changes) error {
	kept, err := historyOf[records.Run]{
		order:    runOrder,
		identify: func(run records.Run) (string, uint64) { return run.Job, run.Number },
		marked:   func(run records.Run) bool { return run.State == "skipped" || run.State == "missed" },
		choose:   keepApart[records.Run],
		drop: func(job string, number uint64) error {
			b.delete(endedRuns, jobKey(job, number))
			b.delete(runFailures, jobKey(job, number))
			return nil
		},
	}.add(b, changes.EndedRuns)
	for _, run := range kept {
		key := jobKey(run.Job, run.Number)
		if len(run.Failures) > 0 {
			b.put(runFailures, key, &records.Run{Failures: run.Failures})
		} else {
			b.delete(runFailures, key)
		}
		run.Failures = nil
		b.put(endedRuns, key, &run)
	}
	return err
}

func (b *batch) removeHistory(job string) error {
	var seqs numbers
	if _, err := taskOrder.find(b.tx, []byte(job), &seqs); err != nil {
		return err
	}
	for _, seq := range seqs {
		if err := b.dropTask(seq); err != nil {
			return fmt.Errorf("removing the job %s: %w", job, err)
		}
	}
	b.delete(taskOrder, []byte(job))
	b.delete(taskOrder, markedKey(job))
	b.delete(runOrder, []byte(job))
	b.delete(runOrder, markedKey(job))
	b.deletePrefix(endedRuns, jobPrefix(job))
	b.deletePrefix(runFailures, jobPrefix(job))
	return nil
}

func (b *batch) amend(changes *records.Changes) error {
	for _, epilogue := range changes.Epilogues {
		task, err := endedTask(b.tx, epilogue.TaskID)
		if err != nil {
			return err
		}
		if task == nil || task.Job != epilogue.Job || len(task.History) == 0 {
			continue
		}
		if last := &task.History[len(task.History)-1]; last.State == epilogue.State {
			last.Reason, last.Message = epilogue.Reason, epilogue.Message
			b.put(endedTasks, seqKey(task.Seq), task)
		}
	}
	return nil
}
