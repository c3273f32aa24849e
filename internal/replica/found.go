package replica

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tender/tender/internal/secrets"
	"github.com/tender/tender/internal/webhook"
)

// firstIndex is that of the snapshot with which a set begins. No log reaches back
// beyond it, so every other member starts by receiving the store and the key.
const firstIndex = 2

// inspect reports whether the store of a node that is no member has data.
func (n *Node) inspect() (hasData bool, err error) {
	live, err := n.machine.store.Load().Load()
	if err != nil {
		return false, err
	}
	if hasData = live.Size() > 0; hasData && len(n.config.Peers) == 0 {
		return false, fmt.Errorf("%s has data, so this replica can only found a set: name its members with --peers, "+
			"or, to add this one to a set, start it with an empty directory", n.config.DataDir)
	}
	_, err = secrets.LoadFor(n.config.SecretsKeyFile, n.config.DataDir, live.Secrets)
	return hasData, err
}

// join returns once this node has founded a set or a set has called it, or when ctx ends.
func (n *Node) join(ctx context.Context) error {
	said, since := "", time.Now()
	for {
		peers := n.survey(ctx, n.config.Peers)
		obstacle := n.obstacle(peers)
		if obstacle == "" {
			return n.found(peers)
		}
		// Replicas that start together need not complain of each other.
		if time.Since(since) > 2*time.Second && ctx.Err() == nil {
			if obstacle != said {
				n.log.Warn("waiting to be part of a set", "cause", obstacle)
			}
			said, since = obstacle, time.Now()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-n.called:
			return n.begin()
		case <-time.After(beat):
		}
	}
}

// obstacle says why this node must not found the set. It may once all peers have
// answered and none is in a set, if it has the data or, without any, the first address.
// So nothing empty can outvote data, and one that was wiped starts no second set.
func (n *Node) obstacle(peers []answer) string {
	self := n.config.Address
	adding := "if it is new, run 'tender replicas add " + self + "'"
	if len(peers) == 0 {
		return "it has no --peers: " + adding
	}
	var silent, holders []string
	for _, p := range peers {
		switch {
		case p.err != nil:
			silent = append(silent, p.err.Error())
		case p.Stage == member && n.hasData:
			return fmt.Sprintf("%s is in a set already, and the data in %s is not that set's: to join, start this replica with an empty directory; "+
				"to found a set with this data, empty the others' directories", p.Address, n.config.DataDir)
		case p.Stage == member:
			return p.Address + " is in a set already, whose leader must take this replica in: " + adding
		case p.Stage == holder:
			holders = append(holders, p.Address)
		}
	}
	if len(silent) > 0 {
		return "a new set needs all of its --peers: " + strings.Join(silent, "; ")
	}
	if i := slices.IndexFunc(peers, func(p answer) bool { return !slices.Equal(p.Peers, n.config.Peers) }); i >= 0 {
		return fmt.Sprintf("%s has other --peers, %q: give all replicas the same", peers[i].Address, strings.Join(peers[i].Peers, ","))
	}
	if len(holders) > 1 {
		return strings.Join(holders, " and ") + " each have data: keep it on one, and start the others with empty directories"
	}
	if founder := append(holders, n.config.Peers[0])[0]; founder != self {
		return founder + " is to found the set, and its log says why it does not"
	}
	return ""
}

func (n *Node) begin() (err error) {
	if n.journal, err = openJournal(n.config.DataDir, n.fail); err != nil {
		return err
	}
	return n.journal.claim(n.config.Address)
}

// found makes this store the set's first snapshot. The others know of no set
// until they have received it, so they vote but never stand.
func (n *Node) found(peers []answer) error {
	path := n.config.SecretsKeyFile
	if _, err := secrets.LoadOrCreate(path); err != nil {
		return err
	}
	key, _, keyErr := secrets.ReadFile(path, "secrets")
	positions, positionsErr := webhook.Dir(n.config.DataDir).Positions()
	live, err := n.machine.store.Load().Load()
	if err := cmp.Or(keyErr, positionsErr, err); err != nil {
		return err
	}
	first := mark{Applied: firstIndex, Webhooks: positions, SecretsKey: hash(key)}
	first.note(live)
	if err := n.machine.commit(first); err != nil {
		return err
	}
	meta := &raft.SnapshotMeta{Version: raft.SnapshotVersionMax, ID: "first", Index: firstIndex, Term: 1, ConfigurationIndex: 1}
	for _, p := range peers {
		meta.Configuration.Servers = append(meta.Configuration.Servers, voter(p.ID, p.Address))
	}
	if err := n.begin(); err != nil {
		return err
	}
	n.log.Info("founding a replica set", "members", strings.Join(n.config.Peers, ","), "with_data", n.hasData)
	if len(peers)%2 == 0 {
		n.log.Warn("an even number of replicas outlasts no more failures than one replica fewer")
	}
	return n.journal.setSnapshot(meta)
}
