package marathon

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/convert"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/jobs"
)

// deletionWait is how long a forced write waits for an app of the same ID to have gone.
const deletionWait = 30 * time.Second

// update is what a request says of one app.
type update struct {
	id     string
	fields convert.Fields
}

// change is what an update comes to.
type change struct {
	old  *app // nil for a new one
	spec jobs.Spec
	// back is the number of the version whose spec it is, if that was asked for.
	back  uint64
	notes []*convert.Note
}

func (c *call) write(do func(catalog) error) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	all, err := c.catalog()
	if err != nil {
		return err
	}
	return do(all)
}

// textOf is "" for a key that is absent.
func textOf(fields convert.Fields, key string) (text string, err error) {
	if value := fields.Get(key); value != nil && json.Unmarshal(value, &text) != nil {
		return "", invalid(key, "expected text, in quotes")
	}
	return text, nil
}

// updateOf reads an app that has its ID with it.
func updateOf(fields convert.Fields) (update, error) {
	id, err := textOf(fields, "id")
	if err == nil && id == "" {
		err = invalid("id", "the key is missing")
	}
	return update{path.Join("/", id), fields}, err
}

func (c *call) createApp() error {
	fields, err := decode[convert.Fields](c.r)
	if err != nil {
		return err
	}
	u, err := updateOf(fields)
	if err != nil {
		return err
	}
	return c.update([]update{u}, func(changes []change) error {
		if err := c.apply(changes); err != nil {
			return err
		}
		all, err := c.catalog()
		if err != nil {
			return err
		}
		a, err := all.find(u.id)
		if err != nil {
			return err
		}
		// Scripts take the ID from here, also if the deployment has ended already.
		id := a.latest().ID
		c.w.Header().Set("Location", "/v2/apps"+a.id)
		c.w.Header().Set(deploymentHeader, id)
		return c.send(http.StatusCreated, appInfo{definition: definitionOf(a.Spec, a.ports, a.versions), Deployments: []identifiable{{id}}, Tasks: []task{}})
	})
}

func (c *call) updateApp() error {
	fields, err := decode[convert.Fields](c.r)
	if err != nil {
		return err
	}
	if fields == nil {
		return notJSON(errors.New("expected an app, in { }"))
	}
	return c.update([]update{{c.appID(), fields}}, func(changes []change) error {
		if changes[0].old != nil {
			return c.deploy(http.StatusOK, changes...)
		}
		c.w.Header().Set("Location", "/v2/apps"+c.appID())
		return c.deploy(http.StatusCreated, changes...)
	})
}

func (c *call) updateApps() error {
	list, err := decode[[]convert.Fields](c.r)
	if err != nil {
		return err
	}
	updates := make([]update, len(list))
	for i, fields := range list {
		if updates[i], err = updateOf(fields); err != nil {
			return err
		}
	}
	return c.update(updates, func(changes []change) error { return c.deploy(http.StatusOK, changes...) })
}

// update hands on the changes if all of them can be made.
func (c *call) update(updates []update, then func([]change) error) error {
	if c.force {
		c.awaitDeletions(updates)
	}
	return c.write(func(all catalog) error {
		changes := make([]change, len(updates))
		for i, u := range updates {
			var err error
			if changes[i], err = c.changeOf(all, u); err != nil {
				return err
			}
			if err := errors.Join(c.mayChange(changes[i]), c.refuseNotes(changes[i].notes)); err != nil {
				return err
			}
		}
		return then(changes)
	})
}

// awaitDeletions gives up without a word, as the app is then still locked.
func (c *call) awaitDeletions(updates []update) {
	ctx, cancel := context.WithTimeout(c.r.Context(), deletionWait)
	defer cancel()
	for _, u := range updates {
		name, _ := convert.JobName(u.id) // no job is named ""
		for {
			seen := c.framework.LastEvent()
			if job, err := c.framework.JobOutline(name); err != nil || job.State != client.Deleting {
				break
			}
			if _, err := c.framework.Events(ctx, seen, 1); err != nil {
				return
			}
		}
	}
}

func (c *call) changeOf(all catalog, u update) (ch change, err error) {
	if _, err := convert.JobName(u.id); err != nil {
		return ch, invalid("id", "%v", err)
	}
	ch.old = all.byID[u.id]
	patch := c.r.Method == http.MethodPatch
	switch _, missing := all.find(u.id); {
	case missing != nil && patch:
		return ch, missing
	case ch.old == nil:
		ch.spec, ch.notes, err = convert.MarathonApp(u.id, u.fields)
	case ch.old.deleting():
		return ch, locked(ch.old.latest(), "it is being deleted. Wait for that, as '?force=true' does for "+deletionWait.String())
	case c.r.Method == http.MethodPost:
		return ch, refusef(http.StatusConflict, "An app with id [%s] already exists.", u.id)
	default:
		partial := c.partial || patch
		if partial {
			if ch.back, ch.spec, err = c.wayBack(ch.old, u.fields); err != nil || ch.back != 0 {
				return ch, err
			}
		}
		ch.spec, ch.notes, err = convert.MarathonUpdate(ch.old.Spec, ch.old.ports, u.fields, partial)
	}
	if err == nil {
		err = all.assignPorts(&ch.spec, ch.old)
	}
	if err == nil {
		ch.spec, err = ch.spec.Normalize()
	}
	return ch, err
}

// wayBack gives the version that an update asks for, or 0.
func (c *call) wayBack(a *app, fields convert.Fields) (number uint64, spec jobs.Spec, err error) {
	text, err := textOf(fields, "version")
	if err != nil || text == "" {
		return 0, spec, err
	}
	v, err := a.versionAt(text)
	if err != nil {
		return 0, spec, err
	}
	if v.number == a.Version { // as in an app that was read, and perhaps edited
		return 0, spec, nil
	}
	for key, value := range fields {
		if !strings.EqualFold(key, "id") && !strings.EqualFold(key, "version") && string(value) != "null" {
			return 0, spec, invalid("version", "an earlier version may only be combined with id; to make a change, read the app again or leave the key out")
		}
	}
	spec, err = c.specAt(a, v)
	return v.number, spec, err
}

// owns is the framework's rule, for what does not reach the framework or must not be half done.
func (c *call) owns(a *app) error {
	if c.by.Level != access.Admin && a.Spec.Owner != c.by.User {
		return refusef(http.StatusForbidden, "%s belongs to %s, not to %s: ask its owner or an admin", a.id, a.Spec.Owner, c.by.User)
	}
	return nil
}

func locked(d *deployment, advice string) error {
	r := refusef(http.StatusConflict, "App is locked by one or more deployments: %s", advice)
	r.Deployments = []identifiable{{d.ID}}
	return r
}

// mayDeploy holds Marathon's lock. A deployment that Tender has gone back from holds none.
func (c *call) mayDeploy(a *app) error {
	if err := c.owns(a); err != nil || a.deployment == nil || a.reverted() || c.force {
		return err
	}
	return locked(a.deployment, "wait until it has left /v2/deployments, or override it with '?force=true'")
}

func (c *call) mayChange(ch change) error {
	switch {
	case ch.old == nil:
		return nil
	case ch.old.Spec.Equal(ch.spec):
		return c.owns(ch.old)
	}
	return c.mayDeploy(ch.old)
}

// apply makes all changes or none.
func (c *call) apply(changes []change) (err error) {
	ctx, specs, versions := c.r.Context(), make([]jobs.Spec, len(changes)), map[string]uint64{}
	var notes []*convert.Note
	for i, ch := range changes {
		if specs[i], notes = ch.spec, append(notes, ch.notes...); ch.old != nil {
			versions[ch.old.Name] = ch.old.Version
		}
	}
	var only change
	if len(changes) == 1 {
		only = changes[0]
	}
	switch {
	case only.back != 0:
		_, err = c.framework.Rollback(ctx, c.by, only.old.Name, client.RollbackRequest{Version: only.back, Force: c.force}, only.old.Version)
	case only.old != nil && onlyScales(jobs.Diff(only.old.Spec, only.spec)):
		_, err = c.framework.Scale(ctx, c.by, only.old.Name, *only.spec.Instances, only.old.Version)
	default:
		_, err = c.framework.Apply(ctx, c.by, specs, versions, c.force)
	}
	if err == nil {
		c.warn(notes)
	}
	return err
}

func (c *call) deploy(status int, changes ...change) error {
	if err := c.apply(changes); err != nil {
		return err
	}
	before := make([]*app, len(changes))
	for i, ch := range changes {
		if before[i] = ch.old; ch.old == nil {
			before[i] = &app{Job: client.Job{Name: ch.spec.Name}}
		}
	}
	return c.answer(status, before...)
}

const deploymentHeader = "Marathon-Deployment-Id"

// answer follows a write to apps, which it takes as they were before. It names the deployment to wait
// for: the new one, or if nothing has changed the last, so that asking twice is no way to success.
func (c *call) answer(status int, before ...*app) error {
	var made, others []*deployment
	for _, old := range before {
		a, err := c.takeOver(old)
		switch {
		case err != nil:
			return err
		case a == nil && old.Version == 0:
			return refusef(http.StatusConflict, "job %s was deleted as soon as it was made", old.Name)
		case a == nil:
			made = append(made, deploymentOf(old.id, old.versions.newest(), true))
		case a.Version != old.Version && a.reverted(): // it has failed already
			made = append(made, a.unfinished())
		case a.Version != old.Version || a.deleting():
			made = append(made, a.latest())
		case a.deployment != nil:
			others = slices.Insert(others, 0, a.latest())
		default:
			others = append(others, a.latest())
		}
	}
	d := slices.Concat(made, others, []*deployment{deploymentOf("/", version{created: time.Now(), stamp: time.Now()}, false)})[0]
	c.w.Header().Set(deploymentHeader, d.ID)
	return c.send(status, map[string]string{"deploymentId": d.ID, "version": d.Version})
}

// takeOver clears what a failed or halted deployment has left, and gives the app as it is now, or nil.
func (c *call) takeOver(old *app) (*app, error) {
	job, err := c.framework.Job(old.Name)
	if errors.Is(err, server.ErrNotFound) {
		return nil, nil
	}
	if err == nil && old.Version != 0 {
		if c.dismiss(old, nil); old.reverted() {
			c.dismiss(old, old.unfinished())
		}
		overridden := old.deployment == nil || c.force || job.Version != old.Version
		if job.State == client.Paused && old.Rollout.State != client.Succeeded && overridden {
			job, err = c.framework.Pause(c.r.Context(), c.by, old.Name, false, 0)
		}
	}
	if err != nil {
		return nil, err
	}
	return c.appOf(job)
}

// command runs one that starts a deployment of an app.
func (c *call) command(id string, do func(*app) error) error {
	return c.write(func(all catalog) error {
		a, err := all.find(id)
		if err != nil {
			return err
		}
		if err := c.mayDeploy(a); err != nil {
			return err
		}
		if err := do(a); err != nil {
			return err
		}
		return c.answer(http.StatusOK, a)
	})
}

func (c *call) restartApp() error {
	id, item, found := c.below("restart")
	if !found || item != "" {
		c.w.Header().Set("Allow", "GET, PUT, PATCH, DELETE")
		return refusef(http.StatusMethodNotAllowed, "POST is for /v2/apps and /v2/apps/ID/restart; to change an app, use PUT")
	}
	return c.command(id, func(a *app) error {
		_, err := c.framework.Restart(c.r.Context(), c.by, a.Name, a.Version)
		return err
	})
}

func (c *call) deleteBelowApps() error {
	if id, taskID, found := c.below("tasks"); found {
		return c.killInApp(id, taskID)
	}
	c.force = c.force || c.r.URL.Query().Get("force") == "" // Marathon's default, here alone
	return c.command(c.appID(), func(a *app) error { return c.framework.Delete(c.r.Context(), c.by, a.Name, a.Version) })
}
