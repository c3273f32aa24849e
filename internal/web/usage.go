package web

import (
	"net/http"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

// chartedTasks bounds the tasks that the chart of the newest polls is made from.
const chartedTasks = 500

type usagePage struct {
	jobFrame
	// Sampled counts the tasks that have samples, and Usage may be of fewer.
	Sampled  int
	Usage    client.JobUsage
	Charts   []chart
	Proposal client.Recommendation
	Sizes    []sizeRow
}

// sizeRow is one resource of a proposal, beside what it rests on.
type sizeRow struct{ Name, Mean, P99, Peak, Current, Proposed, Frees string }

func (v *visit) usage() error {
	f, err := v.jobFrame("usage")
	if err != nil {
		return err
	}
	p, name := usagePage{jobFrame: f}, f.Job.Name
	if p.Usage, p.Sampled, err = v.framework.EstimateUsage(name, chartedTasks); err != nil {
		return err
	}
	p.Charts = recentCharts(p.Usage.Recent, "mean", &p.Usage.CPUs.Reserved, &p.Usage.MemBytes.Reserved)
	if length := hoursOf(v.param("span")); length > 0 {
		if p.Charts, err = v.hourlyCharts(name, length); err != nil {
			return err
		}
	}
	minData, err := v.duration("min_data")
	if err != nil {
		return err
	}
	p.Proposal, err = v.framework.Recommendation(name, minData)
	if err != nil {
		return err
	}
	p.Sizes = []sizeRow{sizeRowOf(p.Proposal, "cpus", cpuAxis, p.Proposal.Evidence.CPUs), sizeRowOf(p.Proposal, "mem", memAxis, p.Proposal.Evidence.MemBytes)}
	return v.show(p)
}

// duration reads a parameter, and is 0 without it.
func (v *visit) duration(name string) (time.Duration, error) {
	var d jobs.Duration
	if text := v.param(name); text != "" {
		if err := d.UnmarshalText([]byte(text)); err != nil {
			return 0, refusal{http.StatusUnprocessableEntity, name + ": " + err.Error()}
		}
	}
	return time.Duration(d), nil
}

func sizeRowOf(r client.Recommendation, resource string, a axis, stats *client.UsageStats) sizeRow {
	row := sizeRow{a.title, "–", "–", "–", amount(resource, r.Current[resource]), "–", "–"}
	if stats != nil {
		row.Mean, row.P99, row.Peak = a.format(stats.Avg), a.format(stats.P99), a.format(stats.Max)
	}
	if r.Verdict != client.TooLittleData {
		row.Proposed, row.Frees = amount(resource, r.Proposed[resource]), amount(resource, r.Frees[resource])
	}
	return row
}

func (v *visit) hourlyCharts(name string, length time.Duration) ([]chart, error) {
	history, err := v.framework.JobUsageHistory(name)
	at := func(h client.JobHour) time.Time { return h.Time }
	draw := func(a axis, of func(client.JobHour) *client.UsageStats) chart {
		figure := func(name, class string, pick func(*client.UsageStats) *float64) series[client.JobHour] {
			return series[client.JobHour]{name, class, func(h client.JobHour) *float64 {
				if stats := of(h); stats != nil {
					return pick(stats)
				}
				return nil
			}}
		}
		return plot(a, within(length, history.Hours, at), at, hourly,
			figure("mean", "used", func(s *client.UsageStats) *float64 { return &s.Avg }),
			figure("peak", "allocated", func(s *client.UsageStats) *float64 { return &s.Max }),
			figure("reserved", "total", func(s *client.UsageStats) *float64 { return &s.Reserved }))
	}
	return []chart{
		draw(cpuAxis, func(h client.JobHour) *client.UsageStats { return h.CPUs }),
		draw(memAxis, func(h client.JobHour) *client.UsageStats { return h.MemBytes }),
	}, err
}
