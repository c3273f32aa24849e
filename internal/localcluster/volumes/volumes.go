// Package volumes keeps what outlives a restart of an agent: its resources as
// frameworks have reserved them, and the directories of its persistent volumes.
package volumes

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tender/tender/protos"
)

const (
	recordName    = "resources.json"
	discardPrefix = "destroyed-"
)

// Name tells a volume from the others of its agent.
type Name struct{ Role, ID string }

// Directory has a subdirectory for each agent that has had a reservation.
type Directory struct {
	path     string
	log      *slog.Logger
	removing sync.WaitGroup
}

// Open also gives the resources that were saved for each agent.
func Open(path string, log *slog.Logger) (*Directory, map[string][]protos.Resource, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, nil, err
	}
	entries, err := os.ReadDir(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	d, saved := &Directory{path: path, log: log}, map[string][]protos.Resource{}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), discardPrefix) {
			d.remove(filepath.Join(path, entry.Name()))
			continue
		}
		record := filepath.Join(path, entry.Name(), recordName)
		data, err := os.ReadFile(record)
		if !entry.IsDir() || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var resources []protos.Resource
		if err == nil {
			err = json.Unmarshal(data, &resources)
		}
		if err != nil {
			d.Close()
			return nil, nil, fmt.Errorf("read the reservations in %s: %w; restore the file, or remove it to give them up", record, err)
		}
		saved[entry.Name()] = resources
	}
	return d, saved, nil
}

// Close waits until destroyed volumes have been removed.
func (d *Directory) Close() { d.removing.Wait() }

// Home is the absolute path of all that is kept for the agent.
func (d *Directory) Home(agent string) string { return filepath.Join(d.path, agent) }

// Path is absolute. A role may have slashes and any length, so it is there as a digest.
func (d *Directory) Path(agent string, volume Name) string {
	sum := sha256.Sum256([]byte(volume.Role))
	return filepath.Join(d.Home(agent), fmt.Sprintf("%x", sum[:8]), volume.ID)
}

// Save records the agent's resources after an operation, which either happens
// or, with an error, does not. A crash can leave a directory too many, never one too few.
func (d *Directory) Save(agent string, resources []protos.Resource, created, destroyed []Name) error {
	for _, volume := range created {
		path := d.Path(agent, volume)
		if err := errors.Join(d.discard(path), os.MkdirAll(path, 0o755)); err != nil {
			return err
		}
	}
	if err := d.write(agent, resources); err != nil {
		return err
	}
	for _, volume := range destroyed {
		if err := d.discard(d.Path(agent, volume)); err != nil {
			d.log.Warn("cannot remove a destroyed volume", "error", err)
		}
	}
	return nil
}

func (d *Directory) write(agent string, resources []protos.Resource) error {
	data, err := json.Marshal(resources)
	if err := errors.Join(err, os.MkdirAll(d.Home(agent), 0o755)); err != nil {
		return err
	}
	record := filepath.Join(d.Home(agent), recordName)
	next, err := os.Create(record + ".next")
	if err != nil {
		return err
	}
	_, err = next.Write(data)
	if err := errors.Join(err, next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), record)
}

// discard frees the path at once, however much data is under it.
func (d *Directory) discard(path string) error {
	aside := filepath.Join(d.path, discardPrefix+rand.Text())
	switch err := os.Rename(path, aside); {
	case err == nil:
		d.remove(aside)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return nil
}

func (d *Directory) remove(path string) {
	d.removing.Go(func() {
		if err := os.RemoveAll(path); err != nil {
			d.log.Warn("cannot remove a destroyed volume", "error", err)
		}
	})
}
