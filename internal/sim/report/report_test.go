package report

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/internal/sim"
)

func TestDuration(t *testing.T) {
	for seconds, want := range map[sim.Seconds]string{
		0: "0s", 0.0000123: "12.3µs", 0.0009999: "1ms", 0.25: "250ms", 0.9999: "1s", 59.9: "59.9s",
		60: "1m", 95: "1m35s", 3599.9: "60m", 5400: "1h30m", 90000: "1d1h",
	} {
		if got := Duration(seconds); got != want {
			t.Errorf("%v s: got %s, want %s", seconds, got, want)
		}
	}
}

func TestPlacementsAreSafeForSpreadsheets(t *testing.T) {
	var text strings.Builder
	p, err := NewPlacements(&text)
	if err != nil {
		t.Fatal(err)
	}
	for _, task := range []sim.Placement{
		{Time: 1100 * time.Millisecond, Job: "web", Instance: 2, Hostname: "a-1", Ports: []uint32{31005, 31000}},
		{Time: 3000 * time.Hour, Job: "-1-1", Hostname: `=SUM(1,"2")`},
	} {
		if err := p.Add(task); err != nil {
			t.Fatal(err)
		}
	}
	const want = "time,job,instance,hostname,ports\n1.1,web,2,a-1,31005 31000\n10800000,'-1-1,0,\"'=SUM(1,\"\"2\"\")\",\n"
	if err := p.Flush(); err != nil || text.String() != want {
		t.Errorf("got %q, %v", text.String(), err)
	}
}

// ramp has one more task running each second.
func ramp(name string, seconds int) *sim.Result {
	r := &sim.Result{End: sim.Seconds(seconds), Resources: []sim.Resource{{Name: name, Capacity: 20}}, Latency: &sim.Distribution{}}
	for i := range seconds + 1 {
		r.Series = append(r.Series, sim.Point{Time: sim.Seconds(i), Running: float64(i), Utilization: map[string]float64{name: float64(i) / 20}})
	}
	return r
}

func TestTimelineHasMeans(t *testing.T) {
	const want = "[[FROM RUNNING PENDING CPUS] [0s 0.5 0 2.5%] [2s 2.5 0 12.5%] [4s 4.5 0 22.5%] [6s 6.5 0 32.5%] [8s 8.5 0 42.5%] [10s 10 0 50%] [end 11 0 55%]]"
	if got := fmt.Sprint(Timeline(ramp("cpus", 11))); got != want {
		t.Errorf("got %s", got)
	}
}

func TestChartDrawsSteps(t *testing.T) {
	// Utilization is 0, 5% and 10%: the bottom, the middle and the top of the plot.
	if got, want := charts(ramp("cpus", 2))[0].Lines[0].Path, "M56 200H286V105H516V10H516"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPageStandsAloneAndKeepsTextAsText(t *testing.T) {
	const hostile = `"><script>alert(1)</script>`
	for _, seconds := range []int{0, 10} {
		r := ramp(hostile, seconds)
		r.Notes = []string{hostile}
		r.Waiting = []sim.Waiting{{
			Job: hostile, Resources: map[string]float64{hostile: 1}, Reasons: []sim.Reason{{Message: hostile}},
			Nearest: &sim.Miss{Hostname: hostile, Lacks: []string{hostile}},
		}}
		var page strings.Builder
		if err := WriteHTML(&page, hostile, r); err != nil {
			t.Fatal(err)
		}
		if bad := regexp.MustCompile(`<script|src=|href=|url\(|NaN|Inf|ZgotmplZ`).FindString(page.String()); bad != "" {
			t.Errorf("the page of a run of %d s has %s", seconds, bad)
		}
		if !strings.Contains(page.String(), "&lt;script&gt;alert(1)") || !strings.Contains(page.String(), "<svg") {
			t.Errorf("the page of a run of %d s lacks its text or its charts", seconds)
		}
	}
}
