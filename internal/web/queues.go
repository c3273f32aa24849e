package web

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tender/tender/client"
)

type queuesPage struct {
	frame
	Partition             client.Partition
	Partitions, Resources []choice
	Resource              string
	Rows                  []queueRow
	Pager                 pager
}

// queueRow is a queue's use of one resource, on the scale of its partition.
type queueRow struct {
	client.Queue
	Leaf  string
	Depth int
	Bar   bar
	// Marks stand at the minimum, the fair share and the maximum.
	Marks   []segment
	Verdict mark
}

func (v *visit) queues() error {
	f, query := v.frame("queues", "queues", "Queues"), client.QueueQuery{Partition: v.param("partition")}
	if at := v.param("at"); at != "" {
		after, err := v.framework.QueuePage(at, pageRows)
		if err != nil {
			return err
		}
		f.Query.Del("at")
		f.Query.Set("after", after)
	}
	list, err := v.framework.Queues(query, f.Query.Get("after"), pageRows)
	if err != nil {
		return err
	}
	p := queuesPage{frame: f, Partition: client.Partition{Name: query.Partition}, Resource: v.param("resource")}
	for _, partition := range list.Partitions {
		chosen := partition.Name == query.Partition
		if p.Partitions = append(p.Partitions, choice{cmp.Or(partition.Name, "default"), p.With("partition", partition.Name), chosen}); chosen {
			p.Partition = partition
		}
	}
	names := resourceNames(p.Partition.Capacity)
	if !slices.Contains(names, p.Resource) {
		p.Resource = names[0]
	}
	for _, name := range names {
		p.Resources = append(p.Resources, choice{name, p.With("resource", name), name == p.Resource})
	}
	for _, q := range list.Queues {
		p.Rows = append(p.Rows, queueRowOf(q, p.Resource, p.Partition.Capacity[p.Resource]))
	}
	p.Pager = cursorPager(p.frame, list.Next)
	return v.show(p)
}

func queueRowOf(q client.Queue, resource string, capacity float64) queueRow {
	path := strings.Split(q.Name, ".")
	row := queueRow{Queue: q, Leaf: path[len(path)-1], Depth: min(len(path)-1, 4)}
	has, wants := q.Allocated[resource], q.Pending[resource]
	least, fair, most := q.MinShare[resource], q.FairShare[resource], q.MaxShare[resource]
	if capacity > 0 {
		row.Bar = bar{
			Title:    amount(resource, has) + " allocated, " + amount(resource, wants) + " waiting",
			Segments: []segment{{"used", "0", place(has / capacity)}, {"pending", place(has / capacity), place(min(wants, capacity-has) / capacity)}},
		}
		for _, m := range []part{{class: "max", value: most}, {class: "min", value: least}, {class: "fair", value: fair}} {
			if m.value > 0 && m.value < capacity {
				row.Marks = append(row.Marks, segment{Class: m.class, X: place(m.value / capacity)})
			}
		}
	}
	switch {
	case wants > 0 && has < least:
		row.Verdict = mark{"warn", "below minimum"}
	case wants > 0 && has >= most && most < capacity:
		row.Verdict = mark{"warn", "at maximum"}
	case wants > 0 && has < fair && fair < capacity:
		row.Verdict = mark{"busy", "below fair share"}
	case has > fair:
		row.Verdict = mark{"idle", "over fair share"}
	}
	return row
}
