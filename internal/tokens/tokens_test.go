package tokens

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tender/tender/internal/access"
)

var ana = access.Caller{User: "ana", Level: access.Submit}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// known returns the user of each token, or "-".
func known(t *testing.T, path string, tokens ...string) (users string) {
	t.Helper()
	entries, err := Read(path)
	check(t, err)
	for _, token := range tokens {
		if caller, ok := SetOf(entries...).Find(token); ok {
			users += caller.User + " "
		} else {
			users += "- "
		}
	}
	return users
}

func TestGrantAndRevoke(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tokens")
	first, entry, err := Grant(path, ana, time.Now())
	check(t, err)
	text, err := os.ReadFile(path)
	check(t, err)
	info, err := os.Stat(path)
	check(t, err)
	if strings.Contains(string(text), strings.TrimPrefix(first, "tender_")) || info.Mode().Perm() != 0o600 {
		t.Fatalf("mode %v: %s", info.Mode(), text)
	}

	// As an editor might save it.
	check(t, os.WriteFile(path, []byte("\ufeff# staff\r\n\r\n\t"+strings.Replace(strings.TrimSpace(string(text)), "submit", "Submit", 1)), 0o600))
	second, _, err := Grant(path, ana, time.Now())
	check(t, err)
	third, _, err := Grant(path, access.Caller{User: "bo", Level: access.Read}, time.Now())
	check(t, err)
	for _, step := range [][2]string{{entry.ID(), "- ana bo - "}, {"bo", "- ana - - "}, {"ana", "- - - - "}} {
		_, err := Revoke(path, step[0])
		check(t, err)
		if got := known(t, path, first, second, third, ""); got != step[1] {
			t.Errorf("after revoking %s: %q, want %q", step[0], got, step[1])
		}
	}
	if _, err := Revoke(path, "ana"); err == nil {
		t.Error("revoked twice")
	}
}

func TestGrantsAtOnceAreAllKept(t *testing.T) {
	path, tokens := filepath.Join(t.TempDir(), "tokens"), make([]string, 16)
	var granters sync.WaitGroup
	for i := range tokens {
		granters.Go(func() { tokens[i], _, _ = Grant(path, ana, time.Now()) })
	}
	granters.Wait()
	if got := known(t, path, tokens...); got != strings.Repeat("ana ", len(tokens)) {
		t.Error(got)
	}
}

func TestABrokenFileNamesItsLineAndQuotesNothing(t *testing.T) {
	token, entry := New(ana, time.Now())
	good := entry.line()
	for want, line := range map[string]string{
		"expected":   token,
		"same token": strings.Replace(good, granted, revoked, 1),
		"level":      strings.Replace(good, "submit", token, 1),
		"name":       strings.Replace(good, " ana ", " "+token+" ", 1),
		"hash":       fmt.Sprintf("granted ana read sha256:%s 2026-03-01T09:30:00Z", token),
		"time":       good[:strings.LastIndex(good, " ")+1] + token,
	} {
		_, err := parse("f", []byte(good+line))
		if text := fmt.Sprint(err); !strings.HasPrefix(text, "f:2: ") || !strings.Contains(text, want) || strings.Contains(text, token[:12]) {
			t.Errorf("want %q: %v", want, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	_, entry := New(ana, time.Now())
	f.Add([]byte(entry.line()))
	f.Add([]byte("\ufeff#\r\n " + entry.line() + "\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, err := parse("f", data)
		if err != nil {
			return
		}
		data = append([]byte{}, data...)
		for _, entry := range entries {
			copy(data[entry.offset:], revoked)
		}
		if left, err := parse("f", data); err != nil || len(left) > 0 {
			t.Errorf("after revoking all: %v, %v", left, err)
		}
	})
}
