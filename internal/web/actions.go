package web

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

// button leads to the question of an action on a job.
type button struct {
	Name, Label, URL string
	Primary, Rare    bool
	// Refusal is what the action would meet, if anything.
	Refusal error
}

// buttonsOf gives the actions that make sense now, each with the refusal for its kind. An owner may always stop things.
func buttonsOf(j client.Job, change, submit, rollBack error) (buttons []button) {
	service := j.Spec.Kind == jobs.Service
	for _, b := range []struct {
		button
		offered bool
	}{
		{button{Name: "promote", Label: "Promote", Primary: true, Refusal: submit}, service && j.Rollout.AwaitsPromotion},
		{button{Name: "resume", Label: "Resume", Primary: true, Refusal: submit}, j.State == client.Paused},
		{button{Name: "run", Label: "Run", Refusal: submit}, !service},
		{button{Name: "edit", Label: "Edit", Refusal: change}, true},
		{button{Name: "scale", Label: "Scale", Refusal: submit}, service},
		{button{Name: "restart", Label: "Restart", Rare: true, Refusal: submit}, service},
		{button{Name: "rollback", Label: "Roll back", Rare: !service || j.Rollout.State == client.Succeeded, Refusal: rollBack}, j.Version > 1},
		{button{Name: "cancel", Label: "Cancel runs"}, j.NextRun != nil || j.Run != nil && !j.Run.Done()},
		{button{Name: "pause", Label: "Pause", Rare: true, Refusal: change}, j.State != client.Paused},
		{button{Name: "delete", Label: "Delete", Rare: true}, true},
	} {
		if b.offered {
			b.URL = jobURL(j.Name) + "/" + b.Name
			buttons = append(buttons, b.button)
		}
	}
	return buttons
}

// number reads a parameter, and is 0 without it.
func (v *visit) number(name string) (uint64, error) {
	n, err := strconv.ParseUint(cmp.Or(v.param(name), "0"), 10, 31)
	if err != nil {
		return 0, refusal{http.StatusUnprocessableEntity, fmt.Sprintf("%s is %.40q: write a whole number, from 0 up", name, v.param(name))}
	}
	return n, nil
}

// differs reports whether the request has a parameter, with another value than this.
func (v *visit) differs(name, value string) bool {
	return v.param(name) != "" && v.param(name) != value
}

// actOnJob asks, or acts if the job and its version are still those that the question was about.
func (v *visit) actOnJob() error {
	f, ctx, by, action := v.framework, v.r.Context(), v.caller, v.r.PathValue("action")
	job, err := f.JobOutline(v.r.PathValue("name"))
	if err != nil {
		return err
	}
	if !v.owns(job) {
		return f.MayChange(by, job.Name)
	}
	version, versionErr := v.number("version")
	run, runErr := v.number("run")
	earlier, earlierErr := v.number("to")
	if err := cmp.Or(versionErr, runErr, earlierErr); err != nil {
		return err
	}
	name, to, tasks := job.Name, jobURL(job.Name), count(job.Running+job.Starting, "task")
	q, query := question{Back: to}, v.r.URL.Query()
	var act func() error
	switch action {
	case "scale":
		q.Title, q.Button, q.Text = "Scale "+name, "Scale", "It has "+count(*job.Spec.Instances, "instance")+". With fewer, the tasks of the rest are stopped."
		q.Field = &field{Name: "instances", Label: "Instances", Type: "number", Value: strconv.Itoa(*job.Spec.Instances)}
		act = func() error {
			instances, err := v.number("instances")
			if v.param("instances") == "" {
				return refusal{http.StatusUnprocessableEntity, "the number of instances is missing"}
			} else if err != nil {
				return err
			}
			return failure(f.Scale(ctx, by, name, int(instances), version))
		}
	case "restart":
		q.Title, q.Button, q.Text, q.Danger = "Restart "+name+"?", "Restart", "A rollout replaces its "+tasks+".", true
		act = func() error { return failure(f.Restart(ctx, by, name, version)) }
	case "promote":
		q.Title, q.Button = fmt.Sprintf("Promote version %d of %s?", job.Version, name), "Promote"
		q.Text = "The rollout goes on beyond its canaries, and replaces the other " + count(job.Outdated, "task") + "."
		act = func() error { return failure(f.Promote(ctx, by, name, version)) }
	case "rollback":
		target, err := f.RollbackTarget(name, client.RollbackRequest{Version: earlier})
		if err != nil {
			return err
		}
		q.Title, q.Button, q.Danger = fmt.Sprintf("Roll %s back to version %d?", name, target.Version), "Roll back", true
		q.Text, q.Changes = "This makes a new version from that one, and tasks that differ from it are replaced.", jobs.Diff(job.Spec, target.Spec)
		query.Set("to", strconv.FormatUint(target.Version, 10)) // the last that worked can change without a new version
		act = func() error {
			return failure(f.Rollback(ctx, by, name, client.RollbackRequest{Version: target.Version}, version))
		}
	case "resize":
		minData, err := v.duration("min_data")
		if err != nil {
			return err
		}
		proposal, err := f.Recommendation(name, minData)
		if err != nil {
			return err
		}
		q.Title, q.Button = "Resize "+name+"?", "Resize"
		q.Text = "Each task gets " + amounts(proposal.Proposed) + " in place of " + amounts(proposal.Current) + ". A service's tasks are replaced for that."
		cpus, mem := fmt.Sprint(proposal.Proposed["cpus"]), fmt.Sprint(proposal.Proposed["mem"])
		query.Set("cpus", cpus)
		query.Set("mem", mem)
		act = func() error {
			if v.differs("cpus", cpus) || v.differs("mem", mem) {
				return refusal{http.StatusPreconditionFailed, "nothing was done, as the proposal has changed since you were asked: check this one"}
			}
			return failure(f.Resize(ctx, by, proposal, version))
		}
	case "pause":
		q.Title, q.Button, q.Text = "Pause "+name+"?", "Pause", "A service keeps its instances, but its rollout stands still. A batch job starts no more tasks."
		act = func() error { return failure(f.Pause(ctx, by, name, true, version)) }
	case "resume":
		q.Title, q.Button, q.Text = "Resume "+name+"?", "Resume", "It goes on from where it was paused."
		act = func() error { return failure(f.Pause(ctx, by, name, false, version)) }
	case "run":
		if q.Title, q.Button, q.Text = "Run "+name+"?", "Run", "A new run of "+count(*job.Spec.Instances, "instance")+" starts."; run != 0 {
			q.Text = fmt.Sprintf("The instances that did not succeed in run %d run again.", run)
		}
		query.Set("key", rand.Text()) // so that a double click starts one run
		act = func() error {
			started, err := f.StartRun(ctx, by, name, client.RunRequest{RerunOf: run, IdempotencyKey: v.param("key")})
			to = runURL(name, started.ID)
			return err
		}
	case "cancel":
		if q.Title, q.Button, q.Danger = "Cancel the runs of "+name+"?", "Cancel runs", true; run != 0 {
			q.Title, q.Button = fmt.Sprintf("Cancel run %d of %s?", run, name), "Cancel run"
		}
		q.Text = "Tasks that run are killed, and those that wait never start."
		act = func() error { return failure(f.Cancel(ctx, by, name, run)) }
	case "delete":
		q.Title, q.Button, q.Danger, to = "Delete "+name+"?", "Delete", true, "/jobs"
		q.Text = "This kills its " + tasks + ", and removes its versions and history. It cannot be undone."
		act = func() error { return f.Delete(ctx, by, name, version) }
	default:
		return refusal{http.StatusNotFound, fmt.Sprintf("a job has no page %.40q", action)}
	}
	query.Set("version", strconv.FormatUint(job.Version, 10))
	created := strconv.FormatInt(job.Created.UnixNano(), 10) // a job that is made again counts its versions anew
	query.Set("created", created)
	q.Action = jobURL(name) + "/" + action + "?" + query.Encode()
	return v.ask(q, "jobs", func() error {
		if v.differs("created", created) {
			return refusal{http.StatusPreconditionFailed, "nothing was done, as job " + name + " has been deleted and made again since you were asked"}
		}
		err := act()
		return v.unless(err, to, action)
	})
}

func failure[T any](_ T, err error) error { return err }

func (v *visit) kill() error {
	id := v.r.PathValue("id")
	q := question{Button: "Kill", Danger: true, Back: "/", Text: "Tender has no record of this task, so nothing replaces it."}
	q.Title = "Kill " + id + "?"
	task, err := v.framework.Task(id)
	status, _ := v.framework.Status() // it fails only as Task does
	if err == nil {
		q.Back, q.Text = taskURL(id), fmt.Sprintf("It is instance %d of %s, on %s.", task.Instance, task.Job, task.Hostname)
		if task.RunID == 0 {
			q.Text += " The service replaces it."
		}
	} else if !slices.ContainsFunc(status.UnknownTasks, func(t client.UnknownTask) bool { return t.ID == id }) {
		return err
	}
	return v.ask(q, "jobs", func() error { return v.unless(v.framework.Kill(v.r.Context(), v.caller, id), q.Back, "kill") })
}

func (v *visit) drain() error {
	agent, err := v.framework.AgentOutline(v.r.PathValue("id"))
	if err != nil {
		return err
	}
	q := question{
		Button: "Drain", Danger: true, Back: agentURL(agent.ID), Text: "It gets no new tasks, and its " + count(agent.Tasks, "task") + " must leave. Services move as their rollout limits allow.",
		Field: &field{"deadline", "Deadline", "text", "1h", "How long batch tasks may go on before they are killed, such as 30m."},
	}
	q.Title = "Drain " + agent.Hostname + "?"
	return v.ask(q, "agents", func() error {
		var order client.DrainRequest
		deadline, err := v.duration("deadline")
		if err != nil {
			return err
		} else if v.param("deadline") != "" {
			order.Deadline = new(jobs.Duration(deadline))
		}
		return v.unless(failure(v.framework.Drain(v.r.Context(), v.caller, agent.ID, order)), q.Back, "drain")
	})
}

func (v *visit) undrain() error {
	agent, err := v.framework.AgentOutline(v.r.PathValue("id"))
	if err != nil {
		return err
	}
	q := question{Button: "End the drain", Back: agentURL(agent.ID), Text: "It gets new tasks again. Those that have left do not come back."}
	q.Title = "End the drain of " + agent.Hostname + "?"
	return v.ask(q, "agents", func() error {
		return v.unless(v.framework.Undrain(v.r.Context(), v.caller, agent.ID), q.Back, "undrain")
	})
}
