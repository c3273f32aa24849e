//go:build ci

package bench

import (
	"math/rand/v2"
	"os"
	"testing"

	"github.com/tender/tender/internal/sim"
	"github.com/tender/tender/internal/sim/workload"
	"github.com/tender/tender/offers"
)

const traces = "../../shared/traces/"

func alibaba(b *testing.B, seed uint64) *workload.Workload {
	nodes, pods := must(os.Open(traces+"openb_node_list_gpu_node.csv")), must(os.Open(traces+"openb_pod_list_default.csv"))
	defer nodes.Close()
	defer pods.Close()
	agents, _, err := workload.ReadAgents("nodes", nodes)
	if err != nil {
		b.Fatal(err)
	}
	w := must(workload.Read("pods", pods, workload.Alibaba, agents))
	w.AtOnce()
	w.Shuffle(seed)
	return w
}

type node struct{ cpus, mem, gpus float64 }

func nodeOf(q offers.Quantities) node {
	return node{q.Get("cpus").Float(), q.Get("mem").Float(), q.Get("gpus").Float()}
}

// gpusAllocated places each pod in turn on the node where it fits and scores lowest.
func gpusAllocated(w *workload.Workload, score func(index int, left node) float64) float64 {
	free, allocated := make([]node, len(w.Agents)), 0.0
	for i, a := range w.Agents {
		free[i] = nodeOf(a.Resources.Scalars())
	}
	for _, job := range w.Jobs {
		need := nodeOf(job.Spec.Request().Scalars)
		best, lowest, bestLeft := -1, 0.0, node{}
		for i, n := range free {
			if left := (node{n.cpus - need.cpus, n.mem - need.mem, n.gpus - need.gpus}); min(left.cpus, left.mem, left.gpus) > -1e-6 {
				if s := score(i, left); best < 0 || s < lowest {
					best, lowest, bestLeft = i, s, left
				}
			}
		}
		if best >= 0 {
			free[best], allocated = bestLeft, allocated+need.gpus
		}
	}
	return allocated
}

// BenchmarkAlibaba gives the mean number of GPUs allocated over 10 shuffles.
func BenchmarkAlibaba(b *testing.B) {
	const shuffles = 10
	for b.Loop() {
		sums, wins := map[string]float64{}, 0.0
		for seed := range uint64(shuffles) {
			w, random := alibaba(b, seed+1), rand.New(rand.NewPCG(seed, 0))
			gpusOf, tender, peers := map[string]float64{}, 0.0, 0.0
			for _, job := range w.Jobs {
				gpusOf[job.Spec.Name] = job.Spec.Resources["gpus"]
			}
			for name, score := range map[string]func(int, node) float64{
				"first-fit": func(i int, _ node) float64 { return float64(i) },
				// Each resource counts as its part of the largest node's.
				"best-fit": func(_ int, left node) float64 { return left.cpus/128 + left.mem/(1<<20) + left.gpus/8 },
				"random":   func(int, node) float64 { return random.Float64() },
			} {
				gpus := gpusAllocated(w, score)
				sums[name], peers = sums[name]+gpus, max(peers, gpus)
			}
			must(sim.Run(b.Context(), w, sim.Options{Placed: func(p sim.Placement) error {
				tender += gpusOf[p.Job]
				return nil
			}}))
			if sums["tender"] += tender; tender > peers {
				wins++
			}
		}
		for name, sum := range sums {
			b.ReportMetric(sum/shuffles, "gpus-"+name)
		}
		b.ReportMetric(wins, "wins-of-10")
	}
}
