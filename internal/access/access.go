// Package access says who makes a request, and how much that caller may do.
package access

import (
	"fmt"
	"slices"
	"strings"
)

// Level is how much a token allows. Each level includes those before it.
type Level string

// The levels.
const (
	Read   Level = "read"   // look at everything but others' logs and secrets
	Submit Level = "submit" // change one's own jobs and secrets
	Admin  Level = "admin"  // everything
)

var levels = []Level{Read, Submit, Admin}

// ParseLevel reads a level's name, in any letter case.
func ParseLevel(text string) (Level, error) {
	level := Level(strings.ToLower(text))
	if !slices.Contains(levels, level) {
		return "", fmt.Errorf("%.20q is not a level; use read, submit or admin", text)
	}
	return level, nil
}

// Includes reports whether l allows all that other does. It is false if either is no level.
func (l Level) Includes(other Level) bool {
	needed := slices.Index(levels, other)
	return needed >= 0 && slices.Index(levels, l) >= needed
}

// Caller is who makes a request. The zero Caller may do nothing.
type Caller struct {
	User  string
	Level Level
}
