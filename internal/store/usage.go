package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/tender/tender/internal/records"
)

const (
	hour      = int64(time.Hour)
	keptHours = 14 * 24
	// keptRounds is how many of the cluster's records are kept as they came.
	keptRounds = 120
	// keptParts is for a rollout and the one that takes over from it.
	keptParts = 3
	// expiredPerCommit spreads the removal of a round or an hour over commits.
	expiredPerCommit = 1024
)

// timedKey puts the round or hour first. All jobs and agents are written at about
// the same time, and would otherwise each have a page of their own rewritten.
func timedKey(when uint64, name string) []byte { return append(seqKey(when), name...) }

func (b *batch) measure(changes *records.Changes) error {
	u := changes.Usage
	if u == nil {
		return nil
	}
	b.expire(polls, u.FirstRound, len(u.Polls))
	for i, poll := range u.Polls {
		b.put(polls, timedKey(poll.Round, poll.AgentID), &u.Polls[i])
	}
	for i, kill := range u.MemoryKills {
		if b.hasJob(kill.Job) {
			b.put(memoryKills, []byte(kill.Job), &u.MemoryKills[i])
		}
	}
	var now int64
	hours := map[string]*records.Hour{}
	for i, h := range u.Hours {
		if now = max(now, h.Start); b.hasJob(h.Job) {
			sum := summed(b, jobHours, hours, timedKey(uint64(h.Start), h.Job))
			addHour(sum, &u.Hours[i])
		}
	}
	clusters, round := map[string]*records.Cluster{}, uint64(0)
	if key, _ := clusterRounds.in(b.tx).Cursor().Last(); key != nil {
		round = binary.BigEndian.Uint64(key)
	}
	for i, c := range u.Cluster {
		round++
		b.put(clusterRounds, seqKey(round), &u.Cluster[i])
		c.Time -= c.Time % hour
		now = max(now, c.Time)
		addCluster(summed(b, clusterHours, clusters, seqKey(uint64(c.Time))), &c)
	}
	oldest := uint64(max(0, now-keptHours*hour))
	b.expire(jobHours, oldest, len(u.Hours))
	b.expire(clusterHours, oldest, len(u.Cluster))
	b.expire(clusterRounds, round+1-min(round, keptRounds), len(u.Cluster))
	return nil
}

func (b *batch) hasJob(name string) bool { return jobs.in(b.tx).Get([]byte(name)) != nil }

// expire removes records from before a round or time: more than were added, so that it catches up.
func (b *batch) expire(in bucket, before uint64, added int) {
	cursor, end, left := in.in(b.tx).Cursor(), seqKey(before), expiredPerCommit+added
	for key, _ := cursor.First(); key != nil && bytes.Compare(key, end) < 0 && left > 0; key, _ = cursor.Next() {
		b.delete(in, key)
		left--
	}
}

// recordOf is a pointer to a generated message.
type recordOf[T any] interface {
	*T
	record
}

// summed gives the record that the batch will write under key. It starts as the stored one, unless that is damaged.
func summed[T any, P recordOf[T]](b *batch, in bucket, sums map[string]*T, key []byte) *T {
	sum := sums[string(key)]
	if sum == nil {
		sum = new(T)
		if _, err := in.find(b.tx, key, P(sum)); err != nil {
			sum = new(T)
		}
		sums[string(key)] = sum
		b.put(in, key, P(sum))
	}
	return sum
}

func addHour(sum, h *records.Hour) {
	sum.Job, sum.Start, sum.Rounds = h.Job, h.Start, sum.Rounds+h.Rounds
	for i, part := range h.Parts {
		at := slices.IndexFunc(sum.Parts, func(p records.Hour_Part) bool { return p.Fingerprint == part.Fingerprint })
		if at < 0 {
			at, sum.Parts = len(sum.Parts), append(sum.Parts, records.Hour_Part{Fingerprint: part.Fingerprint, First: part.First})
		}
		addPart(&sum.Parts[at], &h.Parts[i])
	}
	for len(sum.Parts) > keptParts {
		addPart(&sum.Parts[0], &sum.Parts[1])
		sum.Parts[0].Fingerprint = 0
		sum.Parts = slices.Delete(sum.Parts, 1, 2)
	}
}

func addPart(sum, p *records.Hour_Part) {
	sum.First, sum.Last, sum.Samples = min(sum.First, p.First), max(sum.Last, p.Last), sum.Samples+p.Samples
	addDistribution(&sum.CPUs, p.CPUs)
	addDistribution(&sum.Mem, p.Mem)
	addDistribution(&sum.Disk, p.Disk)
}

func addDistribution(sum *records.Distribution, d records.Distribution) {
	sum.Sum, sum.Max, sum.Reserved = sum.Sum+d.Sum, max(sum.Max, d.Max), sum.Reserved+d.Reserved
	for _, bucket := range d.Buckets {
		i, found := slices.BinarySearchFunc(sum.Buckets, bucket, func(x, y records.Distribution_Bucket) int { return cmp.Compare(x.Index, y.Index) })
		if found {
			sum.Buckets[i].Count += bucket.Count
		} else {
			sum.Buckets = slices.Insert(sum.Buckets, i, bucket)
		}
	}
}

func addCluster(sum, c *records.Cluster) {
	add := func(x, y records.Cluster_Resource) records.Cluster_Resource {
		return records.Cluster_Resource{
			Measured: x.Measured + y.Measured, Used: x.Used + y.Used, MaxUsed: max(x.MaxUsed, y.MaxUsed),
			Allocated: x.Allocated + y.Allocated, Total: x.Total + y.Total,
		}
	}
	*sum = records.Cluster{Time: c.Time, Rounds: sum.Rounds + c.Rounds, CPUs: add(sum.CPUs, c.CPUs), Mem: add(sum.Mem, c.Mem), Disk: add(sum.Disk, c.Disk)}
}

// hourKeys yields the keys that a job's record would have in each hour of which any is stored.
func hourKeys(tx *bolt.Tx, job string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		cursor, start := jobHours.in(tx).Cursor(), uint64(0)
		for key, _ := cursor.First(); key != nil && binary.BigEndian.Uint64(key) >= start; key, _ = cursor.Seek(seqKey(start)) {
			if start = binary.BigEndian.Uint64(key) + 1; start == 0 || !yield(timedKey(start-1, job)) {
				return
			}
		}
	}
}

func (b *batch) removeUsage(job string) {
	b.delete(memoryKills, []byte(job))
	for key := range hourKeys(b.tx, job) {
		b.delete(jobHours, key)
	}
}

// appendWhole appends the record unless it is missing or damaged: no measurement is worth an error.
func appendWhole[T any, P recordOf[T]](list []T, in bucket, key, value []byte) []T {
	var r T
	if value == nil || in.decode(key, value, P(&r)) != nil {
		return list
	}
	return append(list, r)
}

func allWhole[T any, P recordOf[T]](s *Store, in bucket) (list []T, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		return in.in(tx).ForEach(func(key, value []byte) error {
			list = appendWhole[T, P](list, in, key, value)
			return nil
		})
	})
	return list, err
}

// loadPolls gives those that can be read, by round.
func (s *Store) loadPolls() *records.UsageChanges {
	list, _ := allWhole[records.Poll](s, polls) // the tasks matter, and their samples do not
	if len(list) == 0 {
		return nil
	}
	return &records.UsageChanges{Polls: list}
}

// JobHours returns the summaries of a job's samples, oldest first. They are kept
// for two weeks. A damaged one is left out.
func (s *Store) JobHours(job string) (hours []records.Hour, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		stored := jobHours.in(tx)
		for key := range hourKeys(tx, job) {
			hours = appendWhole(hours, jobHours, key, stored.Get(key))
		}
		return nil
	})
	return hours, err
}

// ClusterHistory returns the cluster's newest 120 records, and its hours of two
// weeks, each oldest first. A damaged one is left out.
func (s *Store) ClusterHistory() (rounds, hours []records.Cluster, err error) {
	if rounds, err = allWhole[records.Cluster](s, clusterRounds); err != nil {
		return nil, nil, err
	}
	hours, err = allWhole[records.Cluster](s, clusterHours)
	return rounds, hours, err
}

// MemoryKill returns the last of a job, or nil. It is kept for as long as the job.
func (s *Store) MemoryKill(job string) (kill *records.MemoryKill, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		if value := memoryKills.in(tx).Get([]byte(job)); value != nil {
			// A damaged record still says that there was a kill.
			kill = &append(appendWhole[records.MemoryKill](nil, memoryKills, []byte(job), value), records.MemoryKill{Job: job})[0]
		}
		return nil
	})
	return kill, err
}
