package replica

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/store"
	"github.com/tender/tender/internal/webhook"
)

// header goes with each entry, whose data is a records.Changes.
type header struct {
	// Term is that of the framework which made the entry. Raft would also take it
	// in a later one, after another leader has changed what it was decided on.
	Term uint64 `json:"term"`
	// Sum is the CRC-32 of the data. Neither Raft nor its log has one.
	Sum      uint32             `json:"sum"`
	Webhooks *webhook.Positions `json:"webhooks,omitempty"`
}

func newEntry(h header, data []byte) (raft.Log, error) {
	h.Sum = crc32.ChecksumIEEE(data)
	extension, err := json.Marshal(h)
	return raft.Log{Data: data, Extensions: extension}, err
}

func headerOf(entry *raft.Log) (h header, err error) {
	if err = json.Unmarshal(entry.Extensions, &h); err == nil && h.Sum != crc32.ChecksumIEEE(entry.Data) {
		err = errors.New("it fails its checksum")
	}
	return h, err
}

// mark is stored in one transaction with the entries up to Applied.
type mark struct {
	Applied  uint64            `json:"applied"`
	Webhooks webhook.Positions `json:"webhooks"`
	// SecretsKey is the hash of the key that every member must have.
	SecretsKey []byte `json:"secrets_key"`
	// These are for a replica's status while it has no leader to ask.
	FrameworkID string `json:"framework_id"`
	LastEvent   uint64 `json:"last_event"`
}

func (m *mark) note(changes *records.Changes) {
	if f := changes.Framework; f != nil {
		m.FrameworkID, m.LastEvent = f.ID, f.LastEvent
	}
}

var errFenced = errors.New("the lead has changed hands since the change was decided")

// machine is Raft's state machine: the store.
type machine struct {
	config Config
	fail   func(error)

	store atomic.Pointer[store.Store] // another after each snapshot received
	mark  atomic.Pointer[mark]
	// logged counts the bytes of the entries since the log was last cut.
	logged atomic.Int64

	mu     sync.Mutex // for writing
	broken error
}

func (m *machine) open() error {
	st, err := store.Open(m.config.DataDir, store.Options{})
	if err != nil {
		return err
	}
	var found mark
	data, err := st.Mark()
	if err == nil && data != nil {
		err = json.Unmarshal(data, &found)
	}
	if err != nil {
		return errors.Join(err, st.Close())
	}
	m.store.Store(st)
	m.mark.Store(&found)
	return nil
}

func (m *machine) close() error { return m.store.Load().Close() }

func (m *machine) applied() uint64 { return m.mark.Load().Applied }

func (m *machine) commit(next mark, batches ...*records.Changes) error {
	data, err := json.Marshal(next)
	if err == nil {
		err = m.store.Load().CommitMarked(data, batches...)
	}
	if err == nil {
		m.mark.Store(&next)
	}
	return err
}

// write runs change unless an earlier one has failed: a store that lacks one entry must get no later one.
func (m *machine) write(change func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.broken == nil {
		if m.broken = change(); m.broken != nil {
			m.fail(fmt.Errorf("cannot write to the store in %s (mend the cause and start again): %w", m.config.DataDir, m.broken))
		}
	}
	return m.broken
}

func (m *machine) Apply(log *raft.Log) any { return m.ApplyBatch([]*raft.Log{log})[0] }

// ApplyBatch answers each entry with nil or an error.
func (m *machine) ApplyBatch(logs []*raft.Log) []any {
	answers := make([]any, len(logs))
	if err := m.write(func() error { return m.apply(logs, answers) }); err != nil {
		for i := range answers {
			answers[i] = err
		}
	}
	return answers
}

func (m *machine) apply(logs []*raft.Log, answers []any) error {
	next := *m.mark.Load()
	var batches []*records.Changes
	for i, log := range logs {
		m.logged.Add(int64(len(log.Data)) + entryWeight)
		// After a start, Raft gives again all that followed the last snapshot.
		if log.Index <= next.Applied {
			continue
		}
		if next.Applied = log.Index; log.Type != raft.LogCommand {
			continue
		}
		changes := new(records.Changes)
		h, err := headerOf(log)
		if err := errors.Join(err, changes.Unmarshal(log.Data)); err != nil {
			return fmt.Errorf("entry %d of the log is damaged: %w; %s", log.Index, err, wipeAdvice)
		}
		if h.Term != log.Term {
			answers[i] = errFenced
			continue
		}
		if h.Webhooks != nil {
			next.Webhooks = *h.Webhooks
		}
		next.note(changes)
		batches = append(batches, changes)
	}
	if next.Applied == m.applied() {
		return nil
	}
	return m.commit(next, batches...)
}
