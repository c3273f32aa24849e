package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/jobs"
)

// secrets stay sealed until a task is launched with one.
type secrets struct {
	byKey map[records.SecretKey]*records.Secret
	// generation counts changes, so that later launches get the new value.
	generation int
}

// SetSecret stores an encrypted value. Tasks that run keep the one that they have.
func (c *Core) SetSecret(key records.SecretKey, sealed []byte, by string, now time.Time) {
	c.advance(now)
	c.secrets.byKey[key] = &records.Secret{Key: key, Sealed: sealed, Updated: c.wall, By: by}
	c.secretChanged("secret.set", key, by)
}

// DeleteSecret removes a secret from which no job could still launch a task.
func (c *Core) DeleteSecret(key records.SecretKey, by string, now time.Time) error {
	c.advance(now)
	if c.secrets.byKey[key] == nil {
		return refusal{ErrNotFound, fmt.Sprintf("there is no secret %q of %q", key.Name, key.Owner)}
	}
	for _, name := range c.jobNames {
		j := c.jobs[name]
		for _, v := range []*version{j.newest, j.active, j.version(j.record.Stable)} {
			if v != nil && !j.record.Deleting && v.spec.Owner == key.Owner && slices.Contains(slices.Collect(maps.Values(v.spec.Secrets)), key.Name) {
				return refusal{ErrConflict, fmt.Sprintf("version %d of job %s uses secret %s; change or delete that job first", v.number, name, key.Name)}
			}
		}
	}
	delete(c.secrets.byKey, key)
	c.secretChanged("secret.deleted", key, by)
	return nil
}

func (c *Core) secretChanged(event string, key records.SecretKey, by string) {
	c.secrets.generation++
	c.dirty.secrets = append(c.dirty.secrets, key)
	c.emit(records.Event{Type: event, By: by, Message: key.Owner + "/" + key.Name})
}

// Secrets gives all secrets, sealed, by owner and name.
func (c *Core) Secrets() []records.Secret {
	var list []records.Secret
	for _, secret := range c.secrets.byKey {
		list = append(list, *secret)
	}
	slices.SortFunc(list, func(a, b records.Secret) int {
		return cmp.Or(cmp.Compare(a.Key.Owner, b.Key.Owner), cmp.Compare(a.Key.Name, b.Key.Name))
	})
	return list
}

func (c *Core) checkSecrets(spec *jobs.Spec) error {
	for _, variable := range slices.Sorted(maps.Keys(spec.Secrets)) {
		if name := spec.Secrets[variable]; c.secrets.byKey[records.SecretKey{Owner: spec.Owner, Name: name}] == nil {
			return fmt.Errorf("secrets.%s: its owner %q has no secret %q; store one with `tender secret set %[3]s`", variable, spec.Owner, name)
		}
	}
	return nil
}

// secret gives a value in the clear. No task starts without its secret: if one
// cannot be opened, the scheduler stops before the launch is sent.
func (c *Core) secret(owner, name string) []byte {
	if c.drafting {
		return nil
	}
	record := c.secrets.byKey[records.SecretKey{Owner: owner, Name: name}]
	if record == nil || c.config.OpenSecret == nil {
		c.output.Fatal = fmt.Errorf("secret %q of %q, or the key to it, is missing", name, owner)
		return nil
	}
	value, err := c.config.OpenSecret(record)
	if err != nil {
		c.output.Fatal = fmt.Errorf("secret %q of %q: %w", name, owner, err)
	}
	return value
}
