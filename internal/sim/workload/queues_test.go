package workload

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tender/tender/internal/queues"
)

func TestYarnQueuesExistByImplication(t *testing.T) {
	var text string
	for _, queue := range []string{"Shop", "root.lab", "lab.a b", "", "root", "default.x", "given"} {
		text += fmt.Sprintf(`{"job.queue.name": %q, "job.user": "Ana B", "job.tasks": [{"duration.ms": 1, "container.host": "h"}]}`, queue)
	}
	given, err := queues.Read("queues", []byte("queues: [{name: shop, weight: 3}, {name: given.child}]"))
	if err != nil {
		t.Fatal(err)
	}
	w, err := ReadWithQueues("jobs", strings.NewReader(text), "", nil, given)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, j := range w.Jobs {
		got = append(got, fmt.Sprint(j.Spec.Queue, ":", w.Queues.Find(j.Spec.Queue).Weight))
	}
	const want = "[root.shop:3 root.lab.default:1 root.lab.a-b:1 root.default:1 root.default:1 root.default-x:1 root.given.default:1]"
	if fmt.Sprint(got) != want || w.Jobs[0].Spec.Owner != "Ana-B" {
		t.Errorf("got %v, owned by %s", got, w.Jobs[0].Spec.Owner)
	}
	for _, note := range []string{"queue is renamed, as its name is not valid: 2", "--queues lacks", "go to its child default"} {
		if !strings.Contains(fmt.Sprint(w.Notes), note) {
			t.Errorf("%q is not among the notes %q", note, w.Notes)
		}
	}
}
