package api_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/api"
)

// scrape gives each series of /metrics with its value.
func (s site) scrape() map[string]float64 {
	s.t.Helper()
	series := map[string]float64{}
	for line := range strings.Lines(s.expect(200, "GET /metrics", "").Body.String()) {
		if at := strings.LastIndexByte(line, ' '); strings.HasPrefix(line, "tender_") {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
			check(s.t, err)
			series[line[len("tender_"):at]] = value
		}
	}
	return series
}

func expectSeries(t *testing.T, series map[string]float64, want float64, format string, args ...any) {
	t.Helper()
	name := fmt.Sprintf(format, args...)
	if got, there := series[name]; !there || got != want {
		t.Errorf("%s is %v (there: %v), want %v", name, got, there, want)
	}
}

func countSeries(series map[string]float64, part string) (n int) {
	for name := range series {
		if strings.Contains(name, part) {
			n++
		}
	}
	return n
}

func TestEveryFigureIsInItsPlace(t *testing.T) {
	s := withAgents(t, `agents: [{hostname: a, resources: "cpus:100;mem:10000"}]`)
	s.expect(200, "PUT /v1/queues", `queues: [{name: root.a, min: {cpus: 5, mem: 700}, max: {cpus: 70%, mem: 9000}}, {name: root.b}]`)
	s.expect(200, "POST /v1/jobs", `[
		{name: wide, command: x, queue: a, owner: ana, instances: 5, resources: {cpus: 12, mem: 100}, constraints: [{attribute: hostname, op: unique}]},
		{name: small, command: x, queue: a, owner: bo, resources: {cpus: 3, mem: 50}},
		{name: passing, command: x, queue: a, owner: ana, kind: batch},
		{name: other, command: x, queue: b, resources: {cpus: 45, mem: 2000}}]`)
	s.await("GET /metrics", `tender_tasks{state="TASK_RUNNING"} 4`)
	if countSeries(s.scrape(), `"passing"`) == 0 {
		t.Error("a job has no series")
	}
	s.expect(202, "DELETE /v1/jobs/passing", "")
	s.await("GET /v1/jobs/passing", "there is no job")
	series := s.scrape()
	if n := countSeries(series, `"passing"`); n > 0 {
		t.Errorf("a deleted job has %d series", n)
	}

	type row = map[string]any
	queueA := func(query string) row {
		return decode[struct{ Queues []row }](t, s.expect(200, "GET /v1/queues?after=root&limit=1"+query, "")).Queues[0]
	}
	for _, c := range []struct {
		metric, labels string
		shown          row
		amounts        map[string][2]float64 // cpus and mem
		counts         map[string]float64
	}{{
		"queue", `partition="",queue="root.a",resource=%q`, queueA(""),
		map[string][2]float64{
			"demand": {63, 550}, "allocated": {15, 150}, "pending": {48, 400}, "reserved": {}, "available": {40, 7850},
			"min_share": {5, 700}, "max_share": {70, 9000}, "fair_share": {50, 5000}, "headroom": {35, 4850},
		},
		map[string]float64{"allocated_tasks": 2, "pending_tasks": 4, "reserved_tasks": 0, "allocated_total": 3, "released_total": 1},
	}, {
		"owner", `owner="ana",partition="",queue="root.a",resource=%q`, queueA("&owner=ana"),
		map[string][2]float64{"allocated": {12, 100}, "pending": {48, 400}, "reserved": {}, "available": {40, 7850}},
		map[string]float64{"allocated_tasks": 1, "pending_tasks": 4, "allocated_total": 2, "released_total": 1},
	}, {
		"job", `partition="",queue="root.a",resource=%q,tender_job="wide"`, decode[struct{ Shares row }](t, s.expect(200, "GET /v1/jobs/wide", "")).Shares,
		map[string][2]float64{"demand": {60, 500}, "allocated": {12, 100}, "min_share": {}, "max_share": {70, 9000}, "fair_share": {25, 2500}, "headroom": {35, 4850}},
		nil,
	}} {
		for key, want := range c.amounts {
			expectSeries(t, series, want[0], "%s_%s{"+c.labels+"}", c.metric, key, "cpus")
			expectSeries(t, series, want[1]*(1<<20), "%s_%s{"+c.labels+"}", c.metric, key, "mem")
			amounts, isMap := c.shown[key].(row)
			cpus, _ := amounts["cpus"].(float64)
			mem, _ := amounts["mem"].(float64)
			if !isMap || [2]float64{cpus, mem} != want {
				t.Errorf("the %s's %s is %v, want %v", c.metric, key, c.shown[key], want)
			}
		}
		for key, want := range c.counts {
			if c.shown[key] != want {
				t.Errorf("the %s's %s is %v, want %v", c.metric, key, c.shown[key], want)
			}
			if strings.HasSuffix(key, "_total") {
				key = "tasks_" + key
			}
			expectSeries(t, series, want, "%s_%s{%s}", c.metric, key, strings.TrimSuffix(c.labels, ",resource=%q"))
		}
	}
	expectSeries(t, series, 100, `partition_capacity{partition="",resource="cpus"}`)

	s.handler = api.New(s.framework, api.Config{NoOwnerMetrics: true})
	if series := s.scrape(); countSeries(series, "owner=") > 0 || countSeries(series, `"root.a"`) == 0 {
		t.Errorf("without owners: %v", series)
	}
}

func TestFiguresRollUp(t *testing.T) {
	s := withoutMaster(t)
	s.expect(200, "PUT /v1/queues", `queues: [{name: root, partitions: [x, y]}, {name: q1.q11}, {name: q1.q12}, {name: q2.q21}, {name: q2.q22}]`)
	for i, job := range []string{"x q1.q11 a 2", "x q1.q11 a 4", "x q1.q11 b 5", "x q1.q12 a 5", "y q1.q12 a 3", "y q2.q21 a 5", "y q2.q22 a 6"} {
		key := strings.Fields(job)
		s.expect(201, fmt.Sprint("PUT /v1/jobs/j", i),
			fmt.Sprintf("{command: x, partition: %s, queue: %s, owner: %s, instances: %s, resources: {cpus: 1, mem: 1GiB}}", key[0], key[1], key[2], key[3]))
	}
	series := s.scrape()
	for _, c := range []struct {
		partition, queue, owner string
		want                    float64
	}{
		{"x", "root.q1.q11", "", 11}, {"x", "root.q1.q12", "", 5}, {"x", "root.q1", "", 16}, {"x", "root", "", 16}, {"x", "root.q2", "", 0},
		{"x", "root.q1", "a", 11}, {"x", "root.q1", "b", 5},
		{"y", "root.q1", "", 3}, {"y", "root.q2", "", 11}, {"y", "root", "", 14}, {"", "root", "", 0},
	} {
		all := decode[client.QueueList](t, s.expect(200, "GET /v1/queues?partition="+c.partition+"&owner="+c.owner, "")).Queues
		q := all[slices.IndexFunc(all, func(q client.Queue) bool { return q.Name == c.queue })]
		if q.Pending["cpus"] != c.want || q.Pending["mem"] != 1024*c.want || q.PendingTasks != int(c.want) {
			t.Errorf("%+v: got %+v", c, q)
		}
		prefix := "queue_pending{"
		if c.owner != "" {
			prefix = fmt.Sprintf("owner_pending{owner=%q,", c.owner)
		}
		expectSeries(t, series, c.want*(1<<30), `%spartition=%q,queue=%q,resource="mem"}`, prefix, c.partition, c.queue)
	}
}

func TestQueuesAreReplacedWholeOrNotAtAll(t *testing.T) {
	s := withoutMaster(t)
	stored := s.expect(200, "PUT /v1/queues", "queues: [{name: a.x, max: {mem: 50%}}, {name: a-b}, {name: gone}]").Body.String()
	s.expect(201, "PUT /v1/jobs/web", "{command: x, queue: a.x}")
	s.expect(409, "PUT /v1/queues", "queues: []")
	s.expect(422, "PUT /v1/queues", "# cut short")
	if faults := decode[client.Problem](t, s.expect(422, "PUT /v1/queues", "queues:\n- {name: a.x}\n- {name: b, policy: luck}")).Errors; len(faults) != 1 || faults[0].Line != 3 {
		t.Errorf("faults: %+v", faults)
	}
	for _, query := range []string{"queues?partition=a,b", "queues?ownr=ana", "usage/seconds?by=team", "usage/seconds?since=soon", "usage/seconds?since=-1h"} {
		s.expect(422, "GET /v1/"+query, "")
	}
	file := s.expect(200, "GET /v1/queues/config", "").Body.String()
	if again := s.expect(200, "PUT /v1/queues", file).Body.String(); file != stored || again != stored || !strings.Contains(file, `"50%"`) {
		t.Errorf("stored %s, read %s, and stored again %s", stored, file, again)
	}

	var names []string
	for after := ""; len(names) == 0 || after != ""; {
		page := decode[client.QueueList](t, s.expect(200, "GET /v1/queues?limit=1&after="+after, ""))
		names, after = append(names, page.Queues[0].Name), page.Next
	}
	if got := strings.Join(names, " "); got != "root root.a root.a.x root.a-b root.default root.gone" {
		t.Errorf("pages: %s", got)
	}

	before := countSeries(s.scrape(), "root.gone")
	s.expect(200, "PUT /v1/queues", "queues: [{name: a.x}]")
	if after := countSeries(s.scrape(), "root.gone"); before == 0 || after != 0 {
		t.Errorf("a queue had %d series, and once deleted %d", before, after)
	}
}

func TestSubmitLists(t *testing.T) {
	s := withoutMaster(t)
	s.expect(200, "PUT /v1/queues", "queues: [{name: team.x}]")
	headers := guarded(&s)
	as := func(caller string, status int, route, body string) {
		t.Helper()
		reply := s.expect(status, route, body, "Authorization", headers[caller], "Content-Type", "application/json")
		if status == 403 && !strings.Contains(reply.Body.String(), "submit list of queue root.team.x") {
			t.Errorf("%s: %s", route, reply.Body)
		}
	}
	const ana, bo = "owning submitter", "other submitter"
	as(ana, 200, "POST /v1/jobs", "[{name: web, command: x, queue: team.x}, {name: moved, command: x, queue: team.x}, {name: task, command: x, queue: team.x, on_demand: true}]")
	as(ana, 200, "PUT /v1/jobs/moved", "{command: x}")
	as("admin", 200, "PUT /v1/queues", "queues: [{name: team, submit: [bo]}, {name: team.x}]")
	for _, c := range []struct {
		status      int
		route, body string
	}{
		{200, "POST /v1/plan", "{name: new, command: x, queue: team.x}"},
		{200, "POST /v1/jobs?force=true", "{name: new, command: x, queue: team.x}"},
		{200, "PUT /v1/jobs/web", "{command: y, queue: team.x}"},
		{200, "POST /v1/jobs/web/scale", `{"instances": 2}`},
		{201, "POST /v1/jobs/task/runs", ""},
		{200, "POST /v1/jobs/moved/rollback", `{"version": 1}`},
	} {
		as(ana, 403, c.route, c.body)
		as("admin", c.status, c.route, c.body)
	}
	as(bo, 201, "PUT /v1/jobs/bos", "{command: x, queue: team.x}")
	as(ana, 200, "PUT /v1/jobs/moved", "{command: x}")
	as(ana, 202, "DELETE /v1/jobs/web", "")
}

func TestATaskLargerThanEveryAgentNeedsForce(t *testing.T) {
	const large = "{name: large, command: x, resources: {cpus: 3}}"
	withoutMaster(t).expect(201, "PUT /v1/jobs/large", large)

	s := withCluster(t)
	s.await("POST /v1/plan", "the largest agent has 2", large)
	if plan := decode[client.Plan](t, s.expect(200, "POST /v1/plan", large)).Jobs[0]; plan.Unplaced != 1 || plan.Why.Nearest == nil {
		t.Errorf("plan: %+v", plan)
	}
	s.expect(422, "PUT /v1/jobs/large", large)
	s.expect(422, "POST /v1/jobs", "[{name: small, command: x}, "+large+"]")
	s.expect(404, "GET /v1/jobs/small", "")
	s.expect(201, "PUT /v1/jobs/large?force=true", large)
	s.expect(200, "POST /v1/jobs", large)

	s.expect(200, "PUT /v1/queues", "queues: [{name: root, max_task: {cpus: 3}}]")
	s.expect(422, "PUT /v1/jobs/larger?force=true", "{command: x, resources: {cpus: 4}}")
}

func TestSeriesAreCapped(t *testing.T) {
	s := withoutMaster(t)
	file, all := `queues: [{name: root.q0, partitions: ["*"]}`, "[{name: z, command: x, owner: z, queue: q999}"
	for i := range 2000 {
		file += fmt.Sprintf(", {name: q%d}", i+1)
	}
	for i := range 1010 {
		all += fmt.Sprintf(", {name: idle%d, command: x, instances: 0, owner: o%[1]d}", i)
	}
	for i := range 40 {
		all += fmt.Sprintf(", {name: p%d, command: x, owner: p, queue: q0, partition: p%02[1]d}", i)
	}
	s.expect(200, "PUT /v1/queues", file+"]")
	s.expect(200, "POST /v1/jobs", all+"]")
	series := s.scrape()
	for kind, c := range map[string]struct {
		metric         string
		shown, omitted int
	}{
		"partitions": {"partition_agents{", 32, 9},
		"queues":     {"queue_pending_tasks{", 2000, 2003 + 2*31 - 2000},
		"owners":     {"owner_pending_tasks{", 1000, 2*1011 + 2*31 - 1000},
		"jobs":       {"job_demand{", 2 * 1000, 51},
	} {
		if got := countSeries(series, c.metric); got != c.shown {
			t.Errorf("%s has %d series, want %d", c.metric, got, c.shown)
		}
		expectSeries(t, series, float64(c.omitted), "metrics_omitted{kind=%q}", kind)
	}
	// These are last by name, and busy.
	expectSeries(t, series, 0.1, `job_demand{partition="",queue="root.q999",resource="cpus",tender_job="z"}`)
	expectSeries(t, series, 1, `queue_pending_tasks{partition="",queue="root.q999"}`)

	s = withoutMaster(t)
	s.expect(201, "PUT /v1/jobs/odd", "{command: x, resources: {a: 1, b: 1, c: 1, d: 1, e: 1, f: 1, g: 1, h: 1, i: 1}}")
	series = s.scrape()
	expectSeries(t, series, 3, `metrics_omitted{kind="resources"}`)
	expectSeries(t, series, 64<<20, `queue_demand{partition="",queue="root",resource="mem"}`)
}
