package server

import (
	"context"

	"github.com/tender/tender/internal/mesos"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/store"
	"github.com/tender/tender/protos"
)

// Lead is one replica's time as the leader of a set. A Framework that is opened
// with it works from the replica's store, and commits through the set.
type Lead interface {
	// Store has all that the set has committed. The Framework only reads it, and leaves it open.
	Store() *store.Store
	// Commit returns once a quorum has the changes, and Store too. After an
	// error they may yet take effect.
	Commit(*records.Changes) error
	// Confirm returns nil if no other replica had taken the lead when it was called.
	Confirm(context.Context) error
}

// leading adapts h to a replica. One that has lost the lead may not know it yet,
// and subscribes once more. So being replaced is no reason for the leader to stop.
func (f *Framework) leading(h mesos.Handler) mesos.Handler {
	if f.config.Lead == nil {
		return h
	}
	handle := h.Event
	h.Subscribing = f.config.Lead.Confirm
	h.Event = func(event *protos.Event) {
		if !mesos.Replaced(event) {
			handle(event)
		}
	}
	return h
}

// failure is what the writes of a turn are told when its commit has failed with cause.
func (f *Framework) failure(cause error) error {
	if f.config.Lead == nil {
		return f.stopped
	}
	return errorf(ErrInDoubt, "the change may or may not have been made, so look before you repeat it: %w", cause)
}
