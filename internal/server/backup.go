package server

import (
	"io"

	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/store"
)

// Backup writes the whole store as it is at one moment, for an admin. Scheduling
// goes on however slowly w takes it. The key for secrets is not in it.
func (f *Framework) Backup(by access.Caller, w io.Writer) error {
	if err := needs(by, access.Admin); err != nil {
		return err
	}
	st, err := read(f, func() (*store.Store, error) { return f.store, nil })
	if err != nil {
		return err
	}
	return st.Backup(w)
}
