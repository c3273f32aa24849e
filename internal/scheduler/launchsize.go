package scheduler

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/jobs"
)

const (
	// longestArgument is what Linux allows one argument or variable of a process: 128 KiB,
	// less some room for what Tender and Mesos add.
	longestArgument = 120 << 10
	// variableFrame is the JSON around the name and value of a variable.
	variableFrame = len(`{"name":,"type":"VALUE","value":},`)
)

// checkLaunchSize refuses a job whose process no agent could start. Docker is given each argument and
// variable apart. Mesos's own containerizer hands all of them to its launcher as one, in JSON that
// holds each variable twice and each secret three times.
func (c *Core) checkLaunchSize(j *job, spec *jobs.Spec, cause string) error {
	// A job whose secret has outgrown the limit can still be scaled down, or otherwise keep its tasks as they are.
	if j != nil && cause != causeRestart && spec.Fingerprint() == j.newest.spec.Fingerprint() && *spec.Instances <= *j.newest.spec.Instances {
		return nil
	}
	var longest, total int
	for _, arg := range slices.Concat([]string{spec.Command}, spec.Args, spec.ImageArgs, spec.DockerOptions) {
		longest, total = max(longest, len(arg)), total+len(strconv.Quote(arg))
	}
	count := func(name, value string) {
		longest, total = max(longest, len(name)+len(value)), total+2*(variableFrame+len(name)+len(strconv.Quote(value)))
	}
	for name, value := range spec.Env {
		count(name, value)
	}
	for name, value := range spec.TaskEnv {
		count(name, string(value))
	}
	for name, secret := range spec.Secrets {
		if record := c.secrets.byKey[records.SecretKey{Owner: spec.Owner, Name: secret}]; record != nil {
			total += 3 * (variableFrame + len(name) + len(record.Sealed)) // about as long as in the clear
		}
	}
	switch {
	case longest > longestArgument:
		return fmt.Errorf("an argument or variable has %d KiB, and an agent starts no task with one of over %d; put large data in a file to fetch",
			longest>>10, longestArgument>>10)
	case total > longestArgument && !c.usesDocker(spec):
		return fmt.Errorf("the command, twice the variables and three times the secrets make %d KiB, and Mesos's own containerizer starts no task with over %d; put large data in a file to fetch",
			total>>10, longestArgument>>10)
	}
	return nil
}
