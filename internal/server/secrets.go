package server

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/secrets"
	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
)

// maxSecrets is how many one owner may have.
const maxSecrets = 1000

func (f *Framework) loadKey(stored []records.Secret) error {
	path := f.config.SecretsKeyFile
	key, err := secrets.LoadFor(path, f.config.DataDir, stored)
	if key == nil {
		return err
	}
	if key.Exposed {
		f.config.Logger.Warn("every user of this machine can read the key for secrets: chmod 600 it", "file", path)
	}
	f.key.Store(key)
	return nil
}

// sealingKey returns the key, which it makes for the first secret.
func (f *Framework) sealingKey() (*secrets.Key, error) {
	if f.key.Load() == nil {
		key, err := secrets.LoadOrCreate(f.config.SecretsKeyFile)
		if err != nil {
			return nil, err
		}
		f.key.CompareAndSwap(nil, key)
	}
	return f.key.Load(), nil
}

// openSecret is the core's. There is a key before there is a secret.
func (f *Framework) openSecret(record *records.Secret) ([]byte, error) {
	return f.key.Load().Open(record)
}

// secretOwner returns the owner that the caller means, and may act for.
func secretOwner(by access.Caller, owner string) (string, error) {
	if owner = cmp.Or(owner, by.User); owner != by.User && by.Level != access.Admin {
		return "", errorf(ErrForbidden, "only an admin may name the secrets of another owner than %s", by.User)
	}
	if !canOwn(owner) {
		return "", errorf(ErrInvalid, "the owner %.60q is not a word of at most %d bytes", owner, maxOwner)
	}
	return owner, nil
}

func secretKey(by access.Caller, owner, name string) (records.SecretKey, error) {
	if err := needs(by, access.Submit); err != nil {
		return records.SecretKey{}, err
	}
	owner, err := secretOwner(by, owner)
	if err == nil && !yamlfile.IsSecretName(name) {
		// What stands here by mistake may be the value, so it is not quoted.
		err = errorf(ErrInvalid, `a secret's name has 1 to 128 letters, digits, "-", "_" and "."`)
	}
	return records.SecretKey{Owner: owner, Name: name}, err
}

// SetSecret stores a value for the jobs of an owner, by default the caller.
// Tasks that start from now on get it; those that run keep what they have.
func (f *Framework) SetSecret(ctx context.Context, by access.Caller, owner, name string, value []byte) (client.Secret, error) {
	id, err := secretKey(by, owner, name)
	switch {
	case err != nil:
		return client.Secret{}, err
	case len(value) == 0 || len(value) > client.MaxSecretBytes:
		return client.Secret{}, errorf(ErrInvalid, "a secret's value has 1 to %d bytes", client.MaxSecretBytes)
	case !utf8.Valid(value) || bytes.IndexByte(value, 0) >= 0:
		return client.Secret{}, errorf(ErrInvalid, "a secret becomes a variable, so it must be UTF-8 without NUL: encode other data, as with base64")
	}
	key, err := f.sealingKey()
	if err != nil {
		return client.Secret{}, err
	}
	sealed := key.Seal(id, value)
	var secret client.Secret
	err = f.write(ctx, by, func(now time.Time) error {
		if err := f.maySetSecret(by, id); err != nil {
			return err
		}
		f.core.SetSecret(id, sealed, by.User, now)
		secret = client.Secret{Name: id.Name, Owner: id.Owner, Updated: now.UTC(), By: by.User}
		return nil
	})
	if err != nil {
		return client.Secret{}, err
	}
	return secret, nil
}

func (f *Framework) maySetSecret(by access.Caller, id records.SecretKey) error {
	others, exists := 0, false
	for _, record := range f.core.Secrets() {
		if record.Key == id {
			exists = true
		} else if record.Key.Owner == id.Owner {
			others++
		}
	}
	if !exists && others >= maxSecrets {
		return errorf(ErrConflict, "%s has %d secrets, which is the most: delete one first", id.Owner, others)
	}
	if !exists || by.Level == access.Admin {
		return nil
	}
	// A new value changes what the jobs that use it run with.
	uses := func(spec jobs.Spec) bool {
		return spec.Owner == id.Owner && slices.Contains(slices.Collect(maps.Values(spec.Secrets)), id.Name)
	}
	for page := f.core.Jobs("", maxPage); len(page) > 0; page = f.core.Jobs(page[len(page)-1].Name, maxPage) {
		for _, job := range page {
			if privilege := f.privilegeInUse(job, uses); privilege != "" {
				return errorf(ErrForbidden, "job %s uses the secret %s and %s, so only an admin may change the secret", job.Name, id.Name, privilege)
			}
		}
	}
	return nil
}

// DeleteSecret removes a secret that no job uses. The owner is by default the caller.
func (f *Framework) DeleteSecret(ctx context.Context, by access.Caller, owner, name string) error {
	id, err := secretKey(by, owner, name)
	if err != nil {
		return err
	}
	return f.write(ctx, by, func(now time.Time) error { return f.core.DeleteSecret(id, by.User, now) })
}

// Secrets returns a page of an owner's secrets, without their values, by owner
// and name. Without an owner, an admin gets everybody's and others their own.
func (f *Framework) Secrets(by access.Caller, owner, after string, limit int) (client.SecretList, error) {
	everybody := owner == "" && by.Level == access.Admin
	owner, ownerErr := secretOwner(by, owner)
	size, err := pageSize(limit)
	if err := cmp.Or(needs(by, access.Read), ownerErr, err); err != nil {
		return client.SecretList{}, err
	}
	// A space sorts before all that an owner may hold.
	place := func(s client.Secret) string { return s.Owner + " " + s.Name }
	all, err := read(f, func() ([]client.Secret, error) {
		return convert(f.core.Secrets(), func(r records.Secret) client.Secret {
			return client.Secret{Name: r.Key.Name, Owner: r.Key.Owner, Updated: timeOf(r.Updated), By: r.By}
		}), nil
	})
	if err != nil {
		return client.SecretList{}, err
	}
	all = slices.DeleteFunc(all, func(s client.Secret) bool { return !everybody && s.Owner != owner || place(s) <= after })
	page, next := cutPage(all, size, place)
	return client.SecretList{Secrets: page, Next: next}, nil
}
