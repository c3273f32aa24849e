// Command hedge is a small Mesos framework built on Tender. It runs one command on
// several agents at once, prints the output of the first copy that succeeds, and
// kills the others. That pays where some machines are slow or broken.
//
//	go run ./cmd/tender local-cluster --listen 127.0.0.1:5050 --data-dir cluster --agents examples/agents.yaml
//	go run ./examples/hedge -master 127.0.0.1:5050 -data-dir hedge 'sleep $((TENDER_INSTANCE * 60)); echo $HOST'
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/tender/tender/client"
	"github.com/tender/tender/framework"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/tasks"
)

func main() {
	master := flag.String("master", "", "a Mesos master's address")
	dataDir := flag.String("data-dir", "", "where the framework keeps its ID and its tasks")
	copies := flag.Int("copies", 2, "how many agents to try")
	if flag.Parse(); *master == "" || flag.NArg() != 1 {
		log.Fatal("usage: hedge -master ADDRESS -data-dir DIR [-copies N] COMMAND")
	}
	config := framework.Config{Masters: []string{*master}, DataDir: *dataDir, Name: "hedge"}
	if err := run(context.Background(), config, flag.Arg(0), *copies, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// run schedules for as long as hedge needs it.
func run(ctx context.Context, config framework.Config, command string, copies int, out io.Writer) error {
	f, err := framework.Open(config)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return f.Run(ctx) })
	group.Go(func() error {
		defer stop()
		return hedge(ctx, f.Client(), command, copies, out)
	})
	return errors.Join(group.Wait(), f.Close())
}

var errOver = errors.New("the race is over")

func hedge(ctx context.Context, tender *client.Client, command string, copies int, out io.Writer) error {
	const name = "hedge"
	status, err := tender.Status(ctx)
	if err != nil {
		return err
	}
	// A new version of a batch job starts a run.
	if _, err := tender.Apply(ctx, []jobs.Spec{{
		Name: name, Kind: jobs.Batch, Command: command, Instances: &copies,
		Constraints: []jobs.Constraint{{Attribute: "hostname", Op: jobs.Unique}},
	}}); err != nil {
		return err
	}
	won := false
	err = tender.Events(ctx, client.EventQuery{Job: name, After: status.LastEvent, Follow: true}, func(e client.Event) error {
		switch {
		case e.State == tasks.Finished.String() && !won:
			won = true
			return errors.Join(copyOutput(ctx, tender, e.TaskID, out), tender.Delete(ctx, name))
		case e.Type == "run.state" && e.State == client.Failed && !won:
			return tender.Delete(ctx, name)
		case e.Type == "job.deleted": // so no copy runs any more
			return errOver
		}
		return nil
	})
	switch {
	case !errors.Is(err, errOver):
		return err
	case !won:
		return fmt.Errorf("all %d copies have failed", copies)
	}
	return nil
}

func copyOutput(ctx context.Context, tender *client.Client, taskID string, out io.Writer) error {
	for offset := int64(0); ; {
		chunk, err := tender.Logs(ctx, taskID, client.Stdout, offset)
		if err != nil || len(chunk.Data) == 0 {
			return err
		}
		if _, err := out.Write(chunk.Data); err != nil {
			return err
		}
		offset += int64(len(chunk.Data))
	}
}
