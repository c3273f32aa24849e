package main

import (
	"strings"
	"testing"
)

func TestImportWritesOnlyWhatItShould(t *testing.T) {
	const (
		clean   = `{"id": "a", "cmd": "x"}`
		noted   = `{"id": "a", "cmd": "x", "\u001b[2J": 1}`
		refused = `[{"id": "a", "cmd": "x"}, {"id": "b"}]`
	)
	for _, c := range []struct {
		args, stdin    string
		status         int
		stdout, stderr string // how they start
	}{
		{"marathon --strict -", clean, 0, "name: a\n", ""},
		{"marathon -o json -", clean, 0, "[\n  {\n    \"name\": \"a\"", ""},
		{"marathon -", noted, 0, "name: a\n", `note: standard input:1: "\x1b[2J": left out: unknown key`},
		{"marathon --strict -", noted, 1, "", "note: "},
		{"marathon -", refused, 1, "", "refused: standard input:1: [1]: "},
		{"marathon --partial -", refused, 0, "name: a\n", "refused: "},
		{"marathon --partial -", `{"id": "b"}`, 1, "", "refused: "},
		{"chronos -", "[]", 1, "", "tender: the files define no job"},
		{"fair-scheduler -", "<allocations/>", 0, "queues:\n", ""},
		{"fair-scheduler -o json -", "<allocations/>", 0, "{\n  \"queues\": [", ""},
		{"aurora -", clean, 2, "", "tender: unknown format"},
		{"marathon -o table -", clean, 2, "", "tender: unknown output format"},
	} {
		var out, errs strings.Builder
		root := newRoot()
		root.SetArgs(strings.Fields("import " + c.args))
		root.SetIn(strings.NewReader(c.stdin))
		root.SetOut(&out)
		root.SetErr(&errs)
		starts := func(got, want string) bool { return strings.HasPrefix(got, want) && (got == "") == (want == "") }
		if status := execute(root); status != c.status || !starts(out.String(), c.stdout) || !starts(errs.String(), c.stderr) {
			t.Errorf("%s < %s: status %d, wrote %q and %q", c.args, c.stdin, status, out.String(), errs.String())
		}
	}
}
