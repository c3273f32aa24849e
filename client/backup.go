package client

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// Backup writes a backup of the server's store to w, as an admin. The key for
// secrets is not in it. What was written is whole only if there is no error.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// The client's limit is on silence here, as a large store may take any time.
	silence := c.http.Timeout
	watchdog := time.AfterFunc(silence, func() { cancel(errors.New("the server has gone silent")) })
	defer watchdog.Stop()
	r := request{method: http.MethodGet, path: "/v1/backup"}
	resp, err := c.stream(ctx, r, "application/gzip")
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	// Unpacking shows by gzip's checksum that all of it has come.
	zip, err := gzip.NewReader(io.TeeReader(resp.Body, w))
	for err == nil {
		watchdog.Reset(silence)
		_, err = io.CopyN(io.Discard, zip, 1<<16)
	}
	if zip != nil && err == io.EOF { //nolint:errorlint // only a bare EOF is the end
		return nil
	}
	return fmt.Errorf("the backup from %s broke off: %w", c.base, err)
}
