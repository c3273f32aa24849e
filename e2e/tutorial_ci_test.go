//go:build ci

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tender/tender/client"
)

// lesson is a command of the tutorial, and the lines that it is shown to print.
type lesson struct {
	command string
	shown   []string
}

func readLessons(page string) (all []lesson) {
	for _, block := range regexp.MustCompile("(?s)```console\n(.*?)\n```").FindAllStringSubmatch(page, -1) {
		for line := range strings.SplitSeq(block[1], "\n") {
			if command, ok := strings.CutPrefix(line, "$ "); ok || line == "^C" {
				all = append(all, lesson{command: command})
			} else {
				all[len(all)-1].shown = append(all[len(all)-1].shown, line)
			}
		}
	}
	return all
}

// matches lets … stand for anything, and a space for the padding of a column.
func (l lesson) matches(output string) error {
	for _, line := range l.shown {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.Join(strings.Fields(line), " ")), "…", ".*")
		if !regexp.MustCompile("(?m)^ *" + strings.ReplaceAll(pattern, " ", " +") + "$").MatchString(output) {
			return fmt.Errorf("%s\nprints no %q:\n%s", l.command, line, output)
		}
	}
	return nil
}

// TestTutorial types the page's commands, with a directory, ports and a time zone of its own.
func TestTutorial(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	entries, err := os.ReadDir(example(t, "shop"))
	check(t, err)
	// It is noon in this zone, which has no summer time: the nightly run neither falls due nor moves.
	noon := fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12)
	own := strings.NewReplacer("/tmp/shop", dir, "Europe/Berlin", noon)
	for _, entry := range entries {
		writeFile(t, dir, entry.Name(), own.Replace(readFile(t, example(t, "shop/"+entry.Name()))))
	}
	writeAgents(t, dir, "cpus:4;mem:4096", "agent-1", "agent-2")
	path := "PATH=" + filepath.Dir(built(t, "tender")) + ":" + os.Getenv("PATH")
	// These change nothing, so they may be asked until the cluster has caught up, as it has by the time a reader types them.
	looks := regexp.MustCompile(`^tender (plan|why|logs|status|agents) `)

	var dev *server
	port := "31000"
	for _, l := range readLessons(readFile(t, "../docs/tutorial.md"))[1:] {
		run := func() error {
			cmd := program(dir, "sh", "-c", strings.ReplaceAll(l.command, "31000", port))
			cmd.Env = append(cmd.Env, path, "TENDER_ADDR="+dev.addr)
			p := start(t, cmd)
			if status := p.wait(); (status != 0) != strings.HasPrefix(l.shown[0], "tender: ") {
				t.Fatalf("%s: exit status %d", l.command, status)
			}
			return l.matches(strings.ReplaceAll(p.output(), "http="+port, "http=31000"))
		}
		switch {
		case l.command == "^C":
			dev.stop(syscall.SIGINT)
		case l.command == "tender dev":
			dev = startDev(t, dir, "--agents", "agents.yaml")
			dev.awaitReady()
			check(t, l.matches(dev.output()))
		case l.command == "tender tasks web":
			for _, task := range dev.awaitState("web", client.Healthy) {
				if task.Instance == 0 {
					port = fmt.Sprint(task.Ports[0].Host)
				}
			}
			check(t, run())
		case looks.MatchString(l.command + " "):
			eventually(t, run)
		default:
			check(t, run())
		}
	}
}
