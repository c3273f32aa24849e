package web

import (
	"context"
	"time"

	"github.com/tender/tender/client"
)

// attentionRows is how many jobs or agents the overview names for each kind of trouble.
const attentionRows = 5

type overviewPage struct {
	frame
	Jobs     *catalogue
	Agents   *roster
	Charts   []chart
	Events   []client.Event
	Replicas []client.Replica
	Unknown  []client.UnknownTask
}

func (v *visit) overview() (err error) {
	p := overviewPage{frame: v.frame("overview", "overview", "Overview")}
	p.Unknown = p.Status.UnknownTasks[:min(len(p.Status.UnknownTasks), attentionRows)]
	if p.Jobs, err = v.catalogue(); err != nil {
		return err
	}
	if p.Agents, err = v.roster(); err != nil {
		return err
	}
	if p.Charts, err = v.clusterCharts(hoursOf(v.param("span"))); err != nil {
		return err
	}
	recent, err := v.eventsBefore(0, eventFilter{notable: true})
	if err != nil {
		return err
	}
	p.Events = recent.events[:min(len(recent.events), 14)]
	if v.Replicas != nil {
		p.Replicas, _ = recall(v.peers, "replicas", func() ([]client.Replica, error) { return v.Replicas(context.Background()).Replicas, nil })
	}
	return v.show(p)
}

func (v *visit) clusterCharts(length time.Duration) ([]chart, error) {
	return shared(v, "cluster "+length.String(), func() ([]chart, error) {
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
				series[point]{"allocated", "allocated", func(p point) *float64 { return new(of(p).Allocated) }},
				series[point]{"total", "total", func(p point) *float64 { return new(of(p).Total) }})
		}
		return []chart{
			draw(cpuAxis, func(p point) client.ClusterAmounts { return p.CPUs }),
			draw(memAxis, func(p point) client.ClusterAmounts { return p.MemBytes }),
		}, err
	})
}
