package store

import (
	"fmt"
	"slices"

	"github.com/tender/tender/protos"
)

// appendHistory adds ended records to their jobs' lists in the bucket order,
// and cuts each list from the front. It returns the records to write and calls
// drop for the stored ones to delete. Those that are cut at once, as most of a
// large batch are, are never written.
func appendHistory[R any](b *batch, order bucket, ended []R, identify func(R) (job string, number uint64),
	drop func(job string, number uint64) error,
) (kept []R, err error) {
	byJob := map[string][]R{}
	for _, r := range ended {
		job, _ := identify(r)
		byJob[job] = append(byJob[job], r)
	}
	for job, records := range byJob {
		if jobs.in(b.tx).Get([]byte(job)) == nil {
			continue
		}
		var stored, list numbers
		if _, err := order.find(b.tx, []byte(job), &stored); err != nil {
			return nil, err
		}
		// From the newest back. What ends for a second time counts from then.
		fresh := map[uint64]bool{}
		for _, r := range slices.Backward(records) {
			if _, number := identify(r); !fresh[number] && len(list) < b.history {
				fresh[number] = true
				list, kept = append(list, number), append(kept, r)
			}
		}
		for _, number := range slices.Backward(stored) {
			if !fresh[number] && len(list) < b.history {
				list = append(list, number)
			} else if err := drop(job, number); err != nil {
				return nil, err
			}
		}
		slices.Reverse(list)
		b.put(order, []byte(job), &list)
	}
	return kept, nil
}

func (b *batch) endTasks(changes *protos.Changes) error {
	kept, err := appendHistory(b, taskOrder, changes.EndedTasks,
		func(task *protos.TaskRecord) (string, uint64) { return task.Job, task.Seq },
		func(_ string, seq uint64) error { return b.dropTask(seq) })
	for _, task := range kept {
		b.put(endedTasks, seqKey(task.Seq), task)
		b.put(endedIDs, []byte(task.ID), &numbers{task.Seq})
	}
	return err
}

func (b *batch) dropTask(seq uint64) error {
	var task protos.TaskRecord
	if err := endedTasks.get(b.tx, seqKey(seq), &task); err != nil {
		return err
	}
	b.delete(endedTasks, seqKey(seq))
	b.delete(endedIDs, []byte(task.ID))
	return nil
}

func (b *batch) endRuns(changes *protos.Changes) error {
	kept, err := appendHistory(b, runOrder, changes.EndedRuns,
		func(run protos.RunRecord) (string, uint64) { return run.Job, run.Number },
		func(job string, number uint64) error { b.delete(endedRuns, jobKey(job, number)); return nil })
	for i, run := range kept {
		b.put(endedRuns, jobKey(run.Job, run.Number), &kept[i])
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
	b.delete(runOrder, []byte(job))
	b.deletePrefix(endedRuns, jobPrefix(job))
	return nil
}

func (b *batch) amend(changes *protos.Changes) error {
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
