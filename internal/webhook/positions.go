package webhook

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const positionsFile = "webhooks.json"

// Positions has, by the hook's name, the last event that it is done with.
type Positions = map[string]uint64

// Keeper holds the positions from one Dispatcher to the next.
type Keeper interface {
	Positions() (Positions, error)
	SavePositions(Positions) error
}

// Dir keeps the positions in a file of a data directory, which the caller has locked.
type Dir string

// Positions returns none if there is no file.
func (dir Dir) Positions() (Positions, error) {
	path := filepath.Join(string(dir), positionsFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var p Positions
	if err == nil {
		err = json.Unmarshal(data, &p)
	}
	if err != nil {
		return nil, fmt.Errorf("the webhooks' positions in %s: %w; without that file, each webhook starts at the next event", path, err)
	}
	return p, nil
}

// SavePositions leaves the old file or the new one, whenever the machine stops.
func (dir Dir) SavePositions(p Positions) error {
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	path := filepath.Join(string(dir), positionsFile)
	draft, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(append(data, '\n'))
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	// A hook whose first position was lost would skip events, not repeat them.
	parent, err := os.Open(string(dir))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}
