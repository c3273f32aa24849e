package server

import (
	"maps"
	"slices"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/store"
)

var accountNames = map[client.Grouping]func(store.Account) string{
	client.ByOwner: func(u store.Account) string { return u.Owner },
	client.ByQueue: func(u store.Account) string { return u.Queue },
	client.ByJob:   func(u store.Account) string { return u.Job },
}

// ResourceSeconds returns a page of what running and ended tasks have reserved, times
// for how long. It counts the time since so long ago, or with 0 all that is kept. A
// queue's account leaves out those of its children, so that the accounts add up.
func (f *Framework) ResourceSeconds(by client.Grouping, since time.Duration, after string, limit int) (client.AccountList, error) {
	size, err := pageSize(limit)
	nameOf := accountNames[by]
	switch {
	case err != nil:
		return client.AccountList{}, err
	case nameOf == nil:
		return client.AccountList{}, errorf(ErrInvalid, "by is %.40q, and must be owner, queue or job", by)
	case since < 0:
		return client.AccountList{}, errorf(ErrInvalid, "since is %s, and cannot be negative: it says how long ago", since)
	}
	list := client.AccountList{By: by}
	// A turn between the two readings would move charges from open to stored, and have them count twice.
	used, err := read(f, func() ([]store.Account, error) {
		if list.Until = time.Now().UTC(); since > 0 {
			list.Since = list.Until.Add(-since)
		}
		return f.store.Charges(list.Since, list.Until, f.core.OpenCharges(list.Until)...)
	})
	if err != nil {
		return client.AccountList{}, err
	}
	accounts := map[string]client.Account{}
	for _, u := range used {
		if name := nameOf(u); after == "" || name > after {
			a := accounts[name]
			accounts[name] = client.Account{
				Name: name, CPUSeconds: a.CPUSeconds + u.CPUSeconds, MemSeconds: a.MemSeconds + u.MemSeconds, GPUSeconds: a.GPUSeconds + u.GPUSeconds,
			}
		}
	}
	names, next := cutPage(slices.Sorted(maps.Keys(accounts)), size, func(name string) string { return name })
	list.Accounts, list.Next = convert(names, func(name string) client.Account { return accounts[name] }), next
	return list, nil
}
