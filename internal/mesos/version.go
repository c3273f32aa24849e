package mesos

import "fmt"

// oldestMinor makes 1.5 the oldest Mesos that Tender works with. It is the first to say TASK_GONE of a
// task that an agent does not have, to tell of tasks that return from a partition, and to serve a
// sandbox by its virtual path.
const oldestMinor = 5

// checkVersion refuses a master that is certainly too old. Masters have stated their version
// since 1.1, so a lower or an unreadable one is a fork's own, which gets the benefit of the doubt.
func checkVersion(version string) error {
	var minor int
	if n, _ := fmt.Sscanf(version, "1.%d", &minor); n == 1 && minor >= 1 && minor < oldestMinor {
		return fmt.Errorf("it runs Mesos %.40q, and Tender needs 1.%d or later: upgrade the masters and agents", version, oldestMinor)
	}
	return nil
}
