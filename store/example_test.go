package store_test

import (
	"fmt"
	"log"
	"os"

	"github.com/tender/tender/protos"
	"github.com/tender/tender/store"
)

func Example() {
	dir := must(os.MkdirTemp("", "tender"))
	defer os.RemoveAll(dir)
	s := must(store.Open(dir, store.Options{}))
	defer s.Close()

	first := &protos.TaskRecord{ID: "first", Seq: 1, Job: "web"}
	second := &protos.TaskRecord{ID: "second", Seq: 2, Job: "web"}
	for _, changes := range []*protos.Changes{
		{Jobs: []protos.JobRecord{{Name: "web"}}, Tasks: []*protos.TaskRecord{first}},
		// The first task ends and the second replaces it, in one transaction.
		{RemovedTasks: []uint64{1}, EndedTasks: []*protos.TaskRecord{first}, Tasks: []*protos.TaskRecord{second}},
	} {
		if err := s.Commit(changes); err != nil {
			log.Print(err)
			return
		}
	}

	fmt.Println("live:", must(s.Load()).Tasks[0].ID)
	fmt.Println("ended:", must(s.EndedTasks("web", 0, 10))[0].ID)
	// Output:
	// live: second
	// ended: first
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
