package server

import (
	"fmt"
	"testing"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

// BenchmarkShares reads 10,000 jobs in 1,000 queues. A scrape lets go of the lock many
// times, and holds it longest for about what "queues" takes with "owner".
func BenchmarkShares(b *testing.B) {
	r := start(b, configFor(b, absentMaster(b)))
	name := func(i int) string { return fmt.Sprintf("root.a%d.b%d.c%d", i%10, i/10%10, i/100%10) }
	file := "queues:\n"
	for i := range 1000 {
		file += "- name: " + name(i) + "\n"
	}
	check(b, second(r.SetQueues(b.Context(), operator, []byte(file))))
	specs := make([]jobs.Spec, 10_000)
	for i := range specs {
		specs[i] = jobs.Spec{Name: fmt.Sprint("job", i), Command: "x", Queue: name(i), Owner: fmt.Sprint("user", i%50)}
	}
	check(b, second(r.Apply(b.Context(), operator, specs, nil, false)))
	b.Run("scrape", func(b *testing.B) {
		for b.Loop() {
			check(b, second(r.ShareMetrics(true)))
		}
	})
	b.Run("queues", func(b *testing.B) {
		for b.Loop() {
			check(b, second(r.Queues(client.QueueQuery{Owner: "user1"}, "", maxPage)))
		}
	})
}
