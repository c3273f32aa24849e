package scheduler_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

// planningStage has no store, so that many can be run.
func planningStage(t *testing.T, agents int, resources func() string) *stage {
	s := bareStage(t)
	s.start()
	var text strings.Builder
	for i := range agents {
		fmt.Fprintf(&text, "a%04d %s rack:r%d\n", i, resources(), i%2)
	}
	s.play(cue{verb: "agents", text: text.String()})
	s.play(cue{verb: "subscribe"})
	return s
}

func (s *stage) specs(text string) []jobs.Spec {
	specs, err := jobs.Read("plan.yaml", []byte(text))
	s.must(err)
	return specs
}

func (s *stage) plan(text string) scheduler.Plan {
	plan, err := s.core.Draft(s.now).Plan(s.specs(text), "ana")
	s.must(err)
	return plan
}

func (s *stage) applyAndPass(text string, d time.Duration) {
	_, err := s.core.Apply(s.specs(text), "ana", s.now)
	s.must(err)
	s.pass(d)
}

func randomService(r *rand.Rand, name string, persistent bool) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	rollout := pick("max_surge: 1", "max_surge: 50%", "max_surge: 0, max_unavailable: 1", "max_unavailable: 2", "canary: 1")
	if persistent {
		rollout = pick("max_unavailable: 1", "max_unavailable: 50%", "canary: 1") + "}, persistent: {path: data, size: 400"
	}
	return fmt.Sprintf("{name: %s, role: dev, command: %s, instances: %d, resources: {cpus: %s}, placement: %s, ports: [%s], constraints: [%s], rollout: {deadline: 9h, %s}}",
		name, pick("a", "b", "c"), r.IntN(6), pick("0.5", "1", "2"), pick("spread", "pack"), pick("", "{name: http}", "{host: 31005}"),
		pick("", "", "{attribute: hostname, op: unique}", "{attribute: rack, op: group_by}"), rollout)
}

func TestAPlanIsWhatThenHappens(t *testing.T) {
	var started, stopped, unplaced int
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		s := planningStage(t, 1+r.IntN(4), func() string { return fmt.Sprintf("cpus:%d;mem:4096;disk:1000;ports:[31000-31009]", 2+r.IntN(5)) })
		persistent := r.IntN(4) == 0
		s.applyAndPass(fmt.Sprintf("{name: other, kind: batch, command: x, instances: %d, resources: {cpus: 0.5}}", 1+r.IntN(3)), time.Minute)
		if r.IntN(4) == 0 {
			s.play(cue{verb: "drain", words: []string{"a0000"}, options: map[string]string{"deadline": "9h"}})
		}
		for range 3 {
			text := randomService(r, "web", persistent)
			plan := s.plan(text)
			before := s.core.Tasks("web", 0, 100, true)
			s.events = nil
			s.applyAndPass(text, 3*time.Minute)

			job, _ := s.core.Job("web")
			why, err := s.core.Why("web", s.now)
			s.must(err)
			got, want := scheduler.JobPlan{Version: job.Version, Unplaced: job.Pending}, plan.Jobs[0]
			for _, e := range s.events {
				if task, _ := s.core.Task(e.TaskID); e.Type == "task.state" && e.State == "TASK_RUNNING" && e.Message == "" {
					got.Start++
					got.Placements = append(got.Placements, scheduler.Placement{Instance: task.Instance, AgentID: e.AgentID})
				}
			}
			got.Stop = len(before) + got.Start - len(s.core.Tasks("web", 0, 100, true))
			if got.Why = why; plan.Partial || outlinePlan(got) != outlinePlan(want) {
				t.Fatalf("seed %d, %s\nplanned %s\nbut got %s\n%s", seed, text, outlinePlan(want), outlinePlan(got), &s.out)
			}
			started, stopped, unplaced = started+got.Start, stopped+got.Stop, unplaced+got.Unplaced
		}
	}
	if min(started, stopped, unplaced) < 100 {
		t.Errorf("only %d starts, %d stops and %d instances without a place were compared", started, stopped, unplaced)
	}
}

func outlinePlan(p scheduler.JobPlan) string {
	text := fmt.Sprintf("v%d start %d stop %d unplaced %d", p.Version, p.Start, p.Stop, p.Unplaced)
	agents := map[string]int{}
	for _, place := range p.Placements {
		agents[place.AgentID]++
	}
	for _, r := range p.Why.Reasons {
		text += " " + r.Code
	}
	return fmt.Sprint(text, " ", agents)
}

// A draft shares nothing that either side writes, which -race checks.
func TestPlansRunBesideTheCoreAndChangeNothing(t *testing.T) {
	const both = `[{name: web, command: %s, instances: 4, ports: [{name: http}], owner: ana, secrets: {A: a}, constraints: [{attribute: rack, op: group_by}]},
		{name: db, command: %[1]s, instances: 2, role: dev, persistent: {path: data, size: 10}}, {name: sum, kind: batch, command: %[1]s}]`
	tell := func(planning bool) string {
		s := planningStage(t, 3, func() string { return "cpus:4;mem:4096;disk:1000;ports:[31000-31009]" })
		s.core.SetSecret(records.SecretKey{Owner: "ana", Name: "a"}, []byte("a"), "ana", s.now)
		var planners sync.WaitGroup
		for round := range 6 {
			if planning {
				draft, specs := s.core.Draft(s.now), s.specs(fmt.Sprintf(both, "planned"))
				planners.Go(func() {
					first, err := draft.Plan(specs, "bo")
					if again, _ := draft.Plan(specs, "bo"); err != nil || first.Jobs[0].Start != 4 || !reflect.DeepEqual(first, again) {
						t.Errorf("round %d: planned %+v, %v, and then %+v", round, first, err, again)
					}
				})
			}
			s.applyAndPass(fmt.Sprintf(both, fmt.Sprint("v", round)), 9*time.Second)
		}
		planners.Wait()
		return s.out.String()
	}
	if with, without := tell(true), tell(false); with != without {
		t.Errorf("with plans:\n%s\nwithout:\n%s", with, without)
	}
}

func TestAPlanIsBounded(t *testing.T) {
	s := planningStage(t, 200, func() string { return "cpus:1000;mem:1000000" })
	plan := s.plan("{name: huge, kind: batch, command: x, instances: 1000000, resources: {cpus: 500}}")
	if p := plan.Jobs[0]; plan.Partial || p.Start != 400 || p.Unplaced != 999_600 || len(p.Why.Misses) != 100 {
		t.Errorf("what does not fit: partial %t, %d started, %d unplaced, %d misses", plan.Partial, p.Start, p.Unplaced, len(p.Why.Misses))
	}
	plan = s.plan("{name: huge, kind: batch, command: x, instances: 1000000}")
	if p := plan.Jobs[0]; !plan.Partial || p.Start < 100_000 || len(p.Placements) != 1000 || p.Unplaced != 0 {
		t.Errorf("too many tasks: partial %t, %d started, %d shown, %d unplaced", plan.Partial, p.Start, len(p.Placements), p.Unplaced)
	}

	_, err := s.core.Apply(s.specs("{name: web, command: v1, instances: 3000}"), "ana", s.now)
	s.must(err)
	s.play(cue{verb: "offer", words: s.reachable(), options: map[string]string{"then": "RUNNING"}})
	s.wait(time.Minute)
	const next = "{name: web, command: v2, instances: 3000}"
	plan = s.plan(next)
	if p := plan.Jobs[0]; !plan.Partial || p.Start < 2000 || p.Stop < 2000 {
		t.Errorf("too many steps: partial %t, %d started, %d stopped", plan.Partial, p.Start, p.Stop)
	}
	s.play(cue{verb: "apply", text: next})
	if plan = s.plan("{name: small, command: x}"); plan.Partial || plan.Jobs[0].Start != 1 {
		t.Errorf("beside a long rollout: %+v", plan)
	}
}

func BenchmarkPlanAtItsLimit(b *testing.B) {
	now := time.Unix(0, 0)
	core, err := scheduler.New(scheduler.Config{Roles: []string{"dev"}, Epoch: "a"}, nil, now)
	total, parseErr := offers.Parse("cpus:1000;mem:1000000")
	specs, readErr := jobs.Read("plan.yaml", []byte("{name: huge, kind: batch, command: x, instances: 1000000}"))
	if err := errors.Join(err, parseErr, readErr); err != nil {
		b.Fatal(err)
	}
	var list protos.MasterResponse_GetAgents
	for i := range 1000 {
		list.Agents = append(list.Agents, protos.MasterResponse_GetAgents_Agent{
			AgentInfo: protos.AgentInfo{ID: &protos.AgentID{Value: fmt.Sprint("a", i)}}, Active: true, TotalResources: total.Proto(""),
		})
	}
	core.AgentsListed(&list, now)
	for b.Loop() {
		if plan, err := core.Draft(now).Plan(specs, "ana"); err != nil || !plan.Partial {
			b.Fatal(plan.Partial, err)
		}
	}
}
