package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/tender/tender/internal/records"
)

const day = int64(24 * time.Hour)

// tiers say in periods of which length charges are added up, and to what age.
// What ages out of one tier goes to the next, and out of the last is dropped.
var tiers = []tier{{int64(time.Hour), 2 * day}, {day, 60 * day}, {30 * day, 731 * day}}

type tier struct{ period, age int64 }

func (t tier) start(at int64) int64 { return at - at%t.period }

// oldest is the start of the first period that the tier keeps.
func (t tier) oldest(now int64) int64 { return t.start(max(0, now-t.age)) }

// agedPerCommit spreads the work of an hour's ageing over commits. Tallies that
// wait for their turn are counted where they are.
const agedPerCommit = 256

// Account is the resource-seconds of one job, in one queue and under one owner.
type Account struct {
	Job, Queue, Owner string
	// MemSeconds is in MiB seconds.
	CPUSeconds, MemSeconds, GPUSeconds float64
}

func payerOf(c *records.Charge) string { return c.Job + "\x00" + c.Queue + "\x00" + c.Owner }

const periodKeySize = 9

func periodKey(tier int, start int64) []byte {
	return binary.BigEndian.AppendUint64([]byte{byte(tier)}, uint64(start))
}

// tallies are by key, or by payer.
type tallies map[string]*tally

func (all tallies) add(key string, t *tally) {
	if old := all[key]; old != nil {
		old.add(t)
	} else {
		all[key] = t
	}
}

func (b *batch) charge(changes *records.Changes) error {
	if len(changes.Charges) == 0 {
		return nil
	}
	// The store has no clock. It keeps none either, so a wrong one does no lasting harm.
	now := slices.MaxFunc(changes.Charges, func(x, y records.Charge) int { return cmp.Compare(x.To, y.To) }).To
	added := tallies{}
	for i := range changes.Charges {
		c := &changes.Charges[i]
		payer, to := payerOf(c), c.To
		for n, t := range tiers {
			for to > max(c.From, t.oldest(now)) {
				start := t.start(to - 1)
				added.add(string(periodKey(n, start))+payer, tallyOf(c, max(c.From, start), to))
				to = start
			}
		}
	}
	if err := b.age(added, now); err != nil {
		return err
	}
	for key, t := range added {
		var stored tally
		if found, err := charges.find(b.tx, []byte(key), &stored); err != nil {
			return err
		} else if found {
			t.add(&stored)
		}
		b.put(charges, []byte(key), t)
	}
	return nil
}

// age moves old tallies into added, under the keys of the tier that now keeps
// them. It moves more than a commit adds, so it cannot fall behind for good.
func (b *batch) age(added tallies, now int64) error {
	left := agedPerCommit + len(tiers)*len(added)
	cursor := charges.in(b.tx).Cursor()
	for n := range tiers {
		end := periodKey(n, tiers[n].oldest(now))
		for key, value := cursor.Seek(periodKey(n, 0)); key != nil && bytes.Compare(key, end) < 0 && left > 0; key, value = cursor.Next() {
			old := new(tally)
			if err := charges.decode(key, value, old); err != nil {
				return err
			}
			b.delete(charges, key)
			if next := slices.IndexFunc(tiers, func(t tier) bool { return old.from >= t.oldest(now) }); next >= 0 {
				added.add(string(periodKey(next, tiers[next].start(old.from)))+string(key[periodKeySize:]), old)
			}
			left--
		}
	}
	return nil
}

// Charges adds up the committed charges and the open ones between since and now,
// sorted by job, queue and owner. A zero since takes all that is kept. Open
// charges are those not yet committed; one that is both counts twice.
//
// Charges are kept by the hour for 2 days, by the day for 60 days, and by 30 days
// for 2 years. Sums are exact, except that where since or now cuts such a period,
// a job's use counts as even from its first charged moment in it to its last.
func (s *Store) Charges(since, now time.Time, open ...records.Charge) ([]Account, error) {
	from, to := nanoseconds(since), nanoseconds(now)
	totals := tallies{}
	for i := range open {
		if c := &open[i]; max(from, c.From) < min(to, c.To) {
			totals.add(payerOf(c), tallyOf(c, max(from, c.From), min(to, c.To)))
		}
	}
	err := s.view(func(tx *bolt.Tx) error {
		cursor := charges.in(tx).Cursor()
		for n, t := range tiers {
			end := periodKey(n, to)
			for key, value := cursor.Seek(periodKey(n, t.start(from))); key != nil && bytes.Compare(key, end) < 0; key, value = cursor.Next() {
				part := new(tally)
				if err := charges.decode(key, value, part); err != nil {
					return err
				}
				if part.cut(from, to) {
					totals.add(string(key[periodKeySize:]), part)
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var list []Account
	for _, payer := range slices.Sorted(maps.Keys(totals)) {
		t, names := totals[payer], strings.SplitN(payer, "\x00", 3)
		if u := (Account{names[0], names[1], names[2], t.seconds(0), t.seconds(1), t.seconds(2)}); u.CPUSeconds+u.MemSeconds+u.GPUSeconds > 0 {
			list = append(list, u)
		}
	}
	return list, nil
}

// nanoseconds is UnixNano for any time: none is before 1970 or after 2262.
func nanoseconds(t time.Time) int64 {
	return max(0, int64(t.Sub(time.Unix(0, 0))))
}
