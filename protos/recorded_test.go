//go:build ci

package protos

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gogo/protobuf/proto"
)

// TestRecordedBytes decodes what a real master sent and was sent.
func TestRecordedBytes(t *testing.T) {
	files, _ := filepath.Glob("../../shared/mesos/transcripts/*.jsonl")
	var events, calls int
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for i, text := range bytes.Split(bytes.TrimSpace(data), []byte("\n")) {
			var line struct {
				Call, Event json.RawMessage
				Protobuf    string
			}
			err := json.Unmarshal(text, &line)
			switch {
			case err != nil || line.Protobuf == "":
			case line.Event != nil:
				events++
				err = checkRecorded[Event](line.Protobuf, line.Event)
			default:
				calls++
				err = checkRecorded[Call](line.Protobuf, withDeclinedOffers(line.Call, line.Protobuf))
			}
			if err != nil {
				t.Errorf("%s:%d: %v", filepath.Base(file), i+1, err)
			}
		}
	}
	if events == 0 || calls == 0 {
		t.Fatalf("found %d events and %d calls in ../shared/mesos/transcripts", events, calls)
	}
	t.Logf("%d events and %d calls", events, calls)
}

// withDeclinedOffers mends the JSON of a few DECLINEs, whose list of offers the
// recorder emptied after sending it. It finds the IDs in the bytes as plain text.
func withDeclinedOffers(call json.RawMessage, inHex string) json.RawMessage {
	wire, _ := hex.DecodeString(inHex)
	var ids []string
	for _, id := range regexp.MustCompile(`[0-9a-f-]{36}-O\d+`).FindAll(wire, -1) {
		ids = append(ids, fmt.Sprintf(`{"value": %q}`, id))
	}
	return bytes.Replace(call, []byte(`"decline": {"offer_ids": []`), []byte(`"decline": {"offer_ids": [`+strings.Join(ids, ",")+"]"), 1)
}

func checkRecorded[T any, M interface {
	*T
	proto.Message
}](inHex string, recorded json.RawMessage) error {
	wire, err := hex.DecodeString(inHex)
	if err != nil {
		return err
	}
	// The second round reads our own bytes, so that they too hold the recorded values.
	for _, whose := range []string{"the recorded bytes", "our bytes"} {
		message := M(new(T))
		if err := proto.Unmarshal(wire, message); err != nil {
			return fmt.Errorf("%s: %w", whose, err)
		}
		decoded, err := json.Marshal(message)
		if err != nil {
			return err
		}
		if got, want := canonical(decoded), canonical(recorded); !maps.Equal(got, want) {
			return fmt.Errorf("%s give\n%v\nwant\n%v", whose, got, want)
		}
		if wire, err = proto.Marshal(message); err != nil {
			return err
		}
	}
	return nil
}

// canonical flattens JSON to its leaves by path. Empty lists leave no trace, as
// they leave none in protobuf.
func canonical(text []byte) map[string]string {
	leaves := map[string]string{}
	var walk func(path string, raw json.RawMessage)
	walk = func(path string, raw json.RawMessage) {
		var (
			object map[string]json.RawMessage
			list   []json.RawMessage
			whole  int64
			number float64
			word   string
		)
		switch {
		case json.Unmarshal(raw, &object) == nil:
			leaves[path] = "{}"
			for key, value := range object {
				walk(path+"."+key, value)
			}
		case json.Unmarshal(raw, &list) == nil:
			for i, value := range list {
				walk(fmt.Sprint(path, "/", i), value)
			}
		case json.Unmarshal(raw, &whole) == nil && int64(float64(whole)) != whole:
			leaves[path] = string(raw)
		case json.Unmarshal(raw, &number) == nil:
			leaves[path] = fmt.Sprint(number)
		case json.Unmarshal(raw, &word) == nil:
			leaves[path] = fmt.Sprintf("%q", word)
		default:
			leaves[path] = string(raw)
		}
	}
	walk("", text)
	return leaves
}
