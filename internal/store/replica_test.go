package store_test

import (
	"testing"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/store"
)

func TestAMarkIsStoredWithItsBatchesOrNotAtAll(t *testing.T) {
	s, err := store.Open(t.TempDir(), store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	event := func(seq uint64) *records.Changes { return &records.Changes{Events: []records.Event{{Seq: seq}}} }
	if err := s.CommitMarked([]byte("two"), event(1), event(2)); err != nil {
		t.Fatal(err)
	}
	if err := s.CommitMarked([]byte("four"), event(3), event(3)); err == nil {
		t.Error("an event was stored twice")
	}
	mark, markErr := s.Mark()
	events, err := s.Events(0, 10)
	if string(mark) != "two" || len(events) != 2 || markErr != nil || err != nil {
		t.Errorf("the mark is %q (%v), and the events are %v (%v)", mark, markErr, events, err)
	}
	if _, err := s.Load(); err != nil {
		t.Error(err)
	}
}
