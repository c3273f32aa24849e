package workload

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tender/tender/internal/queues"
)

var (
	notInQueue = regexp.MustCompile(`[^a-z0-9_-]+`)
	notInOwner = regexp.MustCompile(`[^\pL\pN\pP\pS]+`)
)

// queueName makes a valid name of a YARN queue's.
func (t *trace) queueName(given string) string {
	const longest = 64
	wanted := cmp.Or(queues.FullName(given), queues.Default)
	name := strings.Replace(wanted, queues.Default+".", queues.Default+"-", 1)
	parts := strings.SplitN(name, ".", queues.MaxDepth) // which leaves room for a child
	for i, part := range parts {
		part = notInQueue.ReplaceAllString(part, "-")
		parts[i] = cmp.Or(part[:min(len(part), longest)], "-")
	}
	if name = strings.Join(parts, "."); name == queues.Root {
		return queues.Default
	}
	if name != wanted {
		t.count("jobs whose queue is renamed, as its name is not valid")
	}
	return name
}

func ownerName(user string) string {
	return fmt.Sprintf("%.32s", notInOwner.ReplaceAllString(user, "-")) // at most 128 bytes
}

// implyQueues adds the jobs' queues to those given, which may be nil.
func (t *trace) implyQueues(given *queues.Tree) (*queues.Tree, error) {
	var specs []queues.Spec
	if given != nil {
		specs = slices.Clone(given.Specs)
	}
	added := map[string]bool{queues.Default: true}
	// Jobs whose queue turns out to have children move down, to a queue that may be new too.
	for {
		for i := range t.jobs {
			if name := t.jobs[i].Spec.Queue; !added[name] && (given == nil || given.Find(name) == nil) {
				added[name], specs = true, append(specs, queues.Spec{Name: name})
				if given != nil {
					t.count("queues that --queues lacks, added with the default settings")
				}
			}
		}
		tree, err := queues.Build(specs)
		if err != nil {
			return nil, t.errorf(0, "%v", err)
		}
		moved := false
		for i := range t.jobs {
			if spec := &t.jobs[i].Spec; len(tree.Find(spec.Queue).Children) > 0 {
				spec.Queue, moved = spec.Queue+".default", true
				t.remark("jobs in a queue that has children go to its child default")
			}
		}
		if !moved {
			return tree, nil
		}
	}
}
