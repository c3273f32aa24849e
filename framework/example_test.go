package framework_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/tender/tender/framework"
	"github.com/tender/tender/jobs"
)

func Example() {
	// This stands in for a master that is away. Jobs are stored all the same, and
	// wait for it.
	master := httptest.NewServer(http.NotFoundHandler())
	defer master.Close()
	dir, err := os.MkdirTemp("", "tender")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)

	f, err := framework.Open(framework.Config{Masters: []string{master.URL}, DataDir: dir})
	if err != nil {
		log.Panic(err)
	}
	defer f.Close()
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- f.Run(ctx) }()

	web := jobs.Spec{Name: "web", Command: "python3 -m http.server $PORT0", Instances: new(3), Ports: []jobs.Port{{}}}
	if _, err := f.Client().Apply(ctx, []jobs.Spec{web}); err != nil {
		log.Panic(err)
	}
	job, err := f.Client().Job(ctx, "web")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(job.Name, "version", job.Version, "pending", job.Pending)

	stop()
	fmt.Println(<-ended)
	// Output:
	// web version 1 pending 3
	// <nil>
}
