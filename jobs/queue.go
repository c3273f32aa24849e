package jobs

import (
	"cmp"

	"github.com/tender/tender/internal/queues"
)

const maxPriority = 1_000_000

func (c *checker) queue(name string) string {
	name = cmp.Or(queues.FullName(name), queues.Default)
	if name == queues.Root {
		c.fail("queue", "root holds the other queues and takes no jobs; name one of those, or leave the key out for %s", queues.Default)
	} else if err := queues.CheckName(name); err != nil {
		c.fail("queue", "%v", err)
	}
	return name
}

func (c *checker) partition(text string) string {
	if text == "" {
		return ""
	}
	name, err := queues.PartitionName(text)
	if err != nil {
		c.fail("partition", "%v", err)
	}
	return name
}

func (c *checker) priority(priority int) {
	if priority < -maxPriority || priority > maxPriority {
		c.fail("priority", "is %d, and must be from %d to %d", priority, -maxPriority, maxPriority)
	}
}
