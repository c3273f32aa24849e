package marathon

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"

	"github.com/tender/tender/client"
)

type deployment struct {
	ID             string   `json:"id"`
	Version        string   `json:"version"`
	AffectedApps   []string `json:"affectedApps"`
	AffectedPods   []string `json:"affectedPods"`
	Steps          []step   `json:"steps"`
	CurrentActions []action `json:"currentActions"`
	CurrentStep    int      `json:"currentStep"`
	TotalSteps     int      `json:"totalSteps"`
}

type step struct {
	Actions []action `json:"actions"`
}

type action struct {
	Action string `json:"action"`
	App    string `json:"app"`
}

const stopAction = "StopApplication"

// deploymentOf is the rollout of a version, or the deletion of a job that is at it.
// Versions that one request has made share the ID of their rollouts.
func deploymentOf(appID string, v version, deletion bool) *deployment {
	kind, key := "RestartApplication", v.by
	switch {
	case deletion:
		kind, key = stopAction, appID
	case v.number == 1 || v.onlyScales:
		kind = "ScaleApplication"
	}
	sum := sha256.Sum256(fmt.Appendln(nil, v.created.UnixNano(), key, deletion))
	actions := []action{{kind, appID}}
	return &deployment{
		ID: fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16]), Version: timestamp(v.stamp),
		AffectedApps: []string{appID}, AffectedPods: []string{}, Steps: []step{{actions}}, CurrentActions: actions, CurrentStep: 1, TotalSteps: 1,
	}
}

// join makes other's app a part of d.
func (d *deployment) join(other *deployment) {
	d.AffectedApps, d.CurrentActions = slices.Concat(d.AffectedApps, other.AffectedApps), slices.Concat(d.CurrentActions, other.CurrentActions)
	d.Steps = []step{{d.CurrentActions}}
}

func (a *app) reverted() bool {
	return !a.deleting() && a.versions.newest().cause == client.CauseRevert && len(a.versions) > 1
}

// latest is the deployment of what was last asked of the app, whether or not it has ended.
func (a *app) latest() *deployment { return deploymentOf(a.id, a.versions.newest(), a.deleting()) }

// unfinished is nil if what was last asked of the app has come about. Scripts take a deployment
// that has gone for a success, so one that has failed stays, even if Tender has gone back.
func (a *app) unfinished() *deployment {
	switch {
	case a.reverted():
		return deploymentOf(a.id, a.versions[len(a.versions)-2], false)
	case a.deleting() || a.Rollout.State != client.Succeeded:
		return a.latest()
	}
	return nil
}

// dismiss takes an app's deployment off the list. With nil, none is.
func (m *API) dismiss(a *app, d *deployment) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if delete(m.dismissed, a.Name); d != nil {
		m.dismissed[a.Name] = d.ID
	}
}

func (c *call) listDeployments() error {
	all, err := c.catalog()
	if err != nil {
		return err
	}
	list, byID := []*deployment{}, map[string]*deployment{}
	for _, a := range all.sorted() {
		switch d := a.deployment; {
		case d == nil:
		case byID[d.ID] != nil:
			byID[d.ID].join(d)
		default:
			list, byID[d.ID] = append(list, d), d
		}
	}
	return c.send(http.StatusOK, list)
}

func (c *call) cancelDeployment() error {
	return c.write(func(all catalog) error {
		id := c.r.PathValue("id")
		if !slices.ContainsFunc(all.sorted(), func(a *app) bool { return a.deployment != nil && a.deployment.ID == id }) {
			return refusef(http.StatusNotFound, "DeploymentPlan %.200s does not exist", id)
		}
		// Its apps whose part has succeeded go back too.
		apps := slices.DeleteFunc(all.sorted(), func(a *app) bool { return a.latest().ID != id && (a.deployment == nil || a.deployment.ID != id) })
		for _, a := range apps {
			if err := c.owns(a); err != nil {
				return err
			}
		}
		if c.force {
			return c.halt(apps)
		}
		return c.undo(apps)
	})
}

// halt leaves apps as they are, with whatever tasks they have by now.
func (c *call) halt(apps []*app) error {
	for _, a := range apps {
		if a.deployment != nil && !a.deleting() && !a.reverted() {
			if _, err := c.framework.Pause(c.r.Context(), c.by, a.Name, true, a.Version); err != nil {
				return err
			}
		}
		c.dismiss(a, a.deployment)
	}
	c.w.WriteHeader(http.StatusAccepted)
	return nil
}

// undo takes apps back to before their deployment, which for a new one is to delete it.
func (c *call) undo(apps []*app) error {
	for _, a := range apps {
		var err error
		switch {
		case a.deleting():
			err = refusef(http.StatusConflict, "the deletion of %s cannot be undone; create the app again", a.id)
		case a.reverted():
		case len(a.versions) == 1:
			err = c.framework.Delete(c.r.Context(), c.by, a.Name, a.Version)
		default:
			_, err = c.framework.Rollback(c.r.Context(), c.by, a.Name, client.RollbackRequest{Version: a.versions[len(a.versions)-2].number, Force: true}, a.Version)
		}
		if err != nil {
			return err
		}
	}
	return c.answer(http.StatusOK, apps...)
}
