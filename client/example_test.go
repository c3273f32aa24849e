package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http/httptest"
	"os"

	"github.com/tender/tender/client"
	"github.com/tender/tender/framework"
	"github.com/tender/tender/internal/localcluster"
	"github.com/tender/tender/jobs"
)

func Example() {
	addr, stop := startServer() // such as http://127.0.0.1:7050
	defer stop()

	ctx := context.Background()
	tender, err := client.New(addr)
	if err != nil {
		log.Panic(err)
	}
	web := jobs.Spec{Name: "web", Command: "exec sleep 600", Instances: new(2)}
	applied, err := tender.Apply(ctx, []jobs.Spec{web})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(applied[0].Name, applied[0].Outcome)

	// IfVersion refuses to overwrite what someone else changed in between.
	web.Env = map[string]string{"MODE": "fast"}
	for range 2 {
		job, err := tender.Put(ctx, web, client.IfVersion(applied[0].Version))
		if problem, ok := errors.AsType[*client.Problem](err); ok {
			fmt.Println(problem.Status, problem.Title)
		} else if err == nil {
			fmt.Println("version", job.Version)
		}
	}
	// Output:
	// web created
	// version 2
	// 412 Precondition Failed
}

// startServer stands in for "tender dev".
func startServer() (addr string, stop func()) {
	dir, err := os.MkdirTemp("", "tender-")
	if err != nil {
		log.Panic(err)
	}
	quiet := slog.New(slog.DiscardHandler)
	cluster, err := localcluster.Start(localcluster.Config{Listen: "127.0.0.1:0", DataDir: dir + "/cluster", NoExec: true, Logger: quiet})
	if err != nil {
		log.Panic(err)
	}
	f, err := framework.Open(framework.Config{Masters: []string{cluster.URL()}, DataDir: dir, Logger: quiet})
	if err != nil {
		log.Panic(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- f.Run(ctx) }()
	server := httptest.NewServer(f.Handler())
	return server.URL, func() {
		server.Close()
		cancel()
		if err := errors.Join(<-stopped, f.Close(), cluster.Close(), os.RemoveAll(dir)); err != nil {
			log.Panic(err)
		}
	}
}
