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

	"github.com/tender/tender/protos"
)

const keyBytes = 32

// Key seals and opens secrets. It is safe for concurrent use.
type Key struct {
	aead cipher.AEAD
	// Exposed says that every user of the machine may read the key's file.
	Exposed bool
}

// Load reads a key file: 64 hexadecimal digits. If there is none, the error matches fs.ErrNotExist.
func Load(path string) (*Key, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("the key for secrets: %w", err)
	}
	defer file.Close()
	info, statErr := file.Stat()
	text, err := io.ReadAll(io.LimitReader(file, 4096))
	if err := errors.Join(statErr, err); err != nil {
		return nil, fmt.Errorf("the key for secrets: %w", err)
	}
	raw, err := hex.DecodeString(strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")))
	if err != nil || len(raw) != keyBytes {
		return nil, fmt.Errorf("%s is no key for secrets: one has %d hexadecimal digits, as 'openssl rand -hex %d' prints", path, 2*keyBytes, keyBytes)
	}
	block, err := aes.NewCipher(raw)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	return &Key{aead: aead, Exposed: info.Mode().Perm()&0o004 != 0}, nil
}

// LoadOrCreate is Load, after making a file that only its owner may read if there is none.
func LoadOrCreate(path string) (*Key, error) {
	key, err := Load(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if err := create(path); err != nil {
		return nil, fmt.Errorf("cannot make the key for secrets, %s: %w", path, err)
	}
	return Load(path)
}

// create returns once the key is on disk, as no secret may get there before it.
// The file appears whole or not at all, and never in place of another.
func create(path string) error {
	raw := make([]byte, keyBytes)
	rand.Read(raw)
	draft, err := os.CreateTemp(filepath.Dir(path), ".key-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = fmt.Fprintf(draft, "%x\n", raw)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// binding makes a sealed value useless under another owner or name.
func binding(id protos.SecretKey) []byte {
	return fmt.Appendf(nil, "tender secret 1:%d:%s:%s", len(id.Owner), id.Owner, id.Name)
}

// Seal encrypts the value of one secret.
func (k *Key) Seal(id protos.SecretKey, value []byte) []byte {
	return k.aead.Seal(nil, nil, value, binding(id))
}

// Open returns a stored secret's value.
func (k *Key) Open(record *protos.SecretRecord) ([]byte, error) {
	value, err := k.aead.Open(nil, nil, record.Sealed, binding(record.Key))
	if err != nil {
		return nil, fmt.Errorf("the secret %s of %s was encrypted with another key, or has been changed", record.Key.Name, record.Key.Owner)
	}
	return value, nil
}
