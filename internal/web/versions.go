package web

import (
	"slices"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/convert"
	"github.com/tender/tender/jobs"
)

type versionsPage struct {
	jobFrame
	Versions []client.Version // newest first
	File     string
	// Refusals has what a rollback to each version would meet.
	Refusals map[uint64]error
}

// Oldest is the first version that is kept.
func (p versionsPage) Oldest() uint64 { return p.Versions[len(p.Versions)-1].Version }

func (v *visit) versions() error {
	f, err := v.jobFrame("versions")
	if err != nil {
		return err
	}
	history, err := v.framework.History(f.Job.Name)
	if err != nil {
		return err
	}
	slices.Reverse(history.Versions)
	file, err := convert.JobsYAML([]jobs.Spec{history.Versions[0].Spec})
	if err != nil {
		return err
	}
	refusals := map[uint64]error{}
	for _, old := range history.Versions[1:] {
		refusals[old.Version] = v.framework.MayRollBack(v.caller, f.Job.Name, old.Version)
	}
	return v.show(versionsPage{f, history.Versions, string(file), refusals})
}
