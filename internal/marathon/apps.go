package marathon

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tender/tender/internal/convert"
	"github.com/tender/tender/jobs"
)

// definition is one version of an app.
type definition struct {
	convert.Definition
	Version     string `json:"version"`
	VersionInfo struct {
		LastScalingAt      string `json:"lastScalingAt"`
		LastConfigChangeAt string `json:"lastConfigChangeAt"`
	} `json:"versionInfo"`
}

// definitionOf takes the versions up to that of spec.
func definitionOf(spec jobs.Spec, ports []uint32, versions timeline) definition {
	d := definition{Definition: convert.DefinitionOf(spec, ports), Version: timestamp(versions.newest().stamp)}
	d.VersionInfo.LastScalingAt, d.VersionInfo.LastConfigChangeAt = d.Version, timestamp(versions.lastConfigChange().stamp)
	return d
}

// appInfo is an app with how it is doing.
type appInfo struct {
	definition
	Staged          int            `json:"tasksStaged"`
	Running         int            `json:"tasksRunning"`
	Healthy         int            `json:"tasksHealthy"`
	Unhealthy       int            `json:"tasksUnhealthy"`
	Deployments     []identifiable `json:"deployments"`
	Tasks           []task         `json:"tasks,omitzero"`
	LastTaskFailure *taskFailure   `json:"lastTaskFailure,omitempty"`
}

// embedded says what an answer has beyond counts and deployments.
type embedded struct{ tasks, failure bool }

func (c *call) embedded() (e embedded) {
	for _, name := range c.r.URL.Query()["embed"] {
		name = name[strings.LastIndexByte(name, '.')+1:]
		e.tasks = e.tasks || name == "tasks" || name == "failures"
		e.failure = e.failure || name == "lastTaskFailure" || name == "failures"
	}
	return e
}

func (c *call) infoOf(apps []*app, embed embedded) ([]appInfo, error) {
	infos := make([]appInfo, len(apps))
	for i, a := range apps {
		tasks, err := c.tasksOf(a)
		if err != nil {
			return nil, err
		}
		info := &infos[i]
		info.definition, info.Deployments = definitionOf(a.Spec, a.ports, a.versions), []identifiable{}
		if a.deployment != nil {
			info.Deployments = append(info.Deployments, identifiable{a.deployment.ID})
		}
		for _, t := range tasks {
			info.count(t)
		}
		if embed.tasks {
			info.Tasks = tasks
		}
		if embed.failure {
			if info.LastTaskFailure, err = c.lastFailureOf(a); err != nil {
				return nil, err
			}
		}
	}
	return infos, nil
}

func (info *appInfo) count(t task) {
	if t.State != running {
		if t.State != killing {
			info.Staged++
		}
		return
	}
	if info.Running++; len(t.Health) > 0 && t.Health[0].Alive {
		info.Healthy++
	} else if len(t.Health) > 0 {
		info.Unhealthy++
	}
}

func (c *call) listApps() error {
	query := c.r.URL.Query()
	selectors, err := parseSelectors(query.Get("label"))
	if err != nil {
		return err
	}
	all, err := c.catalog()
	if err != nil {
		return err
	}
	id, cmd := strings.ToLower(query.Get("id")), strings.ToLower(query.Get("cmd"))
	infos, err := c.infoOf(slices.DeleteFunc(all.within("/"), func(a *app) bool {
		return !strings.Contains(a.id, id) || !strings.Contains(strings.ToLower(a.Spec.Command), cmd) ||
			slices.ContainsFunc(selectors, func(s selector) bool { return !s.matches(a.Spec.Labels) })
	}), c.embedded())
	if err != nil {
		return err
	}
	return c.send(http.StatusOK, map[string][]appInfo{"apps": infos})
}

func (c *call) getBelowApps() error {
	all, err := c.catalog()
	if err != nil {
		return err
	}
	if id, which, found := c.below("versions"); found {
		a, err := all.find(id)
		if err != nil {
			return err
		}
		return c.getVersions(a, which)
	}
	if id, item, found := c.below("tasks"); found && item == "" {
		apps, _, err := all.named(id)
		if err != nil {
			return err
		}
		return c.sendTasks(apps, nil)
	}
	apps, isGroup, err := all.named(c.appID())
	if err != nil {
		return err
	}
	infos, err := c.infoOf(apps, embedded{tasks: true, failure: true})
	if err != nil {
		return err
	}
	if isGroup {
		return c.send(http.StatusOK, map[string][]appInfo{"*": infos})
	}
	return c.send(http.StatusOK, map[string]appInfo{"app": infos[0]})
}
