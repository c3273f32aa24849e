package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/replica"
	"github.com/tender/tender/internal/secrets"
)

func newReplicas() *cobra.Command {
	cmd := clientCommand(&cobra.Command{
		Use:   "replicas",
		Short: "List, add and remove replicas, and hand over the lead",
		Long:  `List the replicas, as the one that answers finds them. That needs no leader.`,
		Example: `  tender replicas
  tender replicas add 10.0.0.4:7051
  tender replicas handover`,
		Args: takes(0, 0),
	}, func(ctx context.Context, r remote, _ []string) error {
		list, err := r.Replicas(ctx)
		if err != nil {
			return err
		}
		return r.show(list, func() { r.showReplicas(list) })
	})
	cmd.AddCommand(newReplicasAdd(), newReplicasRemove(), newReplicasHandover(), newReplicasKey(), newReplicasRecover())
	return cmd
}

func (c console) showReplicas(list client.ReplicaList) {
	if len(list.Replicas) == 0 {
		c.note("This is a single server, without replicas.")
		return
	}
	rows := [][]string{{"ADDRESS", "STATE", "TERM", "LOGGED", "APPLIED", "VERSION"}}
	for _, r := range list.Replicas {
		row := []string{r.Address, r.State, "-", "-", "-", "-"}
		if r.Problem == "" {
			row = append(row[:2], strconv.FormatUint(r.Term, 10), strconv.FormatUint(r.Logged, 10), strconv.FormatUint(r.Applied, 10), r.Version)
		}
		rows = append(rows, row)
	}
	c.table(rows)
	for _, r := range list.Replicas {
		if r.Problem != "" {
			c.note("%s cannot reach %s: %s", list.Asked, r.Address, r.Problem)
		}
	}
}

func newReplicasAdd() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:   "add ADDR",
		Short: "Add a replica, and wait until it has a vote",
		Long: `Add the replica that runs with --raft ADDR and an empty data directory. It gets
the store from the leader, and a vote once it has caught up.`,
		Example: `  tender replicas add 10.0.0.4:7051`,
		Args:    takes(1, 1),
	}, func(ctx context.Context, r remote, args []string) error {
		address, err := replica.ParseAddress(args[0])
		if err != nil {
			return usageError{err}
		}
		if err := r.AddReplica(ctx, address); err != nil {
			return err
		}
		r.note("%s is a member, and is catching up.", address)
		var list client.ReplicaList
		err = r.pollPatiently(ctx, func() (done bool, err error) {
			list, err = r.Replicas(ctx)
			i := slices.IndexFunc(list.Replicas, func(m client.Replica) bool { return m.Address == address })
			if i >= 0 && list.Replicas[i].Problem != "" {
				return false, fmt.Errorf("%s does not answer, so see its log: %s", address, list.Replicas[i].Problem)
			}
			return i >= 0 && list.Replicas[i].Voter, err
		})
		if err != nil {
			return err
		}
		return r.show(list, func() { r.showReplicas(list) })
	})
}

func newReplicasRemove() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:               "remove ADDR",
		Short:             "Remove a replica that does not lead, whether it runs or not",
		Example:           `  tender replicas remove 10.0.0.1:7051`,
		Args:              takes(1, 1),
		ValidArgsFunction: inOrder(fromServer(replicaAddresses)),
	}, func(ctx context.Context, r remote, args []string) error {
		if err := r.RemoveReplica(ctx, args[0]); err != nil || r.json {
			return err
		}
		r.say("%s is removed. Stop it, and empty its data directory.", args[0])
		return nil
	})
}

func newReplicasHandover() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:   "handover [ADDR]",
		Short: "Give the lead to another replica",
		Example: `  tender replicas handover
  tender replicas handover 10.0.0.2:7051`,
		Args:              takes(0, 1),
		ValidArgsFunction: inOrder(fromServer(replicaAddresses)),
	}, func(ctx context.Context, r remote, args []string) error {
		handover, err := r.HandOver(ctx, optional(args))
		if err != nil {
			return err
		}
		return r.show(handover, func() { r.say("%s leads", handover.Leader) })
	})
}

func newReplicasKey() *cobra.Command {
	return &cobra.Command{
		Use:   "key FILE",
		Short: "Make the key by which replicas know each other",
		Long: `Make the key by which replicas authenticate each other and encrypt. Copy it to
every replica, and name it with --raft-key. Whoever has it controls the set.`,
		Example: `  tender replicas key /etc/tender/raft.key`,
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := secrets.WriteFile(args[0], secrets.Random()); errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s is there already, and is left as it is: name another file", args[0])
			} else if err != nil {
				return fmt.Errorf("cannot make %s: %w", args[0], err)
			}
			newConsole(cmd, false).say("Wrote %s. Copy it to every replica, and name it with --raft-key.", args[0])
			return nil
		},
		ValidArgsFunction: inOrder(anyFile),
	}
}

func newReplicasRecover() *cobra.Command {
	return offlineCommand(&cobra.Command{
		Use:   "recover --data-dir DIR",
		Short: "Make a stopped replica a single server, after the quorum is lost",
		Long: `Make the data directory of a stopped replica a single server's, with all that is
in its log. Use it when so many replicas are gone for good that no leader can be
elected, on the one that 'tender replicas' shows with the highest LOGGED.

Then start it alone, or with --raft and --peers beside empty replicas. The other
old replicas must never start again with their data.`,
		Example: `  tender replicas recover --data-dir /var/lib/tender`,
		Args:    takes(0, 0),
	}, func(c console, dir string, _ []string) error {
		applied, err := replica.Recover(dir)
		if err != nil {
			return err
		}
		c.say("%s is now a single server's, with the log up to entry %d.", dir, applied)
		c.note("Empty the data directories of all other replicas. Then start this one alone, or with --raft and --peers to found a new set.")
		return nil
	})
}
