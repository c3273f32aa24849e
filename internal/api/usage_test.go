package api_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/server"
)

func TestUsageListsAndMetrics(t *testing.T) {
	s := withAgents(t, `agents: [{hostname: a, count: 2, resources: "cpus:600;mem:60000"}]`, func(c *server.Config) { c.UsageInterval = 100 * time.Millisecond })
	s.expect(201, "PUT /v1/jobs/many", `{command: x, instances: 1002, resources: {cpus: 0.5, mem: 32}}`)
	s.await("GET /v1/jobs/many/usage", `"tasks":1002`)
	agent := decode[client.AgentTrendList](t, s.expect(200, "GET /v1/usage/agents?limit=1", "")).Agents[0]
	tasks, query := 0, "GET /v1/usage/tasks?job=many&limit=200&agent_id="+agent.ID+"&after="
	for page := (client.TaskUsageList{Next: "0"}); page.Next != ""; tasks += len(page.Tasks) {
		page = decode[client.TaskUsageList](t, s.expect(200, query+page.Next, ""))
	}
	if tasks == 0 || tasks != agent.Usage.Tasks {
		t.Errorf("%d tasks are listed on %+v", tasks, agent.Usage)
	}
	s.expect(404, "GET /v1/usage/tasks?agent_id=none", "")
	s.expect(404, "GET /v1/usage/tasks?job=none", "")
	s.expect(422, "GET /v1/usage/recommendations?min_data=-1h", "")

	metrics := s.expect(200, "GET /metrics", "").Body.String()
	for line, want := range map[string]int{
		`cluster_usage_reserved{resource="cpus"} 501` + "\n": 1, `cluster_usage_capacity{resource="cpus"} 1200` + "\n": 1, "cluster_usage_age_seconds ": 1,
		`job_usage_reserved{resource="mem",tender_job="many"} 3.3554432e+07`: 1, "agent_usage_load{": 6, "agent_usage_overloaded{": 2,
		`task_usage_used{resource="mem"`: 1000, `task_usage_used{resource="disk"`: 0, `metrics_omitted{kind="usage_tasks"} 2` + "\n": 1,
	} {
		if got := strings.Count(metrics, "\ntender_"+line); got != want {
			t.Errorf("%d lines start with %q, want %d", got, line, want)
		}
	}
	s.expect(202, "DELETE /v1/jobs/many", "")
	s.await("GET /v1/usage/jobs", `"jobs":[]`)
	if strings.Contains(s.expect(200, "GET /metrics", "").Body.String(), `tender_job="many"`) {
		t.Error("a deleted job has series")
	}
}
