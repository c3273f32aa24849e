package secrets

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tender/tender/internal/records"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var id = records.SecretKey{Owner: "ana", Name: "db"}

func TestASealedValueOpensOnlyAsItWasStored(t *testing.T) {
	key, err := LoadOrCreate(filepath.Join(t.TempDir(), "key"))
	check(t, err)
	sealed := key.Seal(id, []byte("hunter2"))
	if value, err := key.Open(&records.Secret{Key: id, Sealed: sealed}); err != nil || string(value) != "hunter2" {
		t.Fatalf("%q, %v", value, err)
	}
	if bytes.Contains(sealed, []byte("hunter2")) || bytes.Equal(sealed, key.Seal(id, []byte("hunter2"))) {
		t.Error("the sealed bytes tell of the value")
	}
	var wrong []records.Secret
	for _, other := range []records.SecretKey{{Owner: "bo", Name: "db"}, {Owner: "ana", Name: "dc"}, {Owner: "anad", Name: "b"}} {
		wrong = append(wrong, records.Secret{Key: other, Sealed: sealed})
	}
	for i := range sealed {
		changed := bytes.Clone(sealed)
		changed[i] ^= 1
		wrong = append(wrong, records.Secret{Key: id, Sealed: changed}, records.Secret{Key: id, Sealed: sealed[:i]})
	}
	for _, record := range wrong {
		if _, err := key.Open(&record); err == nil {
			t.Errorf("opened %+v", record)
		}
	}
}

func TestThereIsOnePrivateKeyFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "key")
	sealed := make([][]byte, 8)
	var makers sync.WaitGroup
	for i := range sealed {
		makers.Go(func() {
			if key, err := LoadOrCreate(path); err == nil {
				sealed[i] = key.Seal(id, []byte("v"))
			}
		})
	}
	makers.Wait()
	files, err := os.ReadDir(dir)
	check(t, err)
	info, err := os.Stat(path)
	check(t, err)
	if len(files) != 1 || info.Mode().Perm() != 0o600 {
		t.Errorf("files %v, mode %v", files, info.Mode())
	}

	text, err := os.ReadFile(path)
	check(t, err)
	check(t, os.WriteFile(path, []byte("\ufeff"+strings.ToUpper(strings.TrimSpace(string(text)))+"\r\n\r\n"), 0o600))
	check(t, os.Chmod(path, 0o644))
	key, err := Load(path)
	check(t, err)
	if !key.Exposed {
		t.Error("a file that all may read does not count as exposed")
	}
	for _, value := range sealed {
		_, err := key.Open(&records.Secret{Key: id, Sealed: value})
		check(t, err)
	}
}
