package client_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

func connect(t *testing.T, addr string) *client.Client {
	t.Helper()
	c, err := client.New(addr)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAddresses(t *testing.T) {
	addr, stop := startServer()
	defer stop()
	for _, spelling := range []string{addr, addr + "/", strings.TrimPrefix(addr, "http://")} {
		if status, err := connect(t, spelling).Status(t.Context()); err != nil || status.Version != "embedded" {
			t.Errorf("%s: %+v, %v", spelling, status, err)
		}
	}
	for _, bad := range []string{"", "http://", "ftp://x", "x:port", "http://x?y=1", "two words"} {
		if _, err := client.New(bad); err == nil {
			t.Errorf("New(%q) succeeded", bad)
		}
	}
}

func TestListsHaveEveryPage(t *testing.T) {
	addr, stop := startServer()
	defer stop()
	c := connect(t, addr)
	specs := make([]jobs.Spec, 1001)
	for i := range specs {
		specs[i] = jobs.Spec{Name: fmt.Sprintf("job%04d", i), Command: "true", OnDemand: true}
	}
	if _, err := c.Apply(t.Context(), specs); err != nil {
		t.Fatal(err)
	}
	all, err := c.Jobs(t.Context())
	if err != nil || len(all) != len(specs) {
		t.Fatalf("%d jobs, %v", len(all), err)
	}
	for i, job := range all {
		if job.Name != specs[i].Name {
			t.Fatalf("job %d is %s", i, job.Name)
		}
	}
}

func TestANameStaysOneSegment(t *testing.T) {
	addr, stop := startServer()
	defer stop()
	c := connect(t, addr)
	if _, err := c.Apply(t.Context(), []jobs.Spec{{Name: "web", Command: "true", OnDemand: true}}); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"", ".", "..", "web/why", "../jobs/web", "web?x", "web#x", "w%65b"} {
		job, err := c.Job(t.Context(), name)
		if problem, ok := errors.AsType[*client.Problem](err); !ok || problem.Status != http.StatusNotFound {
			t.Errorf("Job(%q) = %+v, %v; want 404", name, job, err)
		}
	}
}

func TestAnotherKindOfServerIsNoSuccess(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusFound, http.StatusNotFound} {
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/login")
			w.WriteHeader(status)
			fmt.Fprint(w, "<html>")
		}))
		err := connect(t, other.URL).Delete(t.Context(), "web")
		if err == nil || !strings.Contains(err.Error(), "not as a Tender server") {
			t.Errorf("status %d: %v", status, err)
		}
		other.Close()
	}
}

func TestWritesAtAnotherVersionAreRefused(t *testing.T) {
	addr, stop := startServer()
	defer stop()
	c, err := client.New(addr)
	if err != nil {
		t.Fatal(err)
	}
	ctx, web, stale := t.Context(), jobs.Spec{Name: "web", Command: "serve"}, client.IfVersion(7)
	if _, err := c.Put(ctx, web); err != nil {
		t.Fatal(err)
	}
	for name, err := range map[string]error{
		"put": second(c.Put(ctx, web, stale)), "scale": second(c.Scale(ctx, "web", 2, stale)), "delete": c.Delete(ctx, "web", stale),
		"restart": second(c.Restart(ctx, "web", stale)), "rollback": second(c.Rollback(ctx, "web", 1, stale)), "promote": second(c.Promote(ctx, "web", stale)),
		"pause": second(c.Pause(ctx, "web", stale)), "resume": second(c.Resume(ctx, "web", stale)),
	} {
		if problem, ok := errors.AsType[*client.Problem](err); !ok || problem.Status != http.StatusPreconditionFailed {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := c.Apply(ctx, []jobs.Spec{web}, stale); err == nil {
		t.Error("Apply has ignored IfVersion")
	}
}

func second[T any](_ T, err error) error { return err }
