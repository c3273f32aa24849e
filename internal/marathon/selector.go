package marathon

import (
	"regexp"
	"slices"
	"strings"
)

// selector asks for a label, with one of some values or with none of them.
type selector struct {
	label  string
	values []string
	among  bool
}

func (s selector) matches(labels map[string]string) bool {
	value, has := labels[s.label]
	return has && slices.Contains(s.values, value) == s.among
}

const term = `(?:\\.|[-\w.])+`

var (
	oneSelector = regexp.MustCompile(`^\s*(` + term + `)(?:\s*(==|!=)\s*(` + term + `)|\s+(in|notin)\s*\(\s*(` + term + `(?:\s*,\s*` + term + `)*)?\s*\))?\s*(?:,|$)`)
	oneTerm     = regexp.MustCompile(term)
	escaped     = regexp.MustCompile(`\\(.)`)
)

func parseSelectors(text string) (all []selector, err error) {
	for rest := strings.TrimSpace(text); rest != ""; {
		parts := oneSelector.FindStringSubmatch(rest)
		if parts == nil {
			return nil, invalid("label", `cannot read %.60q; write such as a, b==1, c!=2, d in (3,4), e notin (5), with \ before any sign but "-", "_" and "."`, rest)
		}
		s := selector{label: escaped.ReplaceAllString(parts[1], "$1"), among: parts[2] == "==" || parts[4] == "in"}
		for _, value := range oneTerm.FindAllString(parts[3]+parts[5], -1) {
			s.values = append(s.values, escaped.ReplaceAllString(value, "$1"))
		}
		all, rest = append(all, s), rest[len(parts[0]):]
	}
	return all, nil
}
