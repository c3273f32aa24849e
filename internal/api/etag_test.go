package api_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/tender/tender/client"
)

func TestAWriteIsAnsweredWithItsOwnVersion(t *testing.T) {
	s := withoutMaster(t)
	s.expect(201, "PUT /v1/jobs/web", `{"command":"a"}`)
	var writers sync.WaitGroup
	for n := 2; n < 50; n++ {
		writers.Go(func() {
			route, body := "PUT /v1/jobs/web", fmt.Sprintf(`{"command":"a","instances":%d}`, n)
			if n%2 == 0 {
				route, body = "POST /v1/jobs/web/scale", fmt.Sprintf(`{"instances":%d}`, n)
			}
			reply := s.send(route, body)
			if job := decode[client.Job](t, reply); job.Pending != n || reply.Header().Get("ETag") != fmt.Sprintf(`"%d"`, job.Version) {
				t.Errorf("%s %s: version %d with %d instances", route, body, job.Version, job.Pending)
			}
		})
	}
	writers.Wait()
}
