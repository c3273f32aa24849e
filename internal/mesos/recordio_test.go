package mesos

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
)

func TestBadRecords(t *testing.T) {
	for stream, want := range map[string]string{
		"12":                        "unexpected EOF",
		"5\nabc":                    "unexpected EOF",
		"-1\n":                      "not RecordIO",
		"+1\na":                     "not RecordIO",
		"99999999999999999999999\n": "not RecordIO",
		strings.Repeat("1", 1<<20):  "not RecordIO",
		"536870913\n":               "over the limit of 512 MiB",
	} {
		_, err := newRecordReader(strings.NewReader(stream)).next()
		wantError(t, err, want)
	}
}

func TestFalseLengthCostsNoMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := newRecordReader(strings.NewReader(fmt.Sprint(maxMessage, "\nshort"))).next()
	runtime.ReadMemStats(&after)
	wantError(t, err, "unexpected EOF")
	if grown := after.TotalAlloc - before.TotalAlloc; grown > maxMessage/16 {
		t.Errorf("allocated %d bytes", grown)
	}
}

func FuzzRecordIO(f *testing.F) {
	for _, seed := range []string{"", "2\n\x08\x08", "0\n\n\n1\na", "70000\nabc", "18446744073709551615\n", "4\n\x08\x02\x1a\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		// As a stream, any input is read to an error without making up bytes.
		for r, total := newRecordReader(bytes.NewReader(data)), 0; ; {
			got, err := r.next()
			if err != nil {
				break
			}
			if total += len(got) + 2; total > len(data) {
				t.Fatalf("read %d bytes of %d", total, len(data))
			}
			if event, err := decodeEvent(got); (event == nil) == (err == nil) {
				t.Fatalf("decoded %v, %v", event, err)
			}
		}
		// As a record, it comes back whole however the stream is cut up.
		r := newRecordReader(iotest.OneByteReader(bytes.NewReader(bytes.Repeat(append(record(data), '\n'), 2))))
		for range 2 {
			if got, err := r.next(); err != nil || !bytes.Equal(got, data) {
				t.Fatalf("got %q, %v", got, err)
			}
		}
		if _, err := r.next(); !errors.Is(err, io.EOF) {
			t.Fatalf("at the end: %v", err)
		}
	})
}
