// Package tokens keeps the file that says who may call the API. It has a line
// for each token, and holds only the token's hash:
//
//	granted ana submit sha256:9f86d0… 2026-03-01T09:30:00Z
package tokens

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/tender/tender/internal/access"
)

// A line starts with one of these. They are equally long, so that revoking is
// one small write in place, which keeps the file's owner, mode and mounts.
const granted, revoked = "granted", "revoked"

const hashPrefix = "sha256:"

// A token has 130 random bits, so a hash without salt or stretching hides it.
type hash [sha256.Size]byte

// Entry is what the file knows of a token.
type Entry struct {
	access.Caller
	Created time.Time
	hash    hash
	offset  int // of the word "granted" in the file
}

// ID names the token without giving it away.
func (e Entry) ID() string { return hex.EncodeToString(e.hash[:6]) }

func (e Entry) line() string {
	return fmt.Sprintf("%s %s %s %s%x %s\n", granted, e.User, e.Level, hashPrefix, e.hash, e.Created.UTC().Format(time.RFC3339))
}

// New makes a token for a caller.
func New(caller access.Caller, now time.Time) (token string, entry Entry) {
	token = "tender_" + rand.Text()
	return token, Entry{Caller: caller, Created: now, hash: sha256.Sum256([]byte(token))}
}

// Set finds the caller of a token.
type Set map[hash]access.Caller

// SetOf returns the set of the entries.
func SetOf(entries ...Entry) Set {
	set := make(Set, len(entries))
	for _, entry := range entries {
		set[entry.hash] = entry.Caller
	}
	return set
}

// Find returns whose token it is. The time it takes depends only on the hash.
func (s Set) Find(token string) (access.Caller, bool) {
	caller, ok := s[sha256.Sum256([]byte(token))]
	return caller, ok
}

var userName = regexp.MustCompile(`^[a-z0-9][a-z0-9._@-]{0,63}$`)

// CheckUser refuses a name that cannot own a job.
func CheckUser(name string) error {
	if !userName.MatchString(name) {
		return errors.New(`a user's name has 1 to 64 lower-case letters, digits, ".", "_", "@" and "-", and starts with a letter or digit`)
	}
	return nil
}

// parse returns the tokens that are in force. Its errors never quote the file,
// into which somebody may have pasted a token.
func parse(path string, data []byte) ([]Entry, error) {
	var entries []Entry
	lineOf := map[hash]int{}
	text := bytes.TrimPrefix(data, []byte("\ufeff"))
	number, end := 0, len(data)-len(text)
	for line := range strings.Lines(string(text)) {
		number, end = number+1, end+len(line)
		fields := strings.Fields(line)
		if len(fields) == 0 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		entry, err := parseLine(fields)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, number, err)
		}
		if first, twice := lineOf[entry.hash]; twice {
			return nil, fmt.Errorf("%s:%d: the same token is on line %d; keep one of them", path, number, first)
		}
		lineOf[entry.hash] = number
		if strings.EqualFold(fields[0], granted) {
			entry.offset = end - len(line) + strings.Index(line, fields[0])
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

func parseLine(fields []string) (entry Entry, err error) {
	if len(fields) != 5 || !strings.EqualFold(fields[0], granted) && !strings.EqualFold(fields[0], revoked) {
		return entry, errors.New(`expected "granted USER LEVEL sha256:HASH TIME", as 'tender token' writes it`)
	}
	entry.User = fields[1]
	if err := CheckUser(entry.User); err != nil {
		return entry, err
	}
	if entry.Level, err = access.ParseLevel(fields[2]); err != nil {
		return entry, errors.New("the level is not read, submit or admin")
	}
	digits, prefixed := strings.CutPrefix(strings.ToLower(fields[3]), hashPrefix)
	sum, err := hex.DecodeString(digits)
	if !prefixed || err != nil || len(sum) != len(entry.hash) {
		return entry, errors.New(`the hash is not "sha256:" and 64 hexadecimal digits`)
	}
	entry.hash = hash(sum)
	if entry.Created, err = time.Parse(time.RFC3339, strings.ToUpper(fields[4])); err != nil {
		return entry, errors.New("the time is not like 2026-03-01T09:30:00Z")
	}
	return entry, nil
}
