package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/queues"
)

func newQueues() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "queues",
		Short: "Show the tree of queues, with what each has of its share",
		Long: `Show the queues of one partition. CPUS and MEM are what is allocated, of the fair
share. The bar is the whole partition, in the resource of which the queue has most:

  #  used within the fair share    -  fair share that is not used
  +  used beyond it                .  the rest`,
		Example: `  tender queues
  tender queues --partition gpu --owner ana
  tender queues apply -f queues.yaml`,
		Args: takes(0, 0),
	}
	var query client.QueueQuery
	cmd.Flags().StringVar(&query.Partition, "partition", "", "show the partition of this `NAME` (default: the agents without one)")
	cmd.Flags().StringVar(&query.Owner, "owner", "", "count only the jobs of this `USER`")
	completeFlag(cmd, "partition", fromServer(partitionNames))
	cmd.AddCommand(newQueuesApply(), newQueuesConfig())
	return clientCommand(cmd, func(ctx context.Context, r remote, _ []string) error {
		if err := r.noteTrouble(ctx); err != nil {
			return err
		}
		list, err := r.Queues(ctx, query)
		if err != nil {
			return err
		}
		return r.show(list, func() { r.queues(list) })
	})
}

func newQueuesApply() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Replace all queues with those in a file",
		Long: `Replace all queues with those in a YAML or JSON file. A file that is invalid, or
that would leave a job without its queue, changes nothing.`,
		Example: "  tender queues apply -f queues.yaml",
		Args:    takes(0, 0),
	}
	paths := cmd.Flags().StringArrayP("file", "f", nil, "the queues `FILE`; - is standard input")
	return clientCommand(cmd, func(ctx context.Context, r remote, _ []string) error {
		if len(*paths) != 1 || (*paths)[0] == "" {
			return usagef("name one queues file with -f FILE, or -f - for standard input")
		}
		file, err := readQueues(cmd.InOrStdin(), (*paths)[0])
		if err != nil {
			return err
		}
		stored, err := r.SetQueues(ctx, file)
		if err != nil {
			return err
		}
		return r.show(stored, func() { r.say("queues: applied") })
	})
}

func newQueuesConfig() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:     "config",
		Short:   "Print the queues as a file, in JSON, that 'queues apply' takes",
		Example: "  tender queues config > queues.json",
		Args:    takes(0, 0),
	}, func(ctx context.Context, r remote, _ []string) error {
		file, err := r.QueuesFile(ctx)
		if err != nil {
			return err
		}
		return r.writeJSON(file, "  ")
	})
}

// readQueues returns a queues file, or nil if path is "". It is checked here so that its faults name the file.
func readQueues(stdin io.Reader, path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	name, data, err := readFile(stdin, path)
	if err != nil {
		return nil, err
	}
	_, err = queues.Read(name, data)
	return data, err
}

func (c console) queues(list client.QueueList) {
	shown := client.Partition{Name: list.Queues[0].Partition} // root is always there
	var others []string
	for _, p := range list.Partitions {
		if p.Name == shown.Name {
			shown = p
		} else if p.Name != "" {
			others = append(others, p.Name)
		}
	}
	c.table(queueRows(list.Queues, shown.Capacity))
	if shown.Agents == 0 {
		c.note("No active agent is in this partition.")
	}
	if len(others) > 0 {
		c.note("Other partitions, for --partition: %s", shorten(strings.Join(others, ", ")))
	}
}

func queueRows(all []client.Queue, capacity client.Amounts) [][]string {
	lastChild := map[string]string{}
	for _, q := range all {
		lastChild[q.Parent] = q.Name
	}
	rows := [][]string{{"QUEUE", "WEIGHT", "POLICY", "JOBS", "TASKS", "PENDING", "CPUS", "MEM", "MIN", "MAX", "USE"}}
	trunk, maxOf := map[string]string{}, map[string]client.Amounts{"": capacity}
	for _, q := range all {
		branch, below := "├─ ", "│  "
		if q.Parent == "" {
			branch, below = "", ""
		} else if lastChild[q.Parent] == q.Name {
			branch, below = "└─ ", "   "
		}
		trunk[q.Name], maxOf[q.Name] = trunk[q.Parent]+below, q.MaxShare
		ownMax := client.Amounts{}
		for name, above := range maxOf[q.Parent] {
			if q.MaxShare[name] < above {
				ownMax[name] = q.MaxShare[name]
			}
		}
		ofShare := func(name string) string {
			return amount(name, q.Allocated[name]) + "/" + amount(name, q.FairShare[name])
		}
		rows = append(rows, []string{
			trunk[q.Parent] + branch + q.Name, number(q.Weight), q.Policy, strconv.Itoa(q.Jobs), strconv.Itoa(q.AllocatedTasks), strconv.Itoa(q.PendingTasks),
			ofShare("cpus"), ofShare("mem"), pairs(q.MinShare, amount), pairs(ownMax, amount), useBar(q.Shares, capacity),
		})
	}
	return rows
}

// useBar draws use against fair share, in the resource of which the most of the partition is used.
func useBar(s client.Shares, capacity client.Amounts) string {
	const width = 20
	if len(capacity) == 0 {
		return ""
	}
	name := slices.MaxFunc(slices.Sorted(maps.Keys(capacity)), func(a, b string) int {
		return cmp.Or(cmp.Compare(s.Allocated[a]/capacity[a], s.Allocated[b]/capacity[b]), cmp.Compare(s.Demand[a]/capacity[a], s.Demand[b]/capacity[b]))
	})
	cells := func(n float64) int {
		if n == 0 {
			return 0
		}
		return min(max(int(math.Round(width*n/capacity[name])), 1), width)
	}
	used, share := cells(s.Allocated[name]), cells(s.FairShare[name])
	bar := "[" + strings.Repeat("#", min(used, share)) + strings.Repeat("+", max(used-share, 0)) +
		strings.Repeat("-", max(share-used, 0)) + strings.Repeat(".", width-max(used, share)) + "]"
	if share == 0 {
		return bar
	}
	return fmt.Sprintf("%s %.0f%% of its %s", bar, 100*s.Allocated[name]/s.FairShare[name], name)
}

// jobShares shows where a job stands in its queue, in the resources that it asks for.
func (c console) jobShares(job client.Job) {
	s := job.Shares
	if s == nil || len(s.Demand) == 0 {
		return
	}
	rows := [][]string{{"RESOURCE", "DEMAND", "ALLOCATED", "FAIR-SHARE", "MAX-SHARE", "HEADROOM"}}
	for _, name := range slices.Sorted(maps.Keys(s.Demand)) {
		row := []string{name}
		for _, amounts := range []client.Amounts{s.Demand, s.Allocated, s.FairShare, s.MaxShare, s.Headroom} {
			row = append(row, amount(name, amounts[name]))
		}
		rows = append(rows, row)
	}
	c.say("")
	c.table(rows)
}

func queueText(job client.Job) string {
	text := job.Spec.Queue
	if job.Spec.Partition != "" {
		text += ", partition " + job.Spec.Partition
	}
	if job.Spec.Priority != 0 {
		text += fmt.Sprint(", priority ", job.Spec.Priority)
	}
	return text
}
