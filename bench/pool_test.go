package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

const poolAgents = 10_000

// work is the tasks of one job.
type work struct {
	request offers.Request
	tasks   int
	unique  bool
	rack    int // -1 for any
}

// taken is one placed task.
type taken struct {
	agent   int
	request *offers.Request
	match   offers.Match
}

// placer is either the pool or a scan.
type placer interface {
	place(w *work, into []taken) []taken
	free(taken)
}

type poolPlacer struct {
	pool   *offers.Pool
	used   []*work // the last to use each agent
	offers int
	names  [racks][]string
}

func newPoolPlacer(all []work) placer {
	p := &poolPlacer{pool: offers.NewPool(), used: make([]*work, poolAgents)}
	demand, capacity := map[string]float64{}, must(offers.Parse(agentResources)).Scalars().Floats()
	for _, w := range all {
		for _, q := range w.request.Scalars {
			demand[q.Name] += q.Amount.Float() * float64(w.tasks) / poolAgents
		}
	}
	p.pool.Expect(offers.QuantitiesOf(demand), offers.QuantitiesOf(capacity))
	for i, o := range wholeAgents(poolAgents) {
		p.pool.Add(&o, offers.Agent{Number: i})
		p.names[i%racks] = []string{o.Attributes[0].Text.Value}
	}
	return p
}

func (p *poolPlacer) place(w *work, into []taken) []taken {
	query := offers.Query{Request: w.request, OfferedTo: "*"}
	if w.rack >= 0 {
		query.Attribute, query.Values = "rack", p.names[w.rack]
	}
	if w.unique {
		query.Allow = func(m *offers.Merged) bool { return p.used[m.Agent.Number] != w }
	}
	search := p.pool.Search(query)
	defer search.Close()
	for range w.tasks {
		m, match := search.Take()
		if m == nil {
			break
		}
		p.used[m.Agent.Number] = w
		into = append(into, taken{m.Agent.Number, &w.request, match})
	}
	return into
}

func (p *poolPlacer) free(t taken) {
	p.offers++
	p.pool.Add(new(offerOf(t.agent, fmt.Sprint("freed", p.offers), t.match.Resources())), offers.Agent{Number: t.agent})
}

// scanPlacer looks at every agent for every task, and takes the best fit. It is
// as lean as a scan can be: it knows no roles, and only counts ports.
type scanPlacer []scanned

type scanned struct {
	cpus, mem, disk offers.Amount
	ports, rack     int
	used            *work
}

func sizeOf(q offers.Quantities) scanned {
	return scanned{cpus: q.Get("cpus"), mem: q.Get("mem"), disk: q.Get("disk")}
}

func newScanPlacer([]work) placer {
	whole := must(offers.Parse(agentResources))
	agents := make(scanPlacer, poolAgents)
	for i := range agents {
		agents[i] = sizeOf(whole.Scalars())
		agents[i].ports, agents[i].rack = int(whole.Ports().Count()), i%racks
	}
	return agents
}

func (s scanPlacer) place(w *work, into []taken) []taken {
	need := sizeOf(w.request.Scalars)
	for range w.tasks {
		best, least := -1, offers.Amount(0)
		for i := range s {
			a := &s[i]
			if w.rack >= 0 && a.rack != w.rack || a.cpus < need.cpus || a.mem < need.mem || a.disk < need.disk || a.ports == 0 || w.unique && a.used == w {
				continue
			}
			if left := a.cpus*4096 + a.mem; best < 0 || left < least {
				best, least = i, left
			}
		}
		if best < 0 {
			break
		}
		s.add(best, need, -1)
		s[best].used = w
		into = append(into, taken{agent: best, request: &w.request})
	}
	return into
}

func (s scanPlacer) add(agent int, size scanned, sign offers.Amount) {
	a := &s[agent]
	a.cpus, a.mem, a.disk, a.ports = a.cpus+sign*size.cpus, a.mem+sign*size.mem, a.disk+sign*size.disk, a.ports+int(sign)
}

func (s scanPlacer) free(t taken) { s.add(t.agent, sizeOf(t.request.Scalars), 1) }

// checkedPlacer is the pool with the plain scan that the tests hold it to: each
// offer is matched by itself. That is too slow to do for more than a sample.
type checkedPlacer struct {
	placer
	b           *testing.B
	offers      []protos.Offer
	left        []offers.Resources
	jobs, scans int
	took        time.Duration
}

func (p *checkedPlacer) place(w *work, into []taken) []taken {
	sampled, fits := p.jobs%100 == 0, false
	if p.jobs++; sampled {
		began, rack := time.Now(), fmt.Sprint("r", w.rack)
		for i := range p.offers {
			if value, _ := offers.AttributeOf("", p.offers[i].Attributes, "rack"); w.rack < 0 || value == rack {
				_, lacks := p.left[i].Match(w.request)
				fits = fits || lacks == nil
			}
		}
		p.took, p.scans = p.took+time.Since(began), p.scans+1
	}
	before := len(into)
	into = p.placer.place(w, into)
	if sampled && fits != (len(into) > before) {
		p.b.Fatalf("the scan says that job %d fits: %t, and the pool placed %d tasks", p.jobs, fits, len(into)-before)
	}
	for _, t := range into[before:] {
		p.left[t.agent] = p.left[t.agent].Sub(t.match.Resources())
	}
	return into
}

func (p *checkedPlacer) free(t taken) {
	p.placer.free(t)
	p.left[t.agent] = p.left[t.agent].Add(t.match.Resources())
}

func workOf(specs []jobs.Spec) []work {
	all := make([]work, len(specs))
	for i, spec := range specs {
		all[i] = work{request: spec.Request(), tasks: *spec.Instances, unique: len(spec.Constraints) > 0, rack: -1}
	}
	return all
}

// w3 gives jobs of 1 to 10 tasks, each with a size of its own and one rack.
func w3() []work {
	random, all := rand.New(rand.NewPCG(3, 0)), make([]work, 40_000)
	for i := range all {
		size := map[string]float64{"cpus": 0.1 + 5.9*random.Float64(), "mem": 128 + 20_000*random.Float64(), "disk": 2048 * random.Float64()}
		all[i] = work{request: offers.Request{Scalars: offers.QuantitiesOf(size), Ports: []uint32{0}}, tasks: 1 + random.IntN(10), rack: random.IntN(racks)}
	}
	return all
}

// fill gives the time for each placement on an empty cluster.
func fill(p placer, all []work) float64 {
	live := make([]taken, 0, 10*poolAgents)
	began := time.Now()
	for i := range all {
		live = p.place(&all[i], live)
	}
	return float64(time.Since(began)) / float64(len(live))
}

// churn gives the time for each placement once the cluster's cpus are 90% used.
// Before each job, random tasks end until they are no more than that.
func churn(p placer, all []work) float64 {
	random, full := rand.New(rand.NewPCG(4, 0)), offers.AmountOf(0.9*32*poolAgents)
	live := make([]taken, 0, 20*poolAgents)
	var used offers.Amount
	var took time.Duration
	timed, churning := 0, false
	for i := range all {
		for ; used > full; churning = true {
			n, last := random.IntN(len(live)), len(live)-1
			p.free(live[n])
			used -= live[n].request.Scalars.Get("cpus")
			live[n] = live[last]
			live = slices.Delete(live, last, last+1)
		}
		before, began := len(live), time.Now()
		live = p.place(&all[i], live)
		if churning {
			took, timed = took+time.Since(began), timed+len(live)-before
		}
		used += offers.Amount(len(live)-before) * all[i].request.Scalars.Get("cpus")
	}
	return float64(took) / float64(timed)
}

func BenchmarkPlacement(b *testing.B) {
	for _, w := range []struct {
		name string
		work []work
		run  func(placer, []work) float64
	}{{"W1", workOf(w1(poolAgents)), fill}, {"W2", workOf(w2(poolAgents)), fill}, {"W3", w3(), churn}} {
		b.Run(w.name, func(b *testing.B) {
			var pool, lean, plain float64
			for b.Loop() {
				pool += w.run(newPoolPlacer(w.work), w.work)
				lean += w.run(newScanPlacer(w.work), w.work)
				checked := &checkedPlacer{
					placer: newPoolPlacer(w.work), b: b, offers: wholeAgents(poolAgents),
					left: slices.Repeat([]offers.Resources{must(offers.Parse(agentResources))}, poolAgents),
				}
				w.run(checked, w.work)
				plain += float64(checked.took) / float64(checked.scans)
			}
			b.ReportMetric(pool/float64(b.N), "ns/placement")
			b.ReportMetric(plain/pool, "x-plain-scan")
			b.ReportMetric(lean/pool, "x-lean-scan")
		})
	}
}
