package web

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

type taskPage struct {
	frame
	Task    client.Task
	MayKill bool
	Ports   []portLink
	Steps   []step
	Charts  []chart
	Sandbox sandbox
}

// portLink has no URL if a browser should not go there.
type portLink struct{ Name, Address, URL string }

type step struct {
	client.Step
	Took string
	Bar  bar
}

func (v *visit) task() error {
	task, err := v.framework.Task(v.r.PathValue("id"))
	if err != nil {
		return err
	}
	usage, err := v.framework.TaskUsage(task.ID)
	if err != nil {
		return err
	}
	// A task can outlive its job and its agent.
	job, _ := v.framework.JobOutline(task.Job)
	agent, _ := v.framework.AgentOutline(task.AgentID)
	p := taskPage{
		frame: v.frame("task", "jobs", task.ID), Task: task, MayKill: task.Ended.IsZero() && v.owns(job),
		Ports: v.portLinks(task, job.Spec.Ports, agent), Steps: stepsOf(task),
	}
	if len(usage.Recent) > 1 {
		p.Charts = recentCharts(usage.Recent, "used", usage.CPUs.Reserved, usage.MemBytes.Reserved)
	}
	p.Sandbox = v.sandbox(p.frame, task)
	return v.show(p)
}

func (v *visit) portLinks(task client.Task, specs []jobs.Port, agent client.Agent) (links []portLink) {
	host := task.Hostname
	if address, err := url.Parse(agent.URL); err == nil { // a hostname need not resolve
		host = cmp.Or(address.Hostname(), host)
	}
	// Cookies go to every port of a host, so such a link would hand the token to the task.
	leaks := v.signedIn() && strings.EqualFold(host, (&url.URL{Host: v.r.Host}).Hostname())
	for _, port := range task.Ports {
		link := portLink{Name: port.Name, Address: net.JoinHostPort(host, strconv.Itoa(port.Host))}
		// By name, as the task may be of an earlier version than specs.
		udp := slices.ContainsFunc(specs, func(p jobs.Port) bool { return p.Name == port.Name && p.Protocol == jobs.UDP })
		if task.Live && !udp && !leaks {
			if link.URL = "http://" + link.Address; port.Name == "https" {
				link.URL = "https://" + link.Address
			}
		}
		links = append(links, link)
	}
	return links
}

func stepsOf(task client.Task) []step {
	whole := period{task.Launched, cmp.Or(task.Ended, time.Now())}
	steps := make([]step, len(task.History))
	for i, s := range task.History {
		until := whole.until
		if i+1 < len(steps) {
			until = task.History[i+1].Time
		}
		steps[i] = step{Step: s, Bar: bar{Segments: []segment{whole.segment(badge(s.State).Tone, s.Time, until)}}}
		if i+1 < len(steps) || task.Ended.IsZero() {
			steps[i].Took = span(until.Sub(s.Time))
		}
	}
	return steps
}
