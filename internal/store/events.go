package store

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/tender/tender/internal/records"
)

const (
	// KeptEvents is how many of the newest events the store has.
	KeptEvents = 100_000
	// Events are stored in chunks, since a key costs far more than an event's bytes.
	chunkEvents = 256
)

// newestEvent is 0 for an empty log.
func newestEvent(tx *bolt.Tx) uint64 {
	key, _ := events.in(tx).Cursor().Last()
	if key == nil {
		return 0
	}
	return binary.BigEndian.Uint64(key)
}

// expiredEvent is the highest Seq that is no longer kept. Numbers leap ahead
// after a restore, and what is before a leap stays until the log is full without it.
func expiredEvent(tx *bolt.Tx, newest uint64) uint64 {
	expired := newest - min(newest, KeptEvents)
	if key, _ := events.in(tx).Cursor().Seek(seqKey(expired + 1)); key != nil && binary.BigEndian.Uint64(key) > expired+chunkEvents {
		return 0
	}
	return expired
}

func (b *batch) logEvents(changes *records.Changes) error {
	if len(changes.Events) == 0 {
		return nil
	}
	newest := newestEvent(b.tx)
	leaps := changes.Events[0].Seq > newest+1
	for i := range changes.Events {
		seq := changes.Events[i].Seq
		if seq <= newest {
			return fmt.Errorf("the event %d cannot follow the event %d; sequence numbers must rise", seq, newest)
		}
		newest = seq
	}
	var expired uint64
	if !leaps {
		expired = expiredEvent(b.tx, newest)
	}
	cursor := events.in(b.tx).Cursor()
	for key, _ := cursor.First(); key != nil && binary.BigEndian.Uint64(key) <= expired; key, _ = cursor.Next() {
		b.delete(events, key)
	}
	for chunk := range slices.Chunk(changes.Events, chunkEvents) {
		if last := chunk[len(chunk)-1].Seq; last > expired {
			b.put(events, seqKey(last), &records.Changes{Events: chunk})
		}
	}
	return nil
}

// Events returns up to limit events with a Seq above afterSeq, by ascending Seq.
// The newest 100,000 are kept, so a reader that has fallen further behind finds
// a gap after afterSeq.
func (s *Store) Events(afterSeq uint64, limit int) ([]records.Event, error) {
	if afterSeq == math.MaxUint64 {
		return nil, nil
	}
	var page []records.Event
	err := s.view(func(tx *bolt.Tx) error {
		after := max(afterSeq, expiredEvent(tx, newestEvent(tx)))
		cursor := events.in(tx).Cursor()
		for key, value := cursor.Seek(seqKey(after + 1)); key != nil && len(page) < limit; key, value = cursor.Next() {
			var chunk records.Changes
			if err := events.decode(key, value, &chunk); err != nil {
				return err
			}
			for _, event := range chunk.Events {
				if event.Seq > after && len(page) < limit {
					page = append(page, event)
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return page, nil
}
