package queues_test

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/tender/tender/internal/queues"
)

const everyKey = `{"queues":[{"name":"root.shop","weight":2,"policy":"fair","min":{"cpus":4,"mem":8192},"max":{"cpus":"50%","gpus":0,"mem":"12.5%"},` +
	`"max_task":{"cpus":8,"disk":1536},"max_running_jobs":20,"partitions":["gpu","3"],"submit":["ana","Bo"],"preempt_after":{"min":"30s","fair":"5m"}},` +
	`{"name":"root.shop.web","max_running_jobs":0,"partitions":[],"preempt_after":{"min":"0s"}},{"name":"root.lab.a"}]}`

func sampleFile(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile("testdata/queues.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// checkRoundTrips reads a tree back from its file, and from what is stored of it.
func checkRoundTrips(t *testing.T, tree *queues.Tree) {
	t.Helper()
	again, err := queues.Read("f", tree.File())
	if err != nil || !reflect.DeepEqual(again.Specs, tree.Specs) {
		t.Fatalf("%s is read back differently: %v", tree.File(), err)
	}
	var specs []queues.Spec
	stored, err := json.Marshal(tree.Specs)
	if err != nil || json.Unmarshal(stored, &specs) != nil || !reflect.DeepEqual(specs, tree.Specs) {
		t.Fatalf("%s is loaded differently: %v", stored, err)
	}
}

func TestReadEveryKeyHoweverTheFileIsSaved(t *testing.T) {
	clean := sampleFile(t)
	typed := strings.NewReplacer("queues:", "Queues:", "root.shop", "Shop", "policy: fair", "POLICY: Fair", "mem: 8GiB", "Mem: 8 g", "50%", "50 %", "5m", "300 S", ", 3]", ", 3.0]")
	for name, text := range map[string]string{
		"clean": clean, "Windows": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "typed": typed.Replace(clean), "JSON": everyKey,
	} {
		tree, err := queues.Read("f", []byte(text))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := string(tree.File()); got != everyKey {
			t.Errorf("%s: got %s", name, got)
		}
		if !tree.Find("root.shop").MayUse("3") || tree.Find("root.shop.web").MayUse("3") {
			t.Errorf("%s: an empty list must take the parent's partitions away", name)
		}
		checkRoundTrips(t, tree)
	}
}

func TestReadNoQueues(t *testing.T) {
	tree, err := queues.Read("f", []byte("queues: []"))
	if err != nil || tree.Find(queues.Default) == nil || string(tree.File()) != `{"queues":[]}` {
		t.Errorf("got %v, %v", tree, err)
	}
}

func TestReadRefusals(t *testing.T) {
	const a = "queues:\n- name: a\n  "
	deep := "queues:\n"
	for i := range queues.MaxQueues / 2 {
		deep += fmt.Sprintf("- name: q%d.x\n", i)
	}
	for _, c := range []struct{ text, want string }{
		{"", `f: queues: the list is missing`},
		{"queues:\n", `f: queues: the list is missing`},
		{"queue: []", `f:1: queue: unknown key; did you mean "queues"?`},
		{"- name: a", "f:1: expected a mapping"},
		{"queues: {name: a}", "f:1: queues: expected a list"},
		{"queues: [a]", "f:1: queues[0]: expected a mapping"},
		{"queues: []\n---\nqueues: []", "f:3: a queues file is one document"},
		{"queues:\n- weight: 1", "f:2: queues[0].name: "},
		{"queues:\n- name: a\n- name: root.A", "f:3: queues[1].name: the queue is given twice"},
		{a + "weight: 0", "f:3: queues[0].weight: is 0"},
		{a + "weight: -1", "f:3: queues[0].weight: is -1"},
		{a + "wieght: 1", `f:3: queues[0].wieght: unknown key; did you mean "weight"?`},
		{a + "policy: lifo", `f:3: queues[0].policy: is "lifo"`},
		{a + "max: {cpu: 1}", `f:3: queues[0].max.cpu: unknown resource; did you mean "cpus"?`},
		{a + "max:\n    weight: 1", "f:4: queues[0].max.weight: the key belongs to the queue"},
		{a + "max:\n    cpus: 101%", "f:4: queues[0].max.cpus: is 101"},
		{a + "max: {mem: 1GiB%}", "f:3: queues[0].max.mem: expected a percentage"},
		{a + "max: {cpus: 1GiB}", "f:3: queues[0].max.cpus: expected a number"},
		{a + "max: 50%", "f:3: queues[0].max: expected a mapping"},
		{a + "max_task: {cpus: 50%}", "f:3: queues[0].max_task.cpus: expected a number"},
		{a + "max: {cpus: 1}\n- name: a.b\n  min:\n    cpus: 2", "f:6: queues[1].min.cpus: is 2, which is more than the maximum of root.a"},
		{a + "submit: []", "f:3: queues[0].submit: is empty"},
		{a + "submit: [ana bo]", "f:3: queues[0].submit[0]: "},
		{a + "partitions: ['a,b']", "f:3: queues[0].partitions[0]: "},
		{a + "preempt_after: {min: 30}", `f:3: queues[0].preempt_after.min: "30" is not a duration`},
		{a + "preempt_after: {fair: -1s}", "f:3: queues[0].preempt_after.fair: is -1s"},
		{a + "submit: [" + strings.Repeat("a,", 10_001) + "]", "f:3: queues[0].submit: has 10001 names"},
		{"queues: [" + strings.Repeat("{},", queues.MaxQueues+1) + "]", "f:1: queues: has 10001 queues"},
		{deep, "f:5001: queues[4999].name: there are more than 10000 queues"},
	} {
		tree, err := queues.Read("f", []byte(c.text))
		if got := fmt.Sprint(err); tree != nil || !strings.HasPrefix(got, c.want) || strings.Contains(got, "\n") {
			t.Errorf("%.80q: got %s, want only %s", c.text, got, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sampleFile(f))
	f.Add(everyKey)
	f.Add("queues: [&a {name: root, min: {x: 1e-3%}, partitions: ['*', 1e3]}, {<<: *a, name: b}]")
	f.Fuzz(func(t *testing.T, text string) {
		if tree, err := queues.Read("f", []byte(text)); err == nil {
			checkRoundTrips(t, tree)
		} else if strings.ContainsAny(err.Error(), "\x1b\r") {
			t.Errorf("the error has a control character: %q", err)
		}
	})
}
