package web

import (
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/jobs"
)

const (
	// attentionRows is how many jobs or agents the overview names for each kind of trouble.
	attentionRows = 5
	recentEvents  = 14
)

type overviewPage struct {
	frame
	Jobs    jobTotals
	Agents  agentTotals
	Charts  []chart
	Events  []client.Event
	Unknown []client.UnknownTask
	// Replicas is empty until they have answered.
	Replicas   []client.Replica
	Replicated bool
}

type jobTotals struct {
	Count, Services, HealthyServices, Running, Pending int
	// Busy counts the jobs that have a task running.
	Busy     int
	Concerns []concern
}

// concern is the jobs that an operator may want to look at for one reason.
type concern struct {
	Name, Title string
	Count       int
	First       []*server.JobBrief // the last to have changed
}

func jobTotalsOf(all []server.JobBrief) jobTotals {
	t := jobTotals{Count: len(all)}
	for i := range all {
		j := &all[i]
		t.Running, t.Pending = t.Running+j.Running, t.Pending+j.Pending
		if j.Running > 0 {
			t.Busy++
		}
		if j.Spec.Kind == jobs.Service {
			t.Services++
		}
		if j.State == client.Healthy {
			t.HealthyServices++
		}
	}
	for _, kind := range concerns {
		found := largestFirst(search(len(all), "", nil, func(i int) bool { return kind.has(&all[i]) }), jobOrders(all)["updated"])
		c := concern{Name: kind.name, Title: kind.title, Count: len(found)}
		for _, i := range found[:min(len(found), attentionRows)] {
			c.First = append(c.First, &all[i])
		}
		if c.Count > 0 {
			t.Concerns = append(t.Concerns, c)
		}
	}
	return t
}

type agentTotals struct {
	Count, Active, Trouble int
	Troubled               []machine // the most urgent
}

func (v *visit) agentTotals() (agentTotals, error) {
	all, conditions, err := v.framework.Conditions()
	var counts [server.AgentConditions]int
	var troubled []int
	good := urgency["good"]
	for i, c := range conditions {
		if counts[c]++; conditionUrgency[c] > good {
			troubled = append(troubled, i)
		}
	}
	t := agentTotals{Count: len(conditions), Trouble: len(troubled)}
	for c := range server.AgentConditions {
		if state := c.String(); state == "active" || state == "overloaded" {
			t.Active += counts[c]
		}
	}
	for _, i := range largestFirst(troubled, func(i int) float64 { return conditionUrgency[conditions[i]] })[:min(t.Trouble, attentionRows)] {
		if load, err := v.framework.AgentLoad(all.Agents[i].ID); err == nil { // or it has just gone
			t.Troubled = append(t.Troubled, machine{all.Agents[i], figures{load}})
		}
	}
	return t, err
}

func (v *visit) overview() error {
	p := overviewPage{frame: v.frame("overview", "overview", "Overview")}
	p.Unknown = p.Status.UnknownTasks[:min(len(p.Status.UnknownTasks), attentionRows)]
	briefs, err := v.framework.JobBriefs()
	if err != nil {
		return err
	}
	p.Jobs = jobTotalsOf(briefs)
	if p.Agents, err = v.agentTotals(); err != nil {
		return err
	}
	if p.Charts, err = v.clusterCharts(hoursOf(v.param("span"))); err != nil {
		return err
	}
	if p.Events, _, err = v.framework.EventsBefore(server.EventFilter{Notable: true}, 0, recentEvents); err != nil {
		return err
	}
	if p.Replicated = v.Replicas != nil; p.Replicated {
		p.Replicas = v.peers.list(v.Replicas)
	}
	return v.show(p)
}

func (v *visit) clusterCharts(length time.Duration) ([]chart, error) {
	type point = client.ClusterPoint
	history, err := v.framework.UsageHistory()
	at := func(p point) time.Time { return p.Time }
	points, gap := history.Recent, time.Duration(0)
	if length > 0 {
		points, gap = within(length, history.Hours, at), hourly
	}
	draw := func(a axis, of func(point) client.ClusterAmounts) chart {
		return plot(a, points, at, gap,
			series[point]{"used", "used", func(p point) *float64 { return of(p).Used }},
			series[point]{"allocated", "allocated", func(p point) *float64 { return new(of(p).Reserved) }},
			series[point]{"total", "total", func(p point) *float64 { return new(of(p).Total) }})
	}
	return []chart{
		draw(cpuAxis, func(p point) client.ClusterAmounts { return p.CPUs }),
		draw(memAxis, func(p point) client.ClusterAmounts { return p.MemBytes }),
	}, err
}
