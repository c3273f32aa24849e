package marathon

import (
	"errors"
	"net/http"
	"slices"

	"github.com/tender/tender/internal/convert"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/tasks"
)

// killInApp kills one task of an app, or without taskID those on a host, or all.
func (c *call) killInApp(id, taskID string) error {
	return c.write(func(all catalog) error {
		a, err := all.find(id)
		if err != nil {
			return err
		}
		host := c.r.URL.Query().Get("host")
		return c.kill([]*app{a}, taskID, func(t task) bool {
			return t.ID == taskID || taskID == "" && (!c.r.URL.Query().Has("host") || host == "*" || host == t.Host)
		})
	})
}

func (c *call) killByID() error {
	body, err := decode[struct {
		IDs []string `json:"ids"`
	}](c.r)
	if err != nil {
		return err
	}
	if body.IDs == nil {
		return invalid("ids", "the key is missing")
	}
	ofApps, wanted := map[string]bool{}, map[string]bool{}
	for _, id := range body.IDs {
		parsed, ok := tasks.ParseID(id)
		if !ok {
			return refusef(http.StatusBadRequest, "Invalid task id '%.200s'", id)
		}
		appID, _ := convert.AppID(parsed.Job)
		ofApps[appID], wanted[id] = true, true
	}
	return c.write(func(all catalog) error {
		apps := slices.DeleteFunc(all.within("/"), func(a *app) bool { return !ofApps[a.id] })
		return c.kill(apps, "", func(t task) bool { return wanted[t.ID] })
	})
}

// kill answers with the task of the ID one, or if that is "" with all that are chosen.
func (c *call) kill(apps []*app, one string, chosen func(task) bool) error {
	if c.scale && c.wipe {
		return refusef(http.StatusBadRequest, "scale and wipe cannot go together")
	}
	victims, changes := []task{}, []change{}
	for _, a := range apps {
		found, err := c.tasksOf(a)
		if err != nil {
			return err
		}
		found = slices.DeleteFunc(found, func(t task) bool { return !chosen(t) })
		smaller, err := c.prepareKill(a, found)
		if err != nil {
			return err
		}
		victims, changes = append(victims, found...), append(changes, smaller)
	}
	if one != "" && len(victims) == 0 && !c.scale {
		return refusef(http.StatusNotFound, "Task '%.200s' does not exist", one)
	}
	for _, t := range victims {
		if err := c.framework.Kill(c.r.Context(), c.by, t.ID); err != nil && !errors.Is(err, server.ErrNotFound) {
			return err
		}
	}
	switch {
	case c.scale: // which takes first the instances whose tasks are being killed
		return c.deploy(http.StatusOK, changes...)
	case one != "":
		return c.send(http.StatusOK, map[string]task{"task": victims[0]})
	}
	return c.send(http.StatusOK, map[string][]task{"tasks": victims})
}

// prepareKill makes every check before anything is killed, and gives the app with so many fewer instances.
func (c *call) prepareKill(a *app, victims []task) (change, error) {
	smaller := change{old: a, spec: a.Spec}
	if err := c.owns(a); err != nil || !c.scale && !c.wipe {
		return smaller, err
	}
	if a.Spec.Persistent != nil {
		return smaller, invalid("", "%s has volumes, so it loses its highest instances when it is scaled, and a volume only by 'tender volume destroy'", a.id)
	}
	if !c.scale {
		return smaller, nil
	}
	leaving := len(slices.DeleteFunc(slices.Clone(victims), func(t task) bool { return t.State == killing }))
	smaller.spec.Instances = new(max(0, *a.Spec.Instances-leaving))
	if err := c.mayChange(smaller); err != nil {
		return smaller, err
	}
	// This changes nothing, but is refused if the real one would be.
	_, err := c.framework.Scale(c.r.Context(), c.by, a.Name, *a.Spec.Instances, a.Version)
	return smaller, err
}
