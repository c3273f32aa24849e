package api_test

import (
	"fmt"
	"testing"

	"github.com/tender/tender/client"
)

func TestVolumesComeInPages(t *testing.T) {
	s := withCluster(t)
	s.expect(200, "POST /v1/jobs", `[{name: a, command: x, instances: 11, role: prod, persistent: {path: d, size: 1}}, {name: b, command: x, role: prod, persistent: {path: d, size: 1}}]`)
	s.await("GET /v1/jobs/a", `"running":11`)
	s.await("GET /v1/jobs/b", `"running":1`)
	got := ""
	for after := ""; ; {
		page := decode[client.VolumeList](t, s.expect(200, "GET /v1/volumes?limit=5&after="+after, ""))
		for _, v := range page.Volumes {
			got += fmt.Sprint(v.Job, v.Instance, " ")
		}
		if after = page.Next; after == "" {
			break
		}
	}
	if want := "a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 a10 b0 "; got != want {
		t.Errorf("got %q", got)
	}
	s.expect(404, "DELETE /v1/volumes/b/4294967296", "")
	// A mistyped parameter must not turn into another action.
	s.expect(422, "DELETE /v1/volumes/b/0?forgot=true", "")
	s.expect(422, "POST /v1/jobs/b/rollback?version=1", "")
	s.expect(412, "POST /v1/jobs/b/restart", "", "If-Match", `"7"`)
}
