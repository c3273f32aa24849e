package store_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
	"pgregory.net/rapid"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/store"
)

var (
	pageSize     = os.Getpagesize()
	clearMessage = regexp.MustCompile(`^store \S+tender.db: the file (is damaged|is not a Tender store|has format \d)`)
)

// usedStore has trees of two levels, free pages, and a last commit that shows if it is lost.
func usedStore(t *testing.T) []byte {
	return storeFile(t,
		&records.Changes{Jobs: newJobs(2), Tasks: newTasks(1, 60, 2)},
		&records.Changes{
			EndedTasks: newTasks(101, 50, 2), EndedRuns: []records.Run{{Job: "job0", Number: 1}},
			Events: newEvents(1, 300), Charges: []records.Charge{charge("job0", 0, time.Minute, 1)},
		},
		&records.Changes{Framework: &records.Framework{ID: "F1"}, Events: newEvents(301, 1)})
}

func damage(t *rapid.T, good []byte) []byte {
	data := bytes.Clone(good)
	// rapid's own draws favour small numbers, and so the first pages.
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	page := func() []byte { return data[random.IntN(len(data)/pageSize)*pageSize:][:pageSize] }
	for range rapid.IntRange(1, 3).Draw(t, "faults") {
		switch at := page(); random.IntN(8) {
		case 0:
			return data[:random.IntN(len(data))]
		case 1:
			clear(at)
		case 2:
			for i := range at {
				at[i] = byte(random.Uint32())
			}
		case 3:
			other, was := page(), bytes.Clone(at)
			copy(at, other)
			copy(other, was)
		case 4:
			at[random.IntN(pageSize)] ^= 1 << random.IntN(8)
		default: // where a page says what it is and where its parts are
			at[random.IntN(80)] ^= 1 << random.IntN(8)
		}
	}
	return data
}

type contents struct {
	Live    *records.Changes
	Ended   []*records.Task
	Runs    []records.Run
	Events  []records.Event
	Charges []store.Account
}

func readAll(dir string) (c contents, err error) {
	s, err := store.Open(dir, store.Options{})
	if err != nil {
		return c, err
	}
	defer s.Close()
	var errs [5]error
	c.Live, errs[0] = s.Load()
	c.Ended, errs[1] = s.EndedTasks("job0", 0, 100)
	c.Runs, errs[2] = s.EndedRuns("job0")
	c.Events, errs[3] = s.Events(0, 1000)
	c.Charges, errs[4] = s.Charges(time.Time{}, noon.Add(day))
	return c, cmp.Or(errs[:]...)
}

func TestDamageGivesAClearMessageOrDoesNoHarm(t *testing.T) {
	good := usedStore(t)
	dir := dirWith(t, "tender.db", good)
	want := must(readAll(dir))
	found := 0
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			// The directory is used again, so a refusal must leave no lock behind.
			same(t, "write", os.WriteFile(filepath.Join(dir, "tender.db"), damage(t, good), 0o600), nil)
			_, checkErr := store.Check(dir)
			got, readErr := readAll(dir)
			for _, err := range []error{checkErr, readErr} {
				if err != nil && !clearMessage.MatchString(err.Error()) {
					t.Fatalf("the message is %v", err)
				}
			}
			if checkErr != nil {
				found++
			}
			if checkErr == nil || readErr == nil {
				same(t, "what the check has missed", readErr, nil)
				same(t, "live state", got.Live, want.Live)
			}
			if checkErr == nil {
				same(t, "contents", got, want)
			}
		}
	})
	if found == 0 {
		t.Error("no damage was noticed")
	}
}

// bbolt would descend such a tree until memory ends.
func TestPageThatPointsToItselfIsRefused(t *testing.T) {
	data := usedStore(t)
	for id := 2; id < len(data)/pageSize; id++ {
		if page := data[id*pageSize:]; binary.NativeEndian.Uint16(page[8:]) == 1 {
			binary.NativeEndian.PutUint64(page[24:], uint64(id))
		}
	}
	if _, err := store.Open(dirWith(t, "tender.db", data), store.Options{}); !strings.Contains(fmt.Sprint(err), "two uses") {
		t.Errorf("got %v", err)
	}
}

func TestCheckReadsEveryBucket(t *testing.T) {
	good := usedStore(t)
	var names []string
	edited(t, good, func(tx *bolt.Tx) error {
		return tx.ForEach(func(name []byte, _ *bolt.Bucket) error { names = append(names, string(name)); return nil })
	})
	for _, name := range names {
		data := edited(t, good, func(tx *bolt.Tx) error { return tx.Bucket([]byte(name)).Put([]byte("key"), []byte("garbage")) })
		if _, err := store.Check(dirWith(t, "tender.db", data)); !strings.Contains(fmt.Sprint(err), " in "+name+" ") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestCheckFindsAnyLostPartOfHistoryAndSalvageDoesWithout(t *testing.T) {
	good := usedStore(t)
	live := must(store.Check(dirWith(t, "tender.db", good)))
	damaged := map[string][]byte{"a commit's page": append(make([]byte, pageSize), good[pageSize:]...)}
	for _, name := range []string{"ended_tasks", "ended_ids", "task_order", "ended_runs", "run_order"} {
		damaged[name] = edited(t, good, func(tx *bolt.Tx) error {
			key, _ := tx.Bucket([]byte(name)).Cursor().First()
			return tx.Bucket([]byte(name)).Delete(key)
		})
	}
	for name, data := range damaged {
		dir, fresh := dirWith(t, "tender.db", data), t.TempDir()
		if _, err := store.Check(dir); !strings.Contains(fmt.Sprint(err), "damaged") {
			t.Errorf("%s: got %v", name, err)
		}
		var backup bytes.Buffer
		same(t, "salvage", store.Salvage(dir, &backup), nil)
		same(t, "restore", store.Restore(fresh, &backup, store.RestoreOptions{}), nil)
		same(t, "tasks without "+name, must(store.Check(fresh)).Tasks, live.Tasks)
	}
}
