package faults_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/tender/tender/internal/sim/faults"
)

var (
	seeds = flag.Uint64("seeds", 300, "how many seeds to run")
	seed  = flag.Uint64("seed", 0, "run this seed alone, and print all that happens")
)

func TestInvariants(t *testing.T) {
	if *seed != 0 {
		if err := faults.Run(faults.Options{Seed: *seed, Trace: os.Stdout}); err != nil {
			t.Fatal(err)
		}
		return
	}
	parts := uint64(runtime.GOMAXPROCS(0))
	for part := range parts {
		t.Run(fmt.Sprint(part), func(t *testing.T) {
			t.Parallel()
			for n, failures := part+1, 0; n <= *seeds && failures < 5; n += parts {
				if err := faults.Run(faults.Options{Seed: n}); err != nil {
					failures++
					t.Errorf("%v\nreplay: go test ./internal/sim/faults -run Invariants -seed %d", err, n)
				}
			}
		})
	}
}

func TestSabotageIsCaught(t *testing.T) {
	for name, c := range map[string]struct {
		sabotage faults.Sabotage
		want     string
	}{
		"acknowledge before the commit": {faults.AcknowledgeBeforeCommit, "invariant 2"},
		"accept before the commit":      {faults.AcceptBeforeCommit, "invariant 2"},
		"never repeat a kill":           {faults.KillOnlyOnce, "invariant 9"},
		"do not store a kill":           {faults.KillNotStored, "invariant 9"},
	} {
		t.Run(name, func(t *testing.T) {
			for n := range uint64(50) {
				if err := faults.Run(faults.Options{Seed: n + 1, Sabotage: c.sabotage}); err != nil && strings.Contains(err.Error(), c.want) {
					return
				}
			}
			t.Errorf("50 seeds did not break %s", c.want)
		})
	}
}

func TestSameSeedSameRun(t *testing.T) {
	for n := range uint64(10) {
		var traces [2]bytes.Buffer
		for i := range traces {
			if err := faults.Run(faults.Options{Seed: n + 1, Trace: &traces[i]}); err != nil {
				t.Fatal(err)
			}
		}
		if traces[0].Len() == 0 || !bytes.Equal(traces[0].Bytes(), traces[1].Bytes()) {
			t.Errorf("seed %d gave two different runs", n+1)
		}
	}
}
