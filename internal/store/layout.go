package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/tender/tender/internal/records"
)

type bucket string

// Format 1. Numbers in keys are big-endian, so that keys sort as they do, and a
// job's name is followed by a zero byte if more follows. Every value but the
// format ends with the CRC-32C of its key and itself. The sequence number of a
// live bucket is the sum of those, which shows if a record is missing or stale.
const (
	meta      bucket = "tender"    // "format": a decimal number; "framework": Framework; "mark": a replica's, outside the sum
	jobs      bucket = "jobs"      // job: Job
	versions  bucket = "versions"  // job, version: Version
	instances bucket = "instances" // job, run, number: Instance
	agents    bucket = "agents"    // ID: Agent
	tasks     bucket = "tasks"     // seq: Task
	secrets   bucket = "secrets"   // owner, zero byte, name: Secret
	volumes   bucket = "volumes"   // ID: Volume
	queues    bucket = "queues"    // "queues": Queues

	endedTasks  bucket = "ended_tasks"  // seq: Task
	endedIDs    bucket = "ended_ids"    // task ID: seq, as numbers
	taskOrder   bucket = "task_order"   // job: its ended tasks' seqs in the order of ending, as numbers; job, zero byte: those that failed
	endedRuns   bucket = "ended_runs"   // job, number: Run without its failures
	runFailures bucket = "run_failures" // job, number: Run with only its failures, if it has any
	runOrder    bucket = "run_order"    // job: its ended runs' numbers in the order of ending, as numbers; job, zero byte: those skipped or missed
	events      bucket = "events"       // the last one's seq: Changes with only a chunk of events
	charges     bucket = "charges"      // tier as a byte, start of the period, job, queue, zero byte, owner: tally

	polls         bucket = "polls"          // round, agent ID: Poll
	jobHours      bucket = "job_hours"      // start, job: Hour
	clusterRounds bucket = "cluster_rounds" // a rising number: Cluster
	clusterHours  bucket = "cluster_hours"  // start: Cluster
	memoryKills   bucket = "memory_kills"   // job: MemoryKill
)

var (
	liveBuckets   = []bucket{meta, jobs, versions, instances, agents, tasks, secrets, volumes, queues}
	loadedBuckets = append([]bucket{polls}, liveBuckets...)
	// usageBuckets can do without a record that is damaged.
	usageBuckets = []bucket{polls, jobHours, clusterRounds, clusterHours, memoryKills}
	buckets      = slices.Concat([]bucket{endedTasks, endedIDs, taskOrder, endedRuns, runFailures, runOrder, events, charges}, usageBuckets, liveBuckets)

	formatKey    = []byte("format")
	markKey      = []byte("mark")
	frameworkKey = []byte("framework")
	queuesKey    = []byte("queues")
)

func (b bucket) in(tx *bolt.Tx) *bolt.Bucket { return tx.Bucket([]byte(b)) }

func seqKey(seq uint64) []byte { return binary.BigEndian.AppendUint64(nil, seq) }

func jobPrefix(job string) []byte { return append([]byte(job), 0) }

func jobKey(job string, number uint64) []byte {
	return binary.BigEndian.AppendUint64(jobPrefix(job), number)
}

func instanceKey(key records.InstanceKey) []byte {
	return binary.BigEndian.AppendUint32(jobKey(key.Job, key.Run), key.Number)
}

func secretKey(key records.SecretKey) []byte { return []byte(key.Owner + "\x00" + key.Name) }

// record is a generated message, numbers or a tally.
type record interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// numbers is stored as varints.
type numbers []uint64

func (n *numbers) Marshal() ([]byte, error) {
	var data []byte
	for _, number := range *n {
		data = binary.AppendUvarint(data, number)
	}
	return data, nil
}

func (n *numbers) Unmarshal(data []byte) error {
	for reader := bytes.NewReader(data); reader.Len() > 0; {
		number, err := binary.ReadUvarint(reader)
		if err != nil {
			return err
		}
		*n = append(*n, number)
	}
	return nil
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum is ours to add: bbolt checks only its two meta pages.
func checksum(key, data []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, data)
}

// storedChecksum is 0 for a value that is absent.
func storedChecksum(value []byte) uint64 {
	if len(value) < crc32.Size {
		return 0
	}
	return uint64(binary.BigEndian.Uint32(value[len(value)-crc32.Size:]))
}

func encode(key []byte, r record) ([]byte, error) {
	data, err := r.Marshal()
	return binary.BigEndian.AppendUint32(data, checksum(key, data)), err
}

func (b bucket) decode(key, value []byte, into record) error {
	end := len(value) - crc32.Size
	if end < 0 || storedChecksum(value) != uint64(checksum(key, value[:end])) {
		return fmt.Errorf("%w (the record %q in %s is missing or fails its checksum)", errDamaged, key[:min(len(key), 160)], b)
	}
	if err := into.Unmarshal(value[:end]); err != nil {
		return fmt.Errorf("%w (the record %q in %s: %w)", errDamaged, key, b, err)
	}
	return nil
}

// find reads a record that may be absent.
func (b bucket) find(tx *bolt.Tx, key []byte, into record) (found bool, err error) {
	value := b.in(tx).Get(key)
	if value == nil {
		return false, nil
	}
	return true, b.decode(key, value, into)
}

// get reads a record that an index points to.
func (b bucket) get(tx *bolt.Tx, key []byte, into record) error {
	return b.decode(key, b.in(tx).Get(key), into)
}

// load decodes the whole of a live bucket, each record into what next returns.
func (b bucket) load(tx *bolt.Tx, next func() record) error {
	var sum uint64
	err := b.in(tx).ForEach(func(key, value []byte) error {
		if b == meta && (bytes.Equal(key, formatKey) || bytes.Equal(key, markKey)) {
			return nil
		}
		sum += storedChecksum(value)
		return b.decode(key, value, next())
	})
	if err == nil && sum != b.in(tx).Sequence() {
		return fmt.Errorf("%w (the records in %s are not those that were written)", errDamaged, b)
	}
	return err
}

// grow adds a zero item to a list and points to it.
func grow[T any](list *[]T) *T {
	*list = append(*list, *new(T))
	return &(*list)[len(*list)-1]
}
