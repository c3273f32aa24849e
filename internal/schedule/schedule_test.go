package schedule_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/tender/tender/internal/schedule"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(text, zone string) (*schedule.Schedule, error) {
	return schedule.Parse(text, zone, time.Time{}, time.Time{}, time.Time{})
}

// TestFiles prints, for each line of a case, its first n due times or why it is refused.
func TestFiles(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			instant := func(key string) (at time.Time) {
				if text := ""; d.MaybeScanArgs(t, key, &text) {
					at = must(time.Parse(time.RFC3339, text))
				}
				return at
			}
			zone, n := "", 3
			d.MaybeScanArgs(t, "zone", &zone)
			d.MaybeScanArgs(t, "n", &n)
			var out strings.Builder
			for text := range strings.SplitSeq(d.Input, "\n") {
				s, err := schedule.Parse(text, zone, instant("from"), instant("until"), instant("created"))
				if (err != nil) != (d.Cmd == "refuse") {
					d.Fatalf(t, "%s: got the error %v", text, err)
				} else if err != nil {
					fmt.Fprintln(&out, err)
					continue
				}
				fmt.Fprintf(&out, "%-20s", text)
				for i, due := 0, s.Next(instant("after")); i < n && !due.IsZero(); i, due = i+1, s.Next(due) {
					out.WriteString(due.Format(" | Mon 2006-01-02 15:04:05 MST"))
				}
				out.WriteString("\n")
			}
			return out.String()
		})
	})
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"30 2 * * *", "*/7 5-1 22-2/2 L-3,15W ? 5L,MON#2", "@every 90s", ", , * * * *"} {
		f.Add(text, uint32(1_800_000_000))
	}
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		s, err := parse(text, "Australia/Lord_Howe")
		if err != nil {
			return
		}
		after := time.Unix(int64(seconds), 0)
		if due := s.Next(after); !due.After(after) || !s.Next(due.Add(-1)).Equal(due) {
			t.Errorf("after %v comes %v, and just before that %v", after, due, s.Next(due.Add(-1)))
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for b.Loop() {
		must(parse("30 2 * * MON-FRI", "Europe/Berlin"))
	}
}

func BenchmarkNext(b *testing.B) {
	s, after := must(parse("30 2 * * MON-FRI", "Europe/Berlin")), time.Unix(1_800_000_000, 0)
	for b.Loop() {
		s.Next(after)
	}
}
