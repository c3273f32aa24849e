package mesos

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tender/tender/protos"
)

// missedHeartbeats is how many heartbeats may fail to come before the stream
// counts as lost. Mesos's documentation suggests 5.
const missedHeartbeats = 5

// follow hands over the events of one stream. It returns why the stream ended.
func (c *Client) follow(sub *Subscription, deadline *time.Timer, h Handler) error {
	records := newRecordReader(sub.stream)
	for {
		record, err := records.next()
		if errors.Is(err, io.EOF) {
			return errors.New("the master closed the stream")
		} else if err != nil {
			return fmt.Errorf("reading events: %w", err)
		}
		event, err := decodeEvent(record)
		switch {
		case err != nil:
			c.log.Warn("skipped a garbled event", "master", sub.Master(), "bytes", len(record), "error", err)
			// Offers in it would be held for ever. Subscribing again voids them, but
			// doing so at once would let one recurring event stop all work.
			sub.stream.endAfter(c.timing.garbled, errors.New("subscribing again, to make up for a garbled event"))
		case c.replacedItself(event):
			return errors.New("the master took up an earlier SUBSCRIBE, which had been given up on")
		case event.Type == protos.Event_ERROR:
			h.Event(event)
			return fmt.Errorf("the master reported the error %.1000q", event.Error.Message)
		case event.Type == protos.Event_SUBSCRIBED && sub.since.IsZero():
			deadline.Stop()
			// Also from a master that is too old, or each attempt would leave a framework behind.
			if c.framework.ID == nil {
				c.framework.ID = new(event.Subscribed.FrameworkID)
			}
			if err := checkVersion(event.Subscribed.MasterInfo.GetVersion()); err != nil {
				return err
			}
			sub.since, sub.region = time.Now(), regionOf(event.Subscribed.MasterInfo.GetDomain())
			c.subscriptions.Add(1)
			sub.stream.setPatience(missedHeartbeats * heartbeatInterval(event.Subscribed))
			h.Subscribed(sub, event)
		case event.Type != protos.Event_HEARTBEAT && event.Type != protos.Event_SUBSCRIBED && !sub.since.IsZero():
			h.Event(event)
		}
	}
}

// replacedItself reports whether the scheduler that is said to have taken over
// may be this one. A master that has been stalled finds all our SUBSCRIBEs
// waiting, and need not take them in order.
func (c *Client) replacedItself(event *protos.Event) bool {
	return Replaced(event) && time.Since(c.abandoned) < time.Minute
}

// Replaced reports whether the master says that another scheduler has subscribed with the framework's ID.
func Replaced(event *protos.Event) bool {
	return event.Error.GetMessage() == "Framework failed over"
}

func heartbeatInterval(s *protos.Event_Subscribed) time.Duration {
	if seconds := s.GetHeartbeatIntervalSeconds(); seconds > 0 && seconds <= time.Hour.Seconds() {
		return time.Duration(seconds * float64(time.Second))
	}
	return 15 * time.Second // what Mesos uses
}

// decodeEvent also refuses an event that lacks the part which its type names.
func decodeEvent(record []byte) (*protos.Event, error) {
	event := new(protos.Event)
	if err := event.Unmarshal(record); err != nil {
		return nil, err
	}
	whole := true
	switch event.Type {
	case protos.Event_SUBSCRIBED:
		whole = event.Subscribed != nil && event.Subscribed.FrameworkID.Value != ""
	case protos.Event_OFFERS:
		whole = event.Offers != nil
	case protos.Event_INVERSE_OFFERS:
		whole = event.InverseOffers != nil
	case protos.Event_RESCIND:
		whole = event.Rescind != nil
	case protos.Event_RESCIND_INVERSE_OFFER:
		whole = event.RescindInverseOffer != nil
	case protos.Event_UPDATE:
		whole = event.Update != nil
	case protos.Event_FAILURE:
		whole = event.Failure != nil
	case protos.Event_ERROR:
		whole = event.Error != nil
	default:
	}
	if !whole {
		return nil, fmt.Errorf("an event of type %v lacks its content", event.Type)
	}
	return event, nil
}
