package queues

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/internal/yamlfile"
)

// The limits of one queue in a file.
const (
	maxResources = 32
	maxNames     = 10_000
	maxWait      = yamlfile.Duration(10 * 365 * 24 * time.Hour)
)

// entry is a queue as the file has it. A pointer tells 0 or [] from a key that is absent.
type entry struct {
	Name           string                      `json:"name"`
	Weight         *float64                    `json:"weight,omitempty"`
	Policy         string                      `json:"policy,omitempty"`
	Min            map[string]yamlfile.Portion `json:"min,omitempty" amounts:"yes"`
	Max            map[string]yamlfile.Portion `json:"max,omitempty" amounts:"yes"`
	MaxTask        map[string]float64          `json:"max_task,omitempty" amounts:"yes"`
	MaxRunningJobs *int                        `json:"max_running_jobs,omitempty"`
	Partitions     *[]string                   `json:"partitions,omitempty"`
	Submit         *[]string                   `json:"submit,omitempty"`
	PreemptAfter   struct {
		Min  *yamlfile.Duration `json:"min,omitempty" want:"a duration such as 30s"`
		Fair *yamlfile.Duration `json:"fair,omitempty" want:"a duration such as 5m"`
	} `json:"preempt_after,omitzero"`
}

// Read reads a queues file in YAML or JSON. The error joins a *yamlfile.Error for each fault.
func Read(filename string, data []byte) (*Tree, error) {
	file := yamlfile.Parse(filename, data)
	var content struct {
		Queues yamlfile.Node `json:"queues"`
	}
	for i, document := range file.Documents() {
		if i > 0 {
			document.Errorf("", "a queues file is one document; put all queues into one list")
			break
		}
		document.Decode(&content)
	}
	var tree *Tree
	if content.Queues != (yamlfile.Node{}) {
		tree = Decode(content.Queues)
	}
	if err := file.Err(); err != nil {
		return nil, err
	}
	if tree == nil {
		// A file that was cut short must not take all queues away.
		return nil, &yamlfile.Error{File: filename, Key: "queues", Cause: `the list is missing; write "queues: []" to have only ` + Default}
	}
	return tree, nil
}

// Decode reads the list under a file's key "queues", and records its faults in
// that file. The tree is of use only if the file has none.
func Decode(list yamlfile.Node) *Tree {
	var nodes []yamlfile.Node
	if list.Decode(&nodes); len(nodes) > MaxQueues {
		list.Errorf("", "has %d queues, and at most %d are allowed", len(nodes), MaxQueues)
		return nil
	}
	var specs []Spec
	for _, node := range nodes {
		var e entry
		node.Decode(&e)
		specs = append(specs, e.spec(node))
	}
	tree, err := Build(specs)
	faults := []error{err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		faults = joined.Unwrap()
	}
	for _, err := range faults {
		if fault, ok := errors.AsType[*Error](err); ok {
			nodes[fault.Index].Errorf(fault.Key, "%s", fault.Cause)
		}
	}
	return tree
}

func (e *entry) spec(n yamlfile.Node) Spec {
	s := Spec{
		Name: FullName(e.Name), Policy: Policy(strings.ToLower(strings.TrimSpace(e.Policy))), MaxRunningJobs: e.MaxRunningJobs,
		Min:         convert(resources(n, "min", e.Min), func(p yamlfile.Portion) Limit { return Limit(p) }),
		Max:         convert(resources(n, "max", e.Max), func(p yamlfile.Portion) Limit { return Limit(p) }),
		MaxTask:     resources(n, "max_task", e.MaxTask),
		Partitions:  names(n, "partitions", e.Partitions, partitionOrAll),
		Submit:      names(n, "submit", e.Submit, func(user string) (string, error) { return user, checkWord(user) }),
		PreemptMin:  wait(n, "preempt_after.min", e.PreemptAfter.Min),
		PreemptFair: wait(n, "preempt_after.fair", e.PreemptAfter.Fair),
	}
	if e.Weight != nil {
		if s.Weight = *e.Weight; s.Weight == 0 {
			n.Errorf("weight", "is 0, and must be from 0.001 to 1000000; to keep a queue from starting jobs, set max_running_jobs: 0")
		}
	}
	if e.Submit != nil && len(*e.Submit) == 0 {
		n.Errorf("submit", `is empty; name the users, write ["*"] for everyone, or leave the key out`)
	}
	return s
}

// resources refuses the names that would make a limit hold for nothing.
func resources[V any](n yamlfile.Node, key string, amounts map[string]V) map[string]V {
	if len(amounts) > maxResources {
		n.Errorf(key, "has %d resources, and at most %d are allowed", len(amounts), maxResources)
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		switch standard := yamlfile.StandardResource(name); {
		case standard != "" && standard != name:
			n.Errorf(yamlfile.Key(key, name), "unknown resource; did you mean %q?", standard)
		case slices.Contains([]string{"weight", "policy", "min", "max", "max_task", "max_running_jobs"}, strings.ToLower(name)):
			n.Errorf(yamlfile.Key(key, name), "the key belongs to the queue, not under %s", key)
		case checkWord(name) != nil || strings.ContainsAny(name, ":;()"):
			n.Errorf(yamlfile.Key(key, name), "is no resource's name; write name: amount, with a space after the colon")
		default:
			continue
		}
		delete(amounts, name)
	}
	if len(amounts) == 0 {
		return nil
	}
	return amounts
}

func convert[From, To any](from map[string]From, one func(From) To) map[string]To {
	if from == nil {
		return nil
	}
	to := make(map[string]To, len(from))
	for name, value := range from {
		to[name] = one(value)
	}
	return to
}

// names gives an empty list for an empty one, as only nil inherits.
func names(n yamlfile.Node, key string, given *[]string, normal func(string) (string, error)) []string {
	if given == nil {
		return nil
	}
	if len(*given) > maxNames {
		n.Errorf(key, "has %d names, and at most %d are allowed", len(*given), maxNames)
		return nil
	}
	list := []string{}
	for i, text := range *given {
		if name, err := normal(text); err != nil {
			n.Errorf(fmt.Sprintf("%s[%d]", key, i), "%v", err)
		} else {
			list = append(list, name)
		}
	}
	return list
}

func partitionOrAll(text string) (string, error) {
	if text == "*" {
		return text, nil
	}
	return PartitionName(text)
}

func wait(n yamlfile.Node, key string, d *yamlfile.Duration) *time.Duration {
	if d != nil && (*d < 0 || *d > maxWait) {
		n.Errorf(key, "is %v, and must be from 0s to %v", *d, maxWait)
		return nil
	}
	return (*time.Duration)(d)
}

// File gives the queues as they were configured, as a queues file in JSON.
func (t *Tree) File() json.RawMessage {
	entries := []entry{}
	for _, s := range t.Specs {
		portion := func(l Limit) yamlfile.Portion { return yamlfile.Portion(l) }
		e := entry{Name: s.Name, Policy: string(s.Policy), Min: convert(s.Min, portion), Max: convert(s.Max, portion), MaxTask: s.MaxTask, MaxRunningJobs: s.MaxRunningJobs}
		e.PreemptAfter.Min, e.PreemptAfter.Fair = (*yamlfile.Duration)(s.PreemptMin), (*yamlfile.Duration)(s.PreemptFair)
		if s.Weight != 0 {
			e.Weight = &s.Weight
		}
		if s.Partitions != nil {
			e.Partitions = &s.Partitions
		}
		if s.Submit != nil {
			e.Submit = &s.Submit
		}
		entries = append(entries, e)
	}
	file, err := json.Marshal(map[string][]entry{"queues": entries})
	if err != nil {
		panic(fmt.Sprintf("valid queues have no JSON: %v", err))
	}
	return file
}
