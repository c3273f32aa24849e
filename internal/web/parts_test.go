package web

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tender/tender/client"
)

func TestDearSummariesAreNotWaitedForAndLeaveTheLockFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const dear, pages, watching = 50 * time.Millisecond, 20, 5 * time.Minute
		all := newSummaries()
		var builds atomic.Int64
		visit := func(page int) int64 {
			n, _ := recall(all, fmt.Sprint(page), func() (int64, error) { time.Sleep(dear); return builds.Add(1), nil })
			return n
		}
		for page := range pages {
			visit(page)
		}
		for end := time.Now().Add(watching); time.Now().Before(end); time.Sleep(2 * time.Second) {
			for page := range pages {
				if began, n := time.Now(), visit(page); time.Since(began) > 0 || n < builds.Load()-2*pages {
					t.Fatalf("page %d waited %s for build %d of %d", page, time.Since(began), n, builds.Load())
				}
			}
		}
		if busy := time.Duration(builds.Load()-pages) * dear; busy > watching/rest || busy < watching/rest/2 {
			t.Errorf("summaries were renewed for %s of %s", busy, watching)
		}
		time.Sleep(2 * unwatched)
		if before := builds.Load(); visit(0) <= before || len(all.byKey) != 1 {
			t.Errorf("after a break, an old summary is shown, or %d are kept", len(all.byKey))
		}
		before := builds.Load()
		if all.forget(); visit(0) <= before {
			t.Error("a summary outlasts an action")
		}
	})
}

func TestHeatMapStaysSmallAndHidesNoTrouble(t *testing.T) {
	agents := make([]client.Agent, 10_000)
	for i := range agents {
		agents[i] = client.Agent{
			ID: fmt.Sprint(i), Hostname: fmt.Sprint("a", i), State: "active", Total: client.Amounts{"cpus": 100}, Allocated: client.Amounts{"cpus": float64(i % 100)},
			Attributes: map[string]string{"zone": fmt.Sprint(i % 3), "rack": fmt.Sprint(i / 40), "serial": fmt.Sprint(i)},
		}
	}
	for i := range 4 {
		agents[4296+i].State = "unreachable"
	}
	r := newRoster(agents)
	for group, want := range map[string]struct{ cells, signed int }{"": {401, 1}, "zone": {405, 3}, "rack": {250, 1}, "serial": {400, 4}} {
		var cells []cell
		for _, s := range r.heatMap(frame{Query: url.Values{"group": {group}}}, slices.Repeat([]bool{true}, len(agents))).Strips {
			cells = append(cells, s.Cells...)
		}
		first := cells[0].Value
		signed := slices.DeleteFunc(slices.Clone(cells), func(c cell) bool { return c.Sign == "" })
		if len(cells) != want.cells || len(signed) != want.signed || !strings.HasSuffix(signed[0].Title, "unreachable") || group != "rack" && first != "99%" {
			t.Errorf("by %q: %d cells, from %s, with signs on %v", group, len(cells), first, signed)
		}
	}
}

func TestChartBreaksWhereNothingIsKnown(t *testing.T) {
	values := map[int]*float64{0: new(0.0), 1: new(5.0), 3: new(9.0), 9: new(2.5), 10: new(5.0)}
	at := func(hour int) time.Time { return time.Unix(int64(hour)*3600, 0) }
	c := plot(cpuAxis, []int{0, 1, 2, 3, 9, 10}, at, hourly, series[int]{"used", "used", func(hour int) *float64 { return values[hour] }})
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
