package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
)

const (
	backupType = "application/gzip"
	// maxBackups is small, as each holds a copy of the store on its disk.
	maxBackups = 2
)

// backup returns the count of those that were sent whole.
func (r routes) backup() prometheus.Collector {
	sent := prometheus.NewCounter(prometheus.CounterOpts{Name: "tender_backups_total", Help: "Backups sent whole."})
	room := semaphore.NewWeighted(maxBackups)
	op := operation("get-backup", http.MethodGet, "/v1/backup", "Download a backup of the store, without the key for secrets")
	op.Responses = map[string]*huma.Response{"200": {Description: "For tender restore.", Content: map[string]*huma.MediaType{backupType: {}}}}
	huma.Register(r.api, op, func(context.Context, *struct{}) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			req, w := humago.Unwrap(ctx)
			if !room.TryAcquire(1) {
				refuseBusy(w, "other backups are under way")
				return
			}
			defer room.Release(1)
			w.Header().Set("Content-Type", backupType)
			out := &download{w: w}
			switch err := r.framework.Backup(callerOf(req.Context()), out); {
			case err == nil:
				sent.Inc()
			case out.begun:
				panic(http.ErrAbortHandler) // or the reply would end as if it were whole
			default:
				p := problemOf(err)
				refuse(w, p.Status, p.Detail)
			}
		}}, nil
	})
	return sent
}

// download may take any time, as long as it does not stall.
type download struct {
	w     http.ResponseWriter
	begun bool
}

func (d *download) Write(p []byte) (int, error) {
	d.begun = true
	_ = http.NewResponseController(d.w).SetWriteDeadline(time.Now().Add(sendTimeout)) // fails only for a writer that has none
	return d.w.Write(p)
}
