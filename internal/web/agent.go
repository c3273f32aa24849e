package web

import (
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/server"
)

type agentPage struct {
	frame
	Agent   client.Agent
	Figures figures
	Tasks   taskTable
	// Elapsed is the part of a drain's time that has passed.
	Elapsed bar
}

// Figure shows what an agent may not have reported.
func (agentPage) Figure(value *float64) string {
	if value == nil {
		return "–"
	}
	return number(*value)
}

func (v *visit) agent() error {
	agent, err := v.framework.Agent(v.r.PathValue("id"))
	if err != nil {
		return err
	}
	load, err := v.framework.AgentLoad(agent.ID)
	if err != nil {
		return err
	}
	p := agentPage{frame: v.frame("agent", "agents", agent.Hostname), Agent: agent, Figures: figures{load}}
	if d := agent.Drain; d != nil {
		p.Elapsed = bar{"time until the deadline", []segment{period{d.Started, d.Deadline}.segment(badge(d.State).Tone, d.Started, time.Now())}}
	}
	if p.Tasks, err = v.taskTable(p.frame, server.TaskFilter{AgentID: agent.ID}); err != nil {
		return err
	}
	return v.show(p)
}
