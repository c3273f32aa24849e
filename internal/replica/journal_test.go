package replica

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

func TestADamagedLogOrStoreIsRefusedInWords(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.Peers = []string{r.config.Address}
	s := set{r}.start()
	s.put("small", 1)
	s.put("large", 200<<10)
	check(t, r.stop())
	path := filepath.Join(r.config.DataDir, raftDir, logFile)
	whole, err := os.ReadFile(path)
	check(t, err)
	for name, damaged := range map[string][]byte{
		"cut short": whole[:64<<10],
		"garbled":   bytes.ReplaceAll(whole, []byte("small"), []byte("smell")),
	} {
		t.Run(name, func(t *testing.T) {
			// bbolt keeps its lock on a file that it has panicked at.
			check(t, errors.Join(os.Remove(path), os.WriteFile(path, damaged, 0o600)))
			_, err := Open(r.config)
			wantError(t, err, "is damaged")
			wantError(t, err, wipeAdvice)
		})
	}
	check(t, os.Truncate(filepath.Join(r.config.DataDir, "tender.db"), 64<<10))
	_, err = Open(r.config)
	wantError(t, err, "tender.db: the file is damaged or missing; "+wipeAdvice)
}

func TestATermThatCannotBeStoredEndsTheReplica(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.Peers = []string{r.config.Address}
	set{r}.start().put("it", 1)
	check(t, r.journal.Close())
	self := voter(r.id, r.config.Address)
	wire := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{Stream: streams{newInbox(""), r.network}, Timeout: callTimeout})
	defer wire.Close()
	news := &raft.AppendEntriesRequest{Term: 100, RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}
	eventually(t, func() error {
		var answer raft.AppendEntriesResponse
		if _ = wire.AppendEntries(self.ID, self.Address, news, &answer); answer.Success { // no answer is as good as a refusal
			t.Fatal("it has agreed to a term that it has not stored")
		}
		return refusal(context.Cause(r.failed), "cannot write to the log")
	})
	wantError(t, r.stop(), "cannot write to the log")
}

func TestAVoteThatIsHalfStoredIsNobodys(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Mkdir(filepath.Join(dir, raftDir), 0o700))
	j, err := openJournal(dir, nil)
	check(t, err)
	defer j.Close()
	check(t, errors.Join(j.SetUint64(voteTermKey, 1), j.Set(voteKey, []byte("earlier")), j.SetUint64(voteTermKey, 2)))
	// Raft takes only nil for no candidate.
	if candidate, err := j.Get(voteKey); candidate != nil || err != nil && !errors.Is(err, raftboltdb.ErrKeyNotFound) {
		t.Errorf("%q has the vote of term 2, %v", candidate, err)
	}
}
