package jobs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/offers"
)

// The limits of one job.
const (
	// MaxBytes is the size of the largest normalized spec as JSON.
	MaxBytes     = 1 << 20
	MaxInstances = 1_000_000
)

const maxName = 128

// Normalize returns the spec with its defaults filled in, and with one spelling
// for each value. The result shares no memory with s.
// If the spec is invalid, the error lists its faults.
func (s Spec) Normalize() (Spec, error) {
	return s.normalize(func(key string) bool {
		return slices.ContainsFunc(keys, func(k specKey) bool { return k.name == key && !k.of(&s).IsZero() })
	})
}

func (s Spec) normalize(given func(key string) bool) (Spec, error) {
	var c checker
	c.name("name", s.Name)
	s.Kind = c.kind(s.Kind, given)
	s.Args = c.command(s.Command, s.Args, s.Image)
	c.image(s.Image)
	s.ImageArgs = c.imageArgs(s)
	s.DockerOptions = c.dockerOptions(s.DockerOptions)
	c.needImage(s)
	s.Volumes = c.volumes(s)
	s.Network = c.network(s)
	s.Instances = c.instances(s.Instances, s.Kind)
	s.Resources = c.resources(s.Resources)
	s.Ports = c.ports(s.Ports)
	s.Role = c.role(s.Role, s.ReservedOnly)
	s.Env = c.env(s.Env, s.Ports)
	s.Secrets = c.secrets(s.Secrets, s.Env, s.Ports)
	s.TaskEnv = c.taskEnv(s)
	s.Fetch = c.fetch(s.Fetch)
	c.word("user", s.User)
	s.Labels = c.labels(s.Labels)
	s.Constraints = c.constraints(s.Constraints)
	s.Placement = c.placement(s.Placement, s.Kind)
	s.KillGrace = c.duration("kill_grace", s.KillGrace, 10*time.Second)
	s.ReplaceAfter = c.duration("replace_after", s.ReplaceAfter, 5*time.Minute)
	c.owner(s.Owner)
	s.Queue = c.queue(s.Queue)
	c.priority(s.Priority)
	s.Partition = c.partition(s.Partition)
	if s.Kind == Service {
		s.Health = c.health(s.Health, s.Ports)
		s.Rollout = c.rollout(s.Rollout, s.Persistent != nil)
		s.LeaveDelay = c.duration("leave_delay", s.LeaveDelay, 2*time.Second)
		s.Persistent = c.persistent(s)
		s.Shuffle = shuffle(s.Shuffle)
	}
	if s.Kind == Batch {
		c.batch(&s, given)
	}
	c.size(s)
	if len(c.faults) > 0 {
		return Spec{}, errors.Join(c.faults...)
	}
	return s, nil
}

// checker collects a spec's faults. Each of its methods checks one key, and
// returns a fresh copy of the value in its normal form.
type checker struct{ faults []error }

// full keeps one fault more than a file lists, so that the list can say that there are more.
func (c *checker) full() bool { return len(c.faults) > yamlfile.MaxErrors }

func (c *checker) fail(key, format string, args ...any) {
	if !c.full() {
		c.faults = append(c.faults, &Error{Key: key, Cause: fmt.Sprintf(format, args...)})
	}
}

// text refuses what neither JSON nor a process's arguments can carry.
func (c *checker) text(key, text string) {
	if !utf8.ValidString(text) {
		c.fail(key, "the text is not UTF-8")
	} else if strings.Contains(text, "\x00") {
		c.fail(key, "the text must not hold a NUL byte")
	}
}

// word checks text that names something outside the job.
func (c *checker) word(key, text string) {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		c.fail(key, "%.60q must be UTF-8 without spaces or control characters", text)
	}
}

func choose[T ~string](c *checker, key string, value T, allowed ...T) T {
	lower := T(strings.ToLower(string(value)))
	if !slices.Contains(allowed, lower) {
		c.fail(key, "%.60q is not one of %q", value, allowed)
	}
	return lower
}

var validName = regexp.MustCompile(`^[a-z0-9_.-]+$`)

func (c *checker) name(key, name string) {
	switch {
	case name == "":
		c.fail(key, "a job needs a name")
	case !validName.MatchString(name):
		c.fail(key, `%.60q may hold only lower-case letters, digits, "-", "_" and "."`, name)
	case len(name) > maxName:
		c.fail(key, "has %d characters, and at most %d are allowed", len(name), maxName)
	case name == "." || name == "..":
		c.fail(key, "%q cannot be part of a URL or a path; choose another name", name)
	}
}

func (c *checker) kind(kind Kind, given func(key string) bool) Kind {
	if kind == "" && slices.ContainsFunc(keys, func(k specKey) bool { return k.only == Batch && given(k.name) }) {
		kind = Batch
	}
	kind = choose(c, "kind", cmp.Or(kind, Service), Service, Batch)
	for _, k := range keys {
		if k.only != "" && k.only != kind && (kind == Service || kind == Batch) && given(k.name) {
			c.fail(k.name, "is only for jobs of kind %s; remove it, or change the kind", k.only)
		}
	}
	return kind
}

func (c *checker) command(command string, args []string, image string) []string {
	switch {
	case command != "" && len(args) > 0:
		c.fail("args", "a job has either command or args, not both")
	case len(args) > 0 && args[0] == "":
		c.fail("args[0]", "the program's name is empty")
	case len(args) == 0 && strings.TrimSpace(command) == "" && (image == "" || command != ""):
		c.fail("command", "a job needs a command, args or an image")
	}
	c.text("command", command)
	for i, arg := range args {
		c.text(fmt.Sprintf("args[%d]", i), arg)
	}
	return append([]string(nil), args...)
}

func (c *checker) instances(given *int, kind Kind) *int {
	n, least := *cmp.Or(given, new(1)), 0
	if kind == Batch {
		least = 1
	}
	if n < least || n > MaxInstances {
		c.fail("instances", "is %d, and must be from %d to %d", n, least, MaxInstances)
	}
	return &n
}

func (c *checker) role(role string, reservedOnly bool) string {
	if role == "" || role == "*" {
		if reservedOnly {
			c.fail("reserved_only", `needs a role other than "*", as nothing is reserved without one`)
		}
		return ""
	}
	const longest = 1024
	before := len(c.faults)
	if c.word("role", role); len(c.faults) > before {
		return role
	}
	if len(role) > longest {
		c.fail("role", "has %d bytes, and at most %d are allowed", len(role), longest)
	} else if err := offers.CheckRole(role); err != nil {
		c.fail("role", "%v", err)
	}
	return role
}

func (c *checker) owner(owner string) {
	if len(owner) > maxName {
		c.fail("owner", "has %d bytes, and at most %d are allowed", len(owner), maxName)
	} else {
		c.word("owner", owner)
	}
}

func (c *checker) fetch(files []Fetch) []Fetch {
	var normal []Fetch
	for i, file := range files {
		key := fmt.Sprintf("fetch[%d].uri", i)
		scheme, rest, remote := strings.Cut(file.URI, "://")
		_, path, _ := strings.Cut(rest, "/")
		// The cases from the third on are those that Mesos's fetcher fails a task for.
		switch {
		case strings.TrimSpace(file.URI) == "":
			c.fail(key, "a file to fetch needs a uri")
		case !utf8.ValidString(file.URI) || strings.ContainsFunc(file.URI, unicode.IsControl):
			c.fail(key, "%.60q must be UTF-8 without control characters", file.URI)
		case strings.ContainsAny(file.URI, `\'`):
			c.fail(key, `Mesos does not fetch a uri that holds \ or '; in a URL write %%5C or %%27`)
		case remote && len(scheme) > 1 && path == "":
			c.fail(key, "%.60q names no file; add its path", file.URI)
		case slices.Contains([]string{"http", "https", "ftp", "ftps"}, scheme) && strings.HasSuffix(path, "/") && file.Output == "":
			c.fail(key, "%.60q ends without a file's name; give one as output", file.URI)
		case scheme == "file" && remote && !strings.HasPrefix(strings.TrimPrefix(rest, "localhost"), "/"):
			c.fail(key, "%.60q must hold an absolute path, as in file:///opt/app.tgz", file.URI)
		}
		if file.Output != "" {
			file.Output = c.output(fmt.Sprintf("fetch[%d].output", i), file.Output)
		}
		file.Extract = new(file.Extract == nil || *file.Extract)
		normal = append(normal, file)
	}
	return normal
}

// Mesos itself lets ".." lead out of the sandbox.
func (c *checker) output(key, name string) string {
	if name = c.path(key, name); strings.HasPrefix(name, "/") || name == "." {
		c.fail(key, "%.60q must name a file in the sandbox, such as conf/app.yaml", name)
	}
	return name
}

func (c *checker) placement(placement Placement, kind Kind) Placement {
	if placement == "" && kind == Batch {
		return Pack
	}
	return choose(c, "placement", cmp.Or(placement, Spread), Spread, Pack)
}

func shuffle(given *bool) *bool {
	if given == nil || *given {
		return nil
	}
	return new(false)
}

func (c *checker) duration(key string, given *Duration, standard time.Duration) *Duration {
	// The bound keeps a time plus a duration within 64 bits of nanoseconds.
	const longest = Duration(10 * 365 * 24 * time.Hour)
	d := *cmp.Or(given, new(Duration(standard)))
	if d < 0 || d > longest {
		c.fail(key, "is %v, and must be from 0s to %v", d, longest)
	}
	return &d
}

// span is a duration for which 0s would make no sense.
func (c *checker) span(key string, given *Duration, standard time.Duration) *Duration {
	if given != nil && *given < Duration(time.Millisecond) {
		c.fail(key, "is %v, and must be at least 1ms", *given)
		return new(Duration(standard))
	}
	return c.duration(key, given, standard)
}

func (c *checker) size(s Spec) {
	// Only an amount that is no number fails to encode, and that has been reported.
	if encoded, err := json.Marshal(s); err == nil && len(encoded) > MaxBytes {
		cause := fmt.Sprintf("the job is %d bytes as JSON, and at most %d (1 MiB) are allowed; put large data in a file to fetch", len(encoded), MaxBytes)
		c.faults = append(c.faults, &Error{Cause: cause, TooLarge: true})
	}
}
