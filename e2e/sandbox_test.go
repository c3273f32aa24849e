package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tender/tender/client"
)

func TestFetchedFilesAreInTheSandbox(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	s, dir := c.startServer(), t.TempDir()
	writeFile(t, dir, "packed.txt", "from the archive\n")
	writeFile(t, dir, "plain.txt", "from the agent\n")
	writeFile(t, dir, "tool", "#!/bin/sh\nmkdir out; cat packed.txt in/renamed.txt > 'out/a b+c.txt'\n")
	outcome(t, 0, program(dir, "tar", "-czf", "bundle.tgz", "packed.txt"))
	files := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(files.Close)

	s.apply(`
- name: fetched
  kind: batch
  command: ./tool
  fetch:
    - {uri: "%s/bundle.tgz", cache: true}
    - {uri: "%[1]s/tool", executable: true}
    - {uri: "%s/plain.txt", output: in/renamed.txt}
- {name: absent, kind: batch, command: "true", fetch: [{uri: "%[1]s/absent.txt"}]}`, files.URL, dir)
	page := "/tasks/" + s.awaitState("fetched", client.Succeeded)[0].ID
	contains(t, s.get(page+"?dir=."), "packed.txt")
	contains(t, s.get(page+"?dir=out"), "a b&#43;c.txt")
	if got := s.get(page + "/download?file=out/a+b%2Bc.txt"); got != "from the archive\nfrom the agent\n" {
		t.Errorf("the task wrote %q", got)
	}

	if task := s.awaitState("absent", client.Failed)[0]; !strings.Contains(task.Message, "fetch") || !task.Started.IsZero() {
		t.Errorf("the task is %+v", task)
	}
	contains(t, s.tender("logs", "--stderr", "absent"), "404")
}
