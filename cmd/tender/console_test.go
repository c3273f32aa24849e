package main

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestNoTextSteersTheTerminal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.OneOf(rapid.Rune(), rapid.RuneFrom(nil, unicode.Cc, unicode.Bidi_Control))).Draw(t, "text")
		var out, asJSON strings.Builder
		c := console{out: &out, err: &out}
		c.say("%s", text)
		c.note("%s", text+"\x9b")
		c.table([][]string{{"STATE", "B"}, {text, text}})
		if got := out.String(); strings.Count(got, "\n") != 4 || strings.ContainsFunc(strings.ReplaceAll(got, "\n", ""), steersTerminal) || !utf8.ValidString(got) {
			t.Fatalf("printed %q", got)
		}

		var back string
		err := console{out: &asJSON, json: true}.show(text, nil)
		if err != nil || json.Unmarshal([]byte(asJSON.String()), &back) != nil || back != text || strings.ContainsFunc(strings.TrimSuffix(asJSON.String(), "\n"), steersTerminal) {
			t.Fatalf("as JSON %q, %v", asJSON.String(), err)
		}
	})
}

func TestColourLeavesColumnsAligned(t *testing.T) {
	var out strings.Builder
	console{out: &out, colour: true}.table([][]string{{"JOB", "STATE", "N"}, {"failed", "healthy", ""}, {"é", "idle", "2"}})
	want := "JOB     STATE    N\nfailed  \x1b[32mhealthy\x1b[0m  -\né       idle     2\n"
	if out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestLinesGetOneLabelHoweverTheyArrive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOf(rapid.StringOf(rapid.RuneFrom([]rune("ab\n")))).Draw(t, "parts")
		var got, want strings.Builder
		lines := labelledLines{label: "x | ", to: &got}
		for _, part := range parts {
			if _, err := lines.Write([]byte(part)); err != nil {
				t.Fatal(err)
			}
		}
		for line := range strings.Lines(strings.Join(parts, "")) {
			want.WriteString("x | " + strings.TrimSuffix(line, "\n") + "\n")
		}
		if err := lines.flush(); err != nil || got.String() != want.String() {
			t.Fatalf("got %q, %v; want %q", got.String(), err, want.String())
		}
	})
}
