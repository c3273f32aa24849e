// Package secrets encrypts secrets for the store, with AES-256-GCM and a key
// that lives in a file of its own.
package secrets

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tender/tender/internal/records"
)

// KeyBytes is the size of a key.
const KeyBytes = 32

// Key seals and opens secrets. It is safe for concurrent use.
type Key struct {
	aead cipher.AEAD
	// Exposed says that every user of the machine may read the key's file.
	Exposed bool
}

// Load reads a key file. If there is none, the error matches fs.ErrNotExist.
func Load(path string) (*Key, error) {
	raw, exposed, err := ReadFile(path, "secrets")
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(raw)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	return &Key{aead: aead, Exposed: exposed}, nil
}

// ReadFile returns the key for a purpose from a file of 64 hexadecimal digits,
// and whether every user of the machine may read that.
func ReadFile(path, purpose string) (raw []byte, exposed bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, false, fmt.Errorf("the key for %s: %w", purpose, err)
	}
	defer file.Close()
	info, statErr := file.Stat()
	text, err := io.ReadAll(io.LimitReader(file, 4096))
	if err := errors.Join(statErr, err); err != nil {
		return nil, false, fmt.Errorf("the key for %s: %w", purpose, err)
	}
	raw, err = hex.DecodeString(strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")))
	if err != nil || len(raw) != KeyBytes {
		return nil, false, fmt.Errorf("%s is no key for %s: one has %d hexadecimal digits, as 'openssl rand -hex %d' prints", path, purpose, 2*KeyBytes, KeyBytes)
	}
	return raw, info.Mode().Perm()&0o004 != 0, nil
}

// LoadFor is Load for the secrets that are stored in dir. It refuses a key that
// cannot open them: tasks would fail one by one instead. With neither secrets
// nor a file, it returns nil.
func LoadFor(path, dir string, stored []records.Secret) (*Key, error) {
	key, err := Load(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && len(stored) == 0:
		return nil, nil
	case missing:
		return nil, fmt.Errorf("the store in %s holds secrets, and their key %s is missing: put it back, or name it with --secrets-key", dir, path)
	case err != nil:
		return nil, err
	}
	for i := range stored {
		if _, err := key.Open(&stored[i]); err != nil {
			return nil, fmt.Errorf("the key %s does not fit the store in %s: %w; name the right one with --secrets-key", path, dir, err)
		}
	}
	return key, nil
}

// LoadOrCreate is Load, after making a file that only its owner may read if there is none.
func LoadOrCreate(path string) (*Key, error) {
	key, err := Load(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if err := WriteFile(path, Random()); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("cannot make the key for secrets, %s: %w", path, err)
	}
	return Load(path)
}

// Random returns a new key.
func Random() []byte {
	raw := make([]byte, KeyBytes)
	rand.Read(raw)
	return raw
}

// WriteFile returns once the key is on disk, as no secret may get there before it.
// The file appears whole or not at all, and never in place of another: the error then matches fs.ErrExist.
func WriteFile(path string, raw []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".key-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = fmt.Fprintf(draft, "%x\n", raw)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// binding makes a sealed value useless under another owner or name.
func binding(id records.SecretKey) []byte {
	return fmt.Appendf(nil, "tender secret 1:%d:%s:%s", len(id.Owner), id.Owner, id.Name)
}

// Seal encrypts the value of one secret.
func (k *Key) Seal(id records.SecretKey, value []byte) []byte {
	return k.aead.Seal(nil, nil, value, binding(id))
}

// Open returns a stored secret's value.
func (k *Key) Open(record *records.Secret) ([]byte, error) {
	value, err := k.aead.Open(nil, nil, record.Sealed, binding(record.Key))
	if err != nil {
		return nil, fmt.Errorf("the secret %s of %s was encrypted with another key, or has been changed", record.Key.Name, record.Key.Owner)
	}
	return value, nil
}
