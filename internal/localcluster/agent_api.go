package localcluster

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/tender/tender/internal/localcluster/executor"
	"github.com/tender/tender/offers"
)

const mebibyte = 1 << 20

type executorStatistics struct {
	ExecutorID   string     `json:"executor_id"`
	ExecutorName string     `json:"executor_name"`
	FrameworkID  string     `json:"framework_id"`
	Source       string     `json:"source"`
	Statistics   statistics `json:"statistics"`
}

type statistics struct {
	Timestamp     float64 `json:"timestamp"`
	CPUSoftLimit  float64 `json:"cpus_soft_limit"`
	UserSeconds   float64 `json:"cpus_user_time_secs"`
	SystemSeconds float64 `json:"cpus_system_time_secs"`
	MemLimit      uint64  `json:"mem_limit_bytes"`
	MemSoftLimit  uint64  `json:"mem_soft_limit_bytes"`
	RSS           uint64  `json:"mem_rss_bytes"`
}

func (m *master) agentRoutes(a *agent) http.Handler {
	mux := http.NewServeMux()
	for _, prefix := range []string{"", "/slave(1)"} {
		mux.Handle("GET "+prefix+"/monitor/statistics", report(func() ([]executorStatistics, error) { return m.statistics(a) }))
		mux.HandleFunc("GET "+prefix+"/health", func(http.ResponseWriter, *http.Request) {})
	}
	mux.Handle("GET /metrics/snapshot", report(func() (map[string]float64, error) { return m.metrics(a) }))
	if m.machine != nil {
		files := sandboxFiles{m.machine.sandboxes, a.id}
		mux.Handle("GET /files/read", endpoint(files.read))
		mux.Handle("GET /files/browse", endpoint(files.browse))
	}
	return mux
}

// silentAgentRoutes serve a port that agents share, where a request does not say which is meant.
func silentAgentRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /monitor/statistics", report(func() ([]executorStatistics, error) { return []executorStatistics{}, nil }))
	mux.Handle("GET /metrics/snapshot", report(func() (map[string]float64, error) { return map[string]float64{}, nil }))
	return mux
}

func report[T any](gather func() (T, error)) endpoint {
	return func(w http.ResponseWriter, _ *http.Request) *refusal {
		value, err := gather()
		if err != nil {
			return reply(w, jsonEncoding, nil, err)
		}
		data, err := json.Marshal(value)
		return reply(w, jsonEncoding, data, err)
	}
}

// usage measures the agent's running tasks. Under NoExec they use nothing.
func (m *master) usage(a *agent) (map[*task]executor.Sample, error) {
	m.mu.Lock()
	tasks := slices.Collect(maps.Keys(a.tasks))
	m.mu.Unlock()
	usages := map[*task]executor.Sample{}
	if m.machine == nil || len(tasks) == 0 {
		for _, t := range tasks {
			usages[t] = executor.Sample{Time: time.Now()}
		}
		return usages, nil
	}
	runs := make([]*run, len(tasks))
	for i, t := range tasks {
		runs[i] = t.run
	}
	measured, err := m.machine.measure(runs)
	for _, t := range tasks {
		if usage, ok := measured[t.run]; ok {
			usages[t] = usage
		}
	}
	return usages, err
}

func (m *master) statistics(a *agent) ([]executorStatistics, error) {
	usages, err := m.usage(a)
	list := make([]executorStatistics, 0, len(usages))
	for t, usage := range usages {
		limits := t.resources.Scalars().Add(executor.Share)
		memory := uint64(limits.Get("mem").Float() * mebibyte)
		list = append(list, executorStatistics{
			ExecutorID: t.id, ExecutorName: "Command Executor (Task: " + t.id + ")", FrameworkID: t.claim.framework.id, Source: t.id,
			Statistics: statistics{
				Timestamp: timestamp(usage.Time), CPUSoftLimit: limits.Get("cpus").Float(), MemLimit: memory, MemSoftLimit: memory,
				UserSeconds: usage.UserSeconds, SystemSeconds: usage.SystemSeconds, RSS: usage.RSSBytes,
			},
		})
	}
	return list, err
}

// metrics presents the agent as a machine of its own: the system is what it
// offers, and only its tasks load it. Otherwise all agents would look alike.
func (m *master) metrics(a *agent) (map[string]float64, error) {
	usages, err := m.usage(a)
	var allocated offers.Quantities
	var resident float64
	for t, usage := range usages {
		allocated = allocated.Add(t.resources.Scalars()).Add(executor.Share)
		resident += float64(usage.RSSBytes)
	}
	var load [3]float64
	if m.machine != nil {
		load = m.machine.load(a)
	}
	memory := a.capacity.Get("mem").Float() * mebibyte
	metrics := map[string]float64{
		"system/load_1min": load[0], "system/load_5min": load[1], "system/load_15min": load[2],
		"system/cpus_total":      a.capacity.Get("cpus").Float(),
		"system/mem_total_bytes": memory, "system/mem_free_bytes": max(0, memory-resident),
		"slave/registered": 1, "slave/tasks_running": float64(len(usages)), "slave/uptime_secs": time.Since(m.started).Seconds(),
	}
	for _, name := range []string{"cpus", "mem", "disk", "gpus"} {
		metrics["slave/"+name+"_total"] = a.capacity.Get(name).Float()
		metrics["slave/"+name+"_used"] = allocated.Get(name).Float()
	}
	return metrics, err
}
