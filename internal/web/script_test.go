//go:build ci

package web_test

import (
	"os/exec"
	"testing"
)

func TestTheScriptKeepsToItsTypes(t *testing.T) {
	t.Parallel()
	tsc := exec.CommandContext(t.Context(), "tsc", "--allowJs", "--checkJs", "--strict", "--noEmit", "--skipLibCheck",
		"--target", "es2022", "--module", "es2022", "--lib", "es2022,dom,dom.iterable", "assets/tender.js")
	if out, err := tsc.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
