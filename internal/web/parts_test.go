package web

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/server"
)

func TestTheOverviewDoesNotWaitForAnAbsentReplica(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p peers
		var asked atomic.Int64
		takes := time.Second
		visit := func() (answer int, waited time.Duration) {
			began, delay := time.Now(), takes
			return len(p.list(func(context.Context) client.ReplicaList {
				time.Sleep(delay)
				return client.ReplicaList{Replicas: make([]client.Replica, asked.Add(1))}
			})), time.Since(began)
		}
		if answer, waited := visit(); answer != 0 || waited != peersPatience {
			t.Errorf("the first visit waited %s for answer %d", waited, answer)
		}
		for want := 1; want < 10; want++ {
			time.Sleep(3 * time.Second)
			if answer, waited := visit(); answer != want || waited > 0 {
				t.Errorf("visit %d waited %s for answer %d", want, waited, answer)
			}
		}
		time.Sleep(2 * peersOld)
		if answer, waited := visit(); answer != 0 || waited != peersPatience {
			t.Errorf("after a break, a visit waited %s for answer %d", waited, answer)
		}
		time.Sleep(2 * peersOld)
		takes = time.Millisecond
		if answer, waited := visit(); answer != 12 || waited != takes {
			t.Errorf("with all replicas there, a visit waited %s for answer %d", waited, answer)
		}
	})
}

func TestLargestFirstIsAStableSort(t *testing.T) {
	values := []float64{0, -1, 0.5, 3e12, 0, -7e15, 0.5, 1e-9, -1, 0.500001}
	if got := largestFirst([]int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, func(i int) float64 { return values[i] }); !slices.Equal(got, []int{3, 9, 2, 6, 7, 0, 4, 1, 8, 5}) {
		t.Errorf("got %v", got)
	}
}

func TestKeysAndNamesKeepTheirCase(t *testing.T) {
	for text, want := range map[string]string{
		"there is no job": "There is no job", "queue root is full": "Queue root is full",
		"queue: no such": "queue: no such", "mem is never lowered": "mem is never lowered", "node7 is held": "node7 is held", "": "",
	} {
		if got := sentence(text); got != want {
			t.Errorf("%q becomes %q", text, got)
		}
	}
}

func TestHeatMapStaysSmallAndHidesNoTrouble(t *testing.T) {
	const agents = 10_000
	all, groupings := server.Roster{Directory: &server.Directory{}}, map[string]server.Grouping{}
	for i := range agents {
		load := server.AgentLoad{CPUsUsed: server.Unmeasured, CPUsAllocated: float64(i%100) / 100, Condition: scheduler.AgentActive}
		if i >= 4296 && i < 4300 {
			load.Condition = scheduler.AgentUnreachable
		}
		all.Agents, all.Loads = append(all.Agents, server.AgentLabel{ID: fmt.Sprint(i), Hostname: fmt.Sprint("a", i)}), append(all.Loads, load)
		for name, place := range map[string]int{"zone": i % 3, "rack": i / 40, "serial": i} {
			g := groupings[name]
			if g.Of = append(g.Of, int32(place)); place == len(g.Names) {
				g.Names = append(g.Names, fmt.Sprint(place))
			}
			groupings[name] = g
		}
	}
	r := newRoster(all)
	for group, want := range map[string]struct{ cells, signed int }{"": {401, 1}, "zone": {405, 3}, "rack": {250, 1}, "serial": {400, 4}} {
		var cells []cell
		for _, s := range r.heatMap(frame{Query: url.Values{"group": {group}}}, search(agents, "", nil, func(int) bool { return true }), groupings[group]).Strips {
			cells = append(cells, s.Cells...)
		}
		first := cells[0].Value
		signed := slices.DeleteFunc(slices.Clone(cells), func(c cell) bool { return c.Sign == "" })
		if len(cells) != want.cells || len(signed) != want.signed || !strings.HasSuffix(signed[0].Title, "unreachable") || group != "rack" && first != "99%" {
			t.Errorf("by %q: %d cells, from %s, with signs on %v", group, len(cells), first, signed)
		}
	}
}

func TestChartBreaksWhereNothingIsKnownAndBeginsAfterAClockWasSetBack(t *testing.T) {
	values := map[int]*float64{0: new(0.0), 1: new(5.0), 3: new(9.0), 9: new(2.5), 10: new(5.0)}
	at := func(hour int) time.Time { return time.Unix(int64(hour)*3600, 0) }
	c := plot(cpuAxis, []int{3, 9, 0, 1, 2, 3, 9, 10}, at, hourly, series[int]{"used", "used", func(hour int) *float64 { return values[hour] }})
	if got, want := fmt.Sprint(c.Levels, c.Lines[0].Path), "[10 5 0]M0,1000 100,500 h0M300,99 h0M900,750 1000,500 h0"; got != want {
		t.Errorf("got %s, not %s", got, want)
	}
	if top := size(memAxis.top(3.1 * (1 << 30))); top != "4\u00a0GiB" {
		t.Errorf("the top of 3.1 GiB is %s", top)
	}
}

func TestPipelineIsLaidOutWithoutOverlap(t *testing.T) {
	stages := []client.Stage{{Name: "a"}, {Name: "b", After: []string{"a"}}, {Name: "c", After: []string{"a"}}, {Name: "d", After: []string{"a", "c"}}}
	var places []string
	for _, n := range layOut(stages, "b").Nodes {
		places = append(places, fmt.Sprint(n.Name, n.X/columnWidth, n.Y/rowHeight))
	}
	if got := strings.Join(places, ", "); got != "a0 0, b1 0, c1 1, d2 1" {
		t.Errorf("the places are %s", got)
	}
	for i := range 500 {
		stages = append(stages, client.Stage{Name: fmt.Sprint(i), After: []string{"d"}})
	}
	if g := layOut(stages, "c"); len(g.Nodes) != 3 || len(g.Edges) != 3 || g.Omitted != 501 {
		t.Errorf("a large pipeline has %d nodes and %d edges, and omits %d", len(g.Nodes), len(g.Edges), g.Omitted)
	}
}

func TestLogIsCutBetweenCharacters(t *testing.T) {
	for data, want := range map[string]string{"a€": "a€ 14", "a€"[:3]: "a 11", "a\xffb": "a\ufffdb 13", "\x1b[1;31mred\x1b[0m": "red 24", "": " 10"} {
		if text, next := readable(client.LogChunk{Offset: 10, Data: []byte(data)}); fmt.Sprint(text, " ", next) != want {
			t.Errorf("%q gives %q up to %d", data, text, next)
		}
	}
}
