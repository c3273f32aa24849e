package replica

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/server"
)

const tendInterval = 500 * time.Millisecond

// roll is a member, and what was found at its address.
type roll struct {
	raft.Server
	answer
}

func (m roll) address() string { return m.answer.Address }
func (m roll) votes() bool     { return m.Suffrage == raft.Voter }

// problem is nil if the member itself has answered.
func (m roll) problem() error {
	if m.err == nil && m.state.ID != string(m.ID) {
		return errReplaced
	}
	return m.err
}

// rollCall returns the members by address.
func (n *Node) rollCall(ctx context.Context) []roll {
	servers := n.servers()
	addresses, members := make([]string, len(servers)), make([]roll, len(servers))
	for i, s := range servers {
		addresses[i] = addressOf(s.Address)
	}
	for i, found := range n.survey(ctx, addresses) {
		members[i] = roll{servers[i], found}
	}
	slices.SortStableFunc(members, func(a, b roll) int { return cmp.Compare(a.address(), b.address()) })
	return members
}

func (n *Node) votes() bool { return slices.ContainsFunc(n.voters(), n.isSelf) }

// tend is the leader's care of its members. One that comes back empty is a new
// member: it has forgotten its votes and entries, and gets a vote once it has caught up.
func (n *Node) tend(ctx context.Context) {
	for silent := map[raft.ServerID]bool{}; ctx.Err() == nil; pause(ctx, tendInterval) {
		members := n.rollCall(ctx)
		voters, answering := count(members)
		n.answering.Store(int64(answering))
		for _, m := range members {
			if ctx.Err() != nil {
				return
			}
			problem := m.problem()
			if problem != nil && !silent[m.ID] {
				n.log.Warn("a replica does not answer", "replica", m.address(), "cause", problem)
			} else if problem == nil && silent[m.ID] {
				n.log.Info("a replica answers again", "replica", m.address())
			}
			silent[m.ID] = problem != nil
			if answering < quorum(voters) {
				continue // or an empty replica would be drawn into a set that has ended
			}
			if err := n.mend(ctx, m); err != nil && ctx.Err() == nil {
				n.log.Warn("cannot take a replica in", "replica", m.address(), "error", err)
			}
		}
	}
}

func count(members []roll) (voters, answering int) {
	for _, m := range members {
		if m.votes() {
			if voters++; m.problem() == nil {
				answering++
			}
		}
	}
	return voters, answering
}

func (n *Node) mend(ctx context.Context, m roll) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	r, servers := n.raft.Load(), n.servers()
	found := voter(m.state.ID, m.address())
	known := slices.ContainsFunc(servers, func(s raft.Server) bool { return s.ID == found.ID })
	switch replaced := found.ID != m.ID; {
	case m.err != nil || !slices.Contains(servers, m.Server):
	case replaced && (known || m.Stage == empty):
		// In this order, a leader that follows this one still knows the address.
		if !known {
			n.log.Info("taking in a replica that has come back empty", "replica", m.address())
			if err := await(ctx, r.AddNonvoter(found.ID, found.Address, 0, callTimeout)); err != nil {
				return err
			}
		}
		return await(ctx, r.RemoveServer(m.ID, 0, callTimeout))
	case !replaced && !m.votes() && m.near(n.machine.applied()):
		n.log.Info("a replica has caught up, and gets a vote", "replica", m.address())
		return await(ctx, r.AddVoter(found.ID, found.Address, 0, callTimeout))
	}
	return nil
}

// Members lists the replicas as this one finds them. Before there is a set, they are its peers.
func (n *Node) Members(ctx context.Context) client.ReplicaList {
	members := n.rollCall(ctx)
	if len(members) == 0 {
		addresses := n.config.Peers
		if len(addresses) == 0 {
			addresses = []string{n.config.Address}
		}
		for _, found := range n.survey(ctx, addresses) {
			members = append(members, roll{raft.Server{ID: raft.ServerID(found.ID), Suffrage: raft.Nonvoter}, found})
		}
	}
	list := client.ReplicaList{Asked: n.config.Address}
	for _, m := range members {
		replica := client.Replica{Address: m.address(), State: "follower", Term: m.Term, Logged: m.Logged, Applied: m.Applied, Version: m.Version}
		switch problem := m.problem(); {
		case problem != nil:
			replica = client.Replica{Address: m.address(), State: "unreachable", Problem: problem.Error()}
		case m.Leads:
			replica.State = "leader"
		case !m.votes() || m.Applied == 0:
			replica.State = "joining"
		}
		replica.Voter = m.votes()
		list.Replicas = append(list.Replicas, replica)
	}
	return list
}

// Add makes the replica at an address a member. It gets a vote once it has caught up.
func (n *Node) Add(ctx context.Context, address string) error {
	address, err := ParseAddress(address)
	if err != nil {
		return failure{err, server.ErrInvalid}
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	servers := n.servers()
	if slices.ContainsFunc(servers, func(s raft.Server) bool { return addressOf(s.Address) == address }) {
		return nil
	}
	if len(servers) >= maxMembers {
		return failf(server.ErrConflict, "the set has %d members, which is the most: remove one first", len(servers))
	}
	found, err := n.ask(ctx, address)
	if err != nil {
		return failf(server.ErrConflict, "start the new replica first, with --raft %s and an empty data directory: %w", address, err)
	}
	if found.Stage != empty {
		return failf(server.ErrConflict, "%s has data, which joining would overwrite: start it with an empty data directory", address)
	}
	s := voter(found.ID, address)
	n.log.Info("adding a replica", "replica", address)
	return changed(ctx, n.raft.Load().AddNonvoter(s.ID, s.Address, 0, callTimeout))
}

// Remove takes a member out of the set, unless the rest would have no quorum.
func (n *Node) Remove(ctx context.Context, address string) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	members := n.rollCall(ctx)
	leaving, err := find(members, address)
	if err != nil {
		return err
	}
	if n.isSelf(leaving.Server) {
		return failf(server.ErrConflict, "%s leads: run 'tender replicas handover' first", leaving.address())
	}
	voters, answering := count(slices.DeleteFunc(members, func(m roll) bool { return m.Server == leaving.Server }))
	if answering < quorum(voters) {
		return failf(server.ErrConflict, "without %s, only %d of %d replicas would answer, which is no quorum: first remove or start those that are away",
			leaving.address(), answering, voters)
	}
	n.log.Info("removing a replica", "replica", leaving.address())
	return changed(ctx, n.raft.Load().RemoveServer(leaving.ID, 0, callTimeout))
}

func find(members []roll, address string) (roll, error) {
	address, err := ParseAddress(address)
	if err != nil {
		return roll{}, failure{err, server.ErrInvalid}
	}
	i := slices.IndexFunc(members, func(m roll) bool { return m.address() == address })
	if i < 0 {
		return roll{}, failf(server.ErrNotFound, "%s is not a member: 'tender replicas' lists them", address)
	}
	return members[i], nil
}

func changed(ctx context.Context, future raft.Future) error {
	if err := await(ctx, future); err != nil {
		return failf(server.ErrInDoubt, "the members may or may not have changed, as 'tender replicas' will show: %w", err)
	}
	return nil
}

// HandOver gives the lead to the member at an address, or with "" to the one that has come furthest.
func (n *Node) HandOver(ctx context.Context, address string) (client.Handover, error) {
	heir, err := n.heir(ctx, address)
	if err != nil || n.isSelf(heir) {
		return client.Handover{Leader: n.config.Address}, err
	}
	done := make(chan error, 1)
	select {
	case n.handOvers <- handOver{heir, done}:
		err = <-done
	case <-time.After(silence):
		err = errors.New("the lead is changing hands already")
	}
	if err != nil {
		return client.Handover{}, failure{err, server.ErrConflict}
	}
	return client.Handover{Leader: addressOf(heir.Address)}, nil
}

// heir chooses among those that answer. Raft would also choose one that has just died.
func (n *Node) heir(ctx context.Context, address string) (raft.Server, error) {
	members := n.rollCall(ctx)
	unfit := func(m roll) bool { return m.problem() != nil || !m.votes() || m.Stopping || m.Applied == 0 }
	if address != "" {
		m, err := find(members, address)
		if err == nil && unfit(m) {
			err = failf(server.ErrConflict, "%s cannot lead, as it is away or has not caught up: 'tender replicas' shows which can", m.address())
		}
		return m.Server, err
	}
	if members = slices.DeleteFunc(members, func(m roll) bool { return unfit(m) || n.isSelf(m.Server) }); len(members) == 0 {
		return raft.Server{}, failf(server.ErrConflict, "no other replica can lead: 'tender replicas' shows why")
	}
	return slices.MaxFunc(members, func(a, b roll) int { return cmp.Compare(a.Applied, b.Applied) }).Server, nil
}
