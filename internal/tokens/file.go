package tokens

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/tender/tender/internal/access"
)

// maxBytes has room for more than 100,000 tokens.
const maxBytes = 16 << 20

// withFile gives use the file's content under a lock, so that neither a reload
// nor another 'tender token' meets half a line.
func withFile(path string, flag, lock int, use func(file *os.File, data []byte, entries []Entry) error) (err error) {
	file, err := os.OpenFile(path, flag, 0o600)
	if errors.Is(err, fs.ErrNotExist) && flag&os.O_CREATE == 0 {
		return fmt.Errorf("there is no token file %s: make it with 'tender token USER --level admin --tokens %[1]s'", path)
	}
	if err != nil {
		return fmt.Errorf("the token file: %w", err)
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := syscall.Flock(int(file.Fd()), lock); err != nil {
		return fmt.Errorf("locking %s: %w", path, err)
	}
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return fmt.Errorf("the token file: %w", err)
	}
	if len(data) > maxBytes {
		return fmt.Errorf("%s is over %d MiB, which no token file is", path, maxBytes>>20)
	}
	entries, err := parse(path, data)
	if err != nil {
		return err
	}
	return use(file, data, entries)
}

// Read returns the file's tokens that have not been revoked, oldest first.
func Read(path string) (all []Entry, err error) {
	err = withFile(path, os.O_RDONLY, syscall.LOCK_SH, func(_ *os.File, _ []byte, entries []Entry) error {
		all = entries
		return nil
	})
	return all, err
}

// Grant adds a new token to the file, which it makes if need be.
func Grant(path string, caller access.Caller, now time.Time) (string, Entry, error) {
	token, entry := New(caller, now)
	line := entry.line()
	if _, err := parseLine(strings.Fields(line)); err != nil {
		return "", Entry{}, err
	}
	err := withFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, syscall.LOCK_EX, func(file *os.File, data []byte, _ []Entry) error {
		if len(data) > 0 && !bytes.HasSuffix(data, []byte("\n")) {
			line = "\n" + line
		}
		if _, err := file.WriteString(line); err != nil {
			return errors.Join(err, file.Truncate(int64(len(data)))) // half a line would stop the next start
		}
		return file.Sync()
	})
	if err != nil {
		return "", Entry{}, err
	}
	return token, entry, nil
}

// Revoke ends the token with that ID, or all tokens of the user of that name, and returns them.
func Revoke(path, idOrUser string) (ended []Entry, err error) {
	err = withFile(path, os.O_RDWR, syscall.LOCK_EX, func(file *os.File, _ []byte, entries []Entry) error {
		for _, entry := range entries {
			if strings.EqualFold(entry.ID(), idOrUser) || strings.EqualFold(entry.User, idOrUser) {
				if _, err := file.WriteAt([]byte(revoked), int64(entry.offset)); err != nil {
					return err
				}
				ended = append(ended, entry)
			}
		}
		if len(ended) == 0 {
			return fmt.Errorf("no token in %s has that ID or user: 'tender token --list' shows them", path)
		}
		return file.Sync()
	})
	return ended, err
}
