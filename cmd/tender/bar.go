package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

// pace estimates the rest of a run from the instances that have ended while it was watched.
type pace struct {
	since time.Time
	ended int // by then
}

// estimate gives "" until there is something to go by.
func (p *pace) estimate(run client.Run, now time.Time) string {
	ended := run.Succeeded + run.Failed
	if p.since.IsZero() || run.State != client.Running {
		*p = pace{now, ended}
	}
	if ended <= p.ended {
		return ""
	}
	left := now.Sub(p.since).Seconds() * float64(run.Instances-ended) / float64(ended-p.ended)
	if left > 100*24*3600 {
		return ", more than 100 days left"
	}
	rest := time.Duration(max(1, left)) * time.Second
	if rest > time.Hour {
		rest = rest.Round(time.Minute)
	}
	return fmt.Sprintf(", about %s left", jobs.Duration(rest))
}

// bar draws what has succeeded as #, what has failed as x, and what runs as >.
func bar(run client.Run) string {
	const width = 20
	upTo := func(n int) int { return width * n / max(1, run.Instances) }
	good, ended, begun := upTo(run.Succeeded), upTo(run.Succeeded+run.Failed), upTo(run.Succeeded+run.Failed+run.Running)
	return "[" + strings.Repeat("#", good) + strings.Repeat("x", ended-good) + strings.Repeat(">", begun-ended) + strings.Repeat(".", width-begun) + "]"
}

// footer keeps some lines at the bottom of a terminal. What is written to it goes above them.
type footer struct {
	terminal *os.File
	shown    int
}

// newFooter gives nil unless to is a terminal.
func newFooter(to io.Writer) *footer {
	if file, ok := to.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		return &footer{terminal: file}
	}
	return nil
}

func (f *footer) Write(p []byte) (int, error) {
	f.show(nil)
	return f.terminal.Write(p)
}

func (f *footer) show(lines []string) {
	const most = 8
	if len(lines) > most {
		lines = append(lines[:most-1:most-1], fmt.Sprintf("… and %d more", len(lines)-most+1))
	}
	var text strings.Builder
	if f.shown > 0 {
		fmt.Fprintf(&text, "\x1b[%dA\x1b[J", f.shown)
	}
	// A line that wraps would take a row that is not counted.
	width, _, _ := term.GetSize(int(f.terminal.Fd()))
	if width == 0 {
		width = 80
	}
	for _, line := range lines {
		fmt.Fprintf(&text, "%.*s\n", width-1, plain(line))
	}
	f.shown = len(lines)
	fmt.Fprint(f.terminal, text.String())
}
