package web

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/convert"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/jobs"
)

const starter = `name: hello
command: while true; do date; sleep 5; done
instances: 2
resources: {cpus: 0.1, mem: 64MiB}
`

type editorPage struct {
	frame
	Name, File string // Name is "" for new jobs
	// Base is the version that File was made from.
	Base uint64
	// Missed is what others have changed since, up to the version that Base is now.
	Missed    []jobs.Change
	Overtaken bool
	Problems  []string
	Plan      *client.Plan
	Forced    bool
	// Seal stands for the file and the versions that Plan was made from. Only that is ever applied.
	Seal string
}

func (v *visit) editor() editorPage {
	p := editorPage{frame: v.frame("editor", "jobs", "New job"), Name: v.r.PathValue("name"), File: starter}
	if p.Live = false; p.Name != "" {
		p.Title = "Edit " + p.Name
	}
	return p
}

func (v *visit) openEditor() error {
	p := v.editor()
	if p.Name != "" {
		history, err := v.framework.History(p.Name)
		if err == nil {
			err = v.framework.MayChange(v.caller, p.Name)
		}
		if err != nil {
			return err
		}
		newest := history.Versions[len(history.Versions)-1]
		file, err := convert.JobsYAML([]jobs.Spec{newest.Spec})
		if err != nil {
			return err
		}
		p.File, p.Base = string(file), newest.Version
	}
	return v.show(p)
}

// submitEditor keeps what was typed, whatever goes wrong.
func (v *visit) submitEditor() error {
	p := v.editor()
	p.File = strings.ReplaceAll(v.r.PostForm.Get("file"), "\r\n", "\n")
	p.Base, _ = strconv.ParseUint(v.param("version"), 10, 64)
	applied, err := v.planOrApply(&p)
	switch {
	case err != nil:
		p.Problems = strings.Split(err.Error(), "\n")
		return v.showWith(v.statusOf(err), p)
	case len(applied) == 0:
		return v.show(p)
	case len(applied) == 1:
		return v.done(jobURL(applied[0].Name), "apply")
	}
	return v.done("/jobs", "apply")
}

func (v *visit) planOrApply(p *editorPage) (_ []client.Applied, err error) {
	specs := make([]jobs.Spec, 1)
	if p.Name == "" {
		specs, err = jobs.Read("", []byte(p.File))
	} else {
		specs[0], err = jobs.ReadOne("", []byte(p.File), p.Name)
	}
	if err != nil {
		return nil, err
	}
	versions := map[string]uint64{}
	var made []int64 // a job that is deleted and made again counts its versions anew
	for _, spec := range specs {
		history, err := v.framework.History(spec.Name)
		if errors.Is(err, server.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		newest := history.Versions[len(history.Versions)-1]
		made = append(made, newest.Created.UnixNano())
		if versions[spec.Name] = newest.Version; p.Name != "" && newest.Version != p.Base {
			if i := slices.IndexFunc(history.Versions, func(old client.Version) bool { return old.Version == p.Base }); i >= 0 {
				p.Missed = jobs.Diff(history.Versions[i].Spec, newest.Spec)
			}
			p.Overtaken, p.Base = true, newest.Version
		}
	}
	seal := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, versions, made, p.File)))
	step := v.param("step")
	if step != "plan" && v.param("seal") == seal {
		return v.framework.Apply(v.r.Context(), v.caller, specs, versions, step == "force")
	}
	plan, err := v.framework.Plan(v.r.Context(), v.caller, specs)
	if err != nil {
		return nil, err
	}
	p.Plan, p.Seal = &plan, seal
	for i := range plan.Jobs {
		job := &plan.Jobs[i]
		p.Forced, job.Placements = p.Forced || job.Refusal != "", job.Placements[:min(len(job.Placements), pageRows)]
	}
	if step != "plan" {
		return nil, refusal{http.StatusConflict, "nothing was applied, as the file or the job has changed since the last plan: check this one, and apply again"}
	}
	return nil, nil
}
