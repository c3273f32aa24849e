package tasks_test

import (
	"io/fs"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tender/tender/tasks"
)

func TestIDsReadBackAndNameADirectory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := tasks.ID{
			Job: rapid.StringMatching(`[a1._-]{1,128}`).Draw(t, "job"), Instance: rapid.Uint32().Draw(t, "instance"),
			Epoch: rapid.StringMatching(`[a-z0-9]{8}`).Draw(t, "epoch"), Seq: rapid.Uint64().Draw(t, "seq"),
		}
		text := id.String()
		if got, ok := tasks.ParseID(text); !ok || got != id {
			t.Fatalf("%s is read as %+v, %t", text, got, ok)
		}
		if !fs.ValidPath(text) || strings.Contains(text, "/") || len(text) > 255 {
			t.Fatalf("%q cannot name a directory", text)
		}
	})
}

var notIDs = []string{
	"", "web", "7", "-7", "e-7", "1.e-7", ".1.e-7", "web..e-7", "web.1.-7", "web.1.e-", "web.1.e", "web.01.e-7", "web.1.e-07",
	"web.+1.e-7", "web.4294967296.e-7", "web.1.e-18446744073709551616", "web.1.e-7 ",
}

func TestOtherTextIsNoID(t *testing.T) {
	for _, text := range notIDs {
		if id, ok := tasks.ParseID(text); ok {
			t.Errorf("%q is read as %+v", text, id)
		}
	}
}

func FuzzParseID(f *testing.F) {
	f.Add("my-web.v2.0.k3f9a2xq-17")
	for _, text := range notIDs {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if id, ok := tasks.ParseID(text); ok && id.String() != text || !ok && id != (tasks.ID{}) {
			t.Errorf("%q is read as %+v, %t", text, id, ok)
		}
	})
}
