package executor

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"time"

	"github.com/tender/tender/internal/localcluster/proctree"
)

// Sample is what a task had used at some time.
type Sample struct {
	proctree.Usage
	Time time.Time
}

type engineStats struct {
	CPU struct {
		Usage struct {
			User   time.Duration `json:"usage_in_usermode"`
			System time.Duration `json:"usage_in_kernelmode"`
		} `json:"cpu_usage"`
	} `json:"cpu_stats"`
	Memory struct {
		Stats struct {
			RSS  uint64 `json:"total_rss"` // With cgroups 1.
			Anon uint64 `json:"anon"`      // With cgroups 2.
		} `json:"stats"`
	} `json:"memory_stats"`
}

// streamUsage sends a sample about every second while the container runs. `docker stats`
// prints only percentages, so this asks the engine's API through the docker command.
func (c *container) streamUsage(samples chan<- Sample) error {
	cmd := exec.Command("docker", "system", "dial-stdio")
	requests, badIn := cmd.StdinPipe()
	replies, badOut := cmd.StdoutPipe()
	if err := errors.Join(badIn, badOut, cmd.Start()); err != nil {
		return err
	}
	defer requests.Close()
	if _, err := fmt.Fprintf(requests, "GET /containers/%s/stats HTTP/1.1\r\nHost: docker\r\n\r\n", c.id); err != nil {
		return err
	}
	reply, err := http.ReadResponse(bufio.NewReader(replies), nil)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the engine answered %s", reply.Status)
	}
	// The stream breaks off when the task ends, which the supervisor learns otherwise.
	for decoder, stats := json.NewDecoder(reply.Body), (engineStats{}); decoder.Decode(&stats) == nil; stats = (engineStats{}) {
		samples <- Sample{Time: time.Now(), Usage: proctree.Usage{
			UserSeconds: stats.CPU.Usage.User.Seconds(), SystemSeconds: stats.CPU.Usage.System.Seconds(),
			RSSBytes: max(stats.Memory.Stats.RSS, stats.Memory.Stats.Anon),
		}}
	}
	return nil
}
