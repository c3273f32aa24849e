package jobs

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tender/tender/internal/yamlfile"
)

// Template is text in which ${NAME} stands for a variable that Tender sets, ${NAME+1} and
// ${NAME-1} for sums with one that is a number, and $$ for a dollar sign. There is also
// ${LAUNCH_MS}, the time of the task's launch in milliseconds since 1970.
type Template string

// Expand returns the text, with what value gives for each variable.
func (t Template) Expand(value func(name string) string) string {
	text, _ := t.expand(func(name string, add int64) string {
		text := value(name)
		if add == 0 {
			return text
		}
		number, _ := strconv.ParseInt(text, 10, 64) // Normalize lets only numbers be added to
		return strconv.FormatInt(number+add, 10)
	})
	return text
}

func (t Template) expand(value func(name string, add int64) string) (text string, ok bool) {
	var all strings.Builder
	for rest := string(t); ; {
		plain, after, found := strings.Cut(rest, "$")
		if all.WriteString(plain); !found {
			return all.String(), true
		}
		if rest, found = strings.CutPrefix(after, "$"); found {
			all.WriteByte('$')
			continue
		}
		var name string
		if name, rest, found = strings.Cut(after, "}"); !found || !strings.HasPrefix(name, "{") {
			return "", false
		}
		var add int64
		name = name[1:]
		if sign := strings.IndexAny(name, "+-"); sign >= 0 {
			var err error
			if add, err = strconv.ParseInt(name[sign:], 10, 32); err != nil {
				return "", false
			}
			name = name[:sign]
		}
		if rest == "" && all.Len() == 0 { // most templates only rename a variable, which needs no copy
			return value(name, add), true
		}
		all.WriteString(value(name, add))
	}
}

func (c *checker) taskEnv(s Spec) map[string]Template {
	if len(s.TaskEnv) == 0 {
		return nil
	}
	// Each use is work at every launch, and can stand for far more text than it takes.
	const mostUses = 5000
	ofPorts, uses := portVariables(s.Ports), 0
	for _, name := range slices.Sorted(maps.Keys(s.TaskEnv)) {
		key := yamlfile.Key("task_env", name)
		_, inEnv := s.Env[name]
		_, inSecrets := s.Secrets[name]
		if c.variable(key, name); inEnv || inSecrets {
			c.fail(key, "env or secrets sets this variable too; remove one of them")
		} else if isOwn(name) && name != "HOST" {
			c.fail(key, "Tender sets this variable itself; choose another name")
		}
		c.text(key, string(s.TaskEnv[name]))
		_, ok := s.TaskEnv[name].expand(func(used string, add int64) string {
			switch uses++; {
			case uses == mostUses+1:
				c.fail("task_env", "uses variables more than %d times; do such work in the command", mostUses)
			case used == "LAUNCH_MS":
			case !ofPorts[used] && !slices.Contains(ownVariables, used) || used == "TENDER_RUN" && s.Kind != Batch:
				c.fail(key, "%.60q is not a variable that Tender sets for this job, such as HOST, TENDER_INSTANCE or those of its ports", used)
			case add != 0 && !ofPorts[used] && !slices.Contains([]string{"TENDER_VERSION", "TENDER_INSTANCE", "TENDER_INSTANCES", "TENDER_ATTEMPT", "TENDER_RUN"}, used):
				c.fail(key, "%s is not a number, so nothing can be added to it", used)
			}
			return ""
		})
		if !ok {
			c.fail(key, "%.60q has a $ that starts none of ${NAME}, ${NAME+1} and $$; write $$ for a dollar sign", s.TaskEnv[name])
		}
	}
	return maps.Clone(s.TaskEnv)
}
