package server

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tender/tender/internal/scheduler"
)

const (
	// A turn takes from each queue at most maxBatch inputs, for at most maxBatchTime.
	// That is enough to share one fsync widely, and keeps the next turn near.
	maxBatch     = 1024
	maxBatchTime = 5 * time.Millisecond

	reportQueue = 256

	// The loop turns at least once in a pulse, so a gap of stall means that it has stood still.
	pulse, stall = 2 * time.Second, 10 * time.Second
)

// input is something to tell the core. The zero input tells it nothing.
type input struct {
	step func(now time.Time)
	// stored, unless nil, has room for one value and gets nil once the step's
	// effects are on disk.
	stored chan<- error
}

// loop takes turns until it is told to stop or one fails.
func (f *Framework) loop(ctx context.Context) error {
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		var first input
		select {
		case <-ctx.Done():
			return nil
		case <-f.done:
			return nil
		case first = <-f.commands:
		case first = <-f.stream:
		case first = <-f.reports:
		case <-f.answers.ready:
		case <-alarm.C:
		}
		wake, err := f.turn(first)
		if err != nil {
			return err
		}
		if wake.IsZero() {
			alarm.Reset(pulse)
		} else {
			alarm.Reset(min(time.Until(wake), pulse))
		}
	}
}

// turn steps the waiting inputs, stores what the core decided, and only then
// speaks. It returns when the core wants its next turn.
func (f *Framework) turn(first input) (time.Time, error) {
	var b batch
	f.mu.Lock()
	if stopped := f.stopped; stopped != nil {
		f.mu.Unlock()
		first.step = nil
		b.take(first, time.Time{})
		b.reply(stopped)
		return time.Time{}, nil
	}
	now := time.Now()
	b.take(first, now)
	for _, a := range f.answers.take() {
		f.core.Answered(a.id, a.accepted, now)
	}
	b.drain(f.commands)
	// A user's write does not wait for a backlog to be stored with it, but two turns
	// in a row never pass the backlog by.
	if f.hurried = len(b.waiting) > 0 && !f.hurried; !f.hurried {
		b.drain(f.stream)
		b.drain(f.reports)
	}
	now = time.Now()
	f.noticeStall(now)
	out := f.core.Flush(now)
	if err := f.commit(out); err != nil {
		f.stopLocked(err)
		failure := f.failure(err)
		f.mu.Unlock()
		b.reply(failure)
		return time.Time{}, err
	}
	f.announceEvents()
	if out.Fatal != nil {
		f.stopLocked(out.Fatal)
	}
	f.mu.Unlock()

	b.reply(nil)
	if out.Fatal == nil {
		f.send(out.Calls)
	}
	f.log(out.Notes)
	return out.Wake, out.Fatal
}

// noticeStall subscribes again after the process was frozen. Its timers are overdue
// then, and would fire before the news that has come meanwhile is read.
func (f *Framework) noticeStall(now time.Time) {
	if gap := now.Sub(f.turned); gap >= stall && f.subscription != nil {
		cause := fmt.Errorf("the server has stood still for %v", gap.Round(time.Second))
		f.core.Disconnected(cause.Error(), now)
		f.subscription.End(cause)
	}
	f.turned = now
}

func (f *Framework) commit(out scheduler.Output) error {
	if out.Changes == nil {
		return nil
	}
	start := time.Now()
	if f.config.Lead != nil {
		if err := f.config.Lead.Commit(out.Changes); err != nil {
			return err
		}
	} else if err := f.store.Commit(out.Changes); err != nil {
		return fmt.Errorf("cannot write to the store in %s (tasks keep running; mend the cause and start again): %w", f.config.DataDir, err)
	}
	f.commits++
	f.commitTime += time.Since(start)
	return nil
}

func (f *Framework) send(calls []scheduler.Call) {
	for _, call := range calls {
		var done func(bool)
		if id := call.ID; id != 0 {
			done = func(accepted bool) { f.answers.add(answer{id, accepted}) }
		}
		f.subscription.Send(call.Call, done)
	}
}

func (f *Framework) log(notes []scheduler.Note) {
	for _, note := range notes {
		level := slog.LevelInfo
		if note.Warning {
			level = slog.LevelWarn
		}
		f.config.Logger.Log(context.Background(), level, note.Text)
	}
}

// batch remembers who waits for the commit of one turn.
type batch struct {
	waiting []chan<- error
}

func (b *batch) take(in input, now time.Time) {
	if in.step != nil {
		in.step(now)
	}
	if in.stored != nil {
		b.waiting = append(b.waiting, in.stored)
	}
}

func (b *batch) drain(queue <-chan input) {
	start := time.Now()
	for n, now := 0, start; n < maxBatch && now.Sub(start) < maxBatchTime; n, now = n+1, time.Now() {
		select {
		case in := <-queue:
			b.take(in, now)
		default:
			return
		}
	}
}

func (b *batch) reply(err error) {
	for _, stored := range b.waiting {
		stored <- err
	}
}

// post queues an input, unless ctx ends or the framework stops first.
func (f *Framework) post(ctx context.Context, queue chan<- input, in input) error {
	select {
	case queue <- in:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-f.done:
		return f.stopped // set before done was closed, and never again
	}
}

type answer struct {
	id       scheduler.CallID
	accepted bool
}

// answers is a queue that never blocks: a call may fail while the loop is sending it.
type answers struct {
	mu      sync.Mutex
	waiting []answer
	ready   chan struct{}
}

func (q *answers) add(a answer) {
	q.mu.Lock()
	q.waiting = append(q.waiting, a)
	q.mu.Unlock()
	signal(q.ready)
}

func (q *answers) take() []answer {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.waiting
	q.waiting = nil
	return taken
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
