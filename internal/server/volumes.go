package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/offers"
)

// Volumes returns a page of the volumes of one job, or with "" of all, by job and instance.
func (f *Framework) Volumes(job, after string, limit int) (client.VolumeList, error) {
	afterJob, number, _ := strings.Cut(after, "/")
	afterInstance, size, err := numberedPage(number, limit)
	if err != nil {
		return client.VolumeList{}, err
	}
	all, err := read(f, func() ([]records.Volume, error) { return f.core.Volumes(job), nil })
	if err != nil {
		return client.VolumeList{}, err
	}
	all = slices.DeleteFunc(all, func(v records.Volume) bool {
		return cmp.Or(cmp.Compare(v.Job, afterJob), cmp.Compare(uint64(v.Instance), afterInstance)) <= 0
	})
	page, next := cutPage(all, size, func(v records.Volume) string { return fmt.Sprintf("%s/%d", v.Job, v.Instance) })
	return client.VolumeList{Volumes: convert(page, volumeOf), Next: next}, nil
}

func volumeOf(v records.Volume) client.PersistentVolume {
	return client.PersistentVolume{
		ID: v.ID, Job: v.Job, Instance: int(v.Instance), Owner: v.Owner, AgentID: v.AgentID, Hostname: v.Hostname,
		Role: v.Role, Size: offers.Amount(v.Amount).Float(), State: v.State, Created: timeOf(v.Created),
	}
}

// DestroyVolume starts to destroy a volume with its data, if the caller owns it
// or is an admin. With forget it only drops the record, for an agent that will never return.
func (f *Framework) DestroyVolume(ctx context.Context, by access.Caller, job string, instance int, forget bool) error {
	return f.write(ctx, by, func(now time.Time) error {
		// The volume's owner counts and not the job's, as the name may have passed to another.
		volumes := f.core.Volumes(job)
		i := slices.IndexFunc(volumes, func(v records.Volume) bool { return v.Job == job && int(v.Instance) == instance })
		if i < 0 {
			return errorf(ErrNotFound, "instance %d of job %.128q has no volume", instance, job)
		}
		if owner := volumes[i].Owner; by.Level != access.Admin && owner != by.User {
			return errorf(ErrForbidden, "that volume belongs to %s, not to %s: ask its owner or an admin", cmp.Or(owner, "no user"), by.User)
		}
		return f.core.DestroyVolume(job, volumes[i].Instance, forget, by.User, now)
	})
}
