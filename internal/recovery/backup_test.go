package recovery_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/recovery"
	"github.com/tender/tender/internal/store"
)

func zipped(data []byte) *bytes.Buffer {
	file := new(bytes.Buffer)
	zip := gzip.NewWriter(file)
	must(zip.Write(data))
	must(0, zip.Close())
	return file
}

func TestAnotherArchiveIsNoBackup(t *testing.T) {
	_, backup := stored(t, &records.Changes{})
	if !recovery.IsBackup(backup) || recovery.IsBackup(zipped(bytes.Repeat([]byte("a log\n"), 100))) || recovery.IsBackup(zipped(nil)) {
		t.Error("it does not tell them apart")
	}
}

func TestWayOutIsNeverTheOneThatHasFailed(t *testing.T) {
	dir, _ := stored(t, &records.Changes{Framework: &records.Framework{ID: "framework-1"}})
	path := filepath.Join(dir, "tender.db")
	damaged := bytes.ReplaceAll(must(os.ReadFile(path)), []byte("framework-1"), []byte("framework-2"))
	if err := errors.Join(os.WriteFile(path, damaged, 0o600), store.Salvage(dir, io.Discard)); !strings.Contains(fmt.Sprint(err), "live tasks; restore a backup (") {
		t.Errorf("salvage: %v", err)
	}
	for _, content := range [][]byte{damaged, []byte("a log")} {
		if _, err := recovery.CheckBackup(zipped(content)); !strings.Contains(fmt.Sprint(err), "damaged; take another backup (") {
			t.Errorf("check: %v", err)
		}
	}
}
