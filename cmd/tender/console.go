package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tender/tender/client"
)

// console prints results to standard output and progress to standard error.
// Job names, commands and Mesos's messages are other people's text, so all that
// goes through it is made plain first.
type console struct {
	out, err io.Writer
	json     bool
	csv      bool
	colour   bool
}

func newConsole(cmd *cobra.Command, asJSON bool) console {
	file, ok := cmd.OutOrStdout().(*os.File)
	colour := ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return console{out: cmd.OutOrStdout(), err: cmd.ErrOrStderr(), json: asJSON, colour: colour}
}

// show prints the API's value with -o json, and otherwise calls human.
func (c console) show(value any, human func()) error {
	if !c.json {
		human()
		return nil
	}
	return c.writeJSON(value, "  ")
}

// writeJSON prints one line if indent is "".
func (c console) writeJSON(value any, indent string) error {
	var text bytes.Buffer
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", indent)
	if err := enc.Encode(value); err != nil {
		return err
	}
	// The encoder leaves DEL and the C1 controls as they are.
	var safe strings.Builder
	for _, r := range text.String() {
		if r != '\n' && steersTerminal(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := io.WriteString(c.out, safe.String())
	return err
}

// say prints one line of the result.
func (c console) say(format string, args ...any) {
	fmt.Fprintln(c.out, plain(fmt.Sprintf(format, args...)))
}

// note prints one line of progress or advice.
func (c console) note(format string, args ...any) {
	fmt.Fprintln(c.err, plain(fmt.Sprintf(format, args...)))
}

// eachLine prints a text of several lines with say or note, which would escape its line breaks.
func eachLine(write func(format string, args ...any), text string) {
	for line := range strings.Lines(text) {
		write("%s", strings.TrimSuffix(line, "\n"))
	}
}

// table prints rows in aligned columns. The first row is the heading.
func (c console) table(rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			if cell == "" {
				cell = "-" // keeps the columns countable for awk
			}
			row[i] = plain(cell)
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	var text strings.Builder
	for _, row := range rows {
		for i, cell := range row {
			if code := stateColours[cell]; c.colour && code != "" && rows[0][i] == "STATE" {
				text.WriteString("\x1b[" + code + "m" + cell + "\x1b[0m")
			} else {
				text.WriteString(cell)
			}
			if i < len(row)-1 {
				text.WriteString(strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell)+2))
			}
		}
		text.WriteByte('\n')
	}
	fmt.Fprint(c.out, text.String())
}

const red, green, yellow = "31", "32", "33"

var stateColours = map[string]string{
	client.Healthy: green, client.Succeeded: green, client.Running: green,
	"TASK_RUNNING": green, "TASK_FINISHED": green, "active": green,
	client.Deploying: yellow, client.Waiting: yellow, client.Deleting: yellow,
	"TASK_UNREACHABLE": yellow, "inactive": yellow, client.Paused: yellow, client.Draining: yellow, client.Drained: yellow,
	client.Skipped: yellow, client.Missed: yellow, client.Cancelled: yellow,
	client.Degraded: red, client.Failed: red,
	"TASK_FAILED": red, "TASK_ERROR": red, "TASK_LOST": red, "unreachable": red,
}

// plain writes what could steer a terminal as Go escapes, such as \x1b.
func plain(s string) string {
	var b strings.Builder
	for _, r := range s { // a byte that is not UTF-8 comes as U+FFFD
		if steersTerminal(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}
