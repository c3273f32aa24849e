package main

import (
	"regexp"
	"slices"
	"strings"
)

// Mesos's fetcher and executors log into the task's own stderr, and cannot be told not to.
// An entry may follow a line that the task has not ended. Only a list of processes spans lines.
const (
	mesosEntry  = `\d{4,8} \d\d:\d\d:\d\d\.\d{6} +\d+ (?:exec|executor|fetcher|health_checker|checker_process|process|docker|logging)\.cpp:\d+\] `
	mesosPrefix = "Mesos: "
)

var (
	mesosRoutine = regexp.MustCompile(`I` + mesosEntry + `(?:.*process trees:\n\[ \n(?s:.*?)\n\]|.*)\n`)
	mesosWarning = regexp.MustCompile(`[WEF]` + mesosEntry)
)

// tidyStderr drops Mesos's routine entries, and marks its warnings, such as why a check or a fetch failed.
// It may be given a part of the file: Mesos writes an entry at once, so that a read seldom cuts one.
func tidyStderr(text []byte) []byte {
	return mesosWarning.ReplaceAllLiteral(mesosRoutine.ReplaceAllLiteral(text, nil), []byte(mesosPrefix))
}

// stderrLines keeps only the last of each warning of Mesos's, as a failing check repeats its own without end.
func stderrLines(text []byte) []string {
	var lines []string
	for line := range strings.FieldsFuncSeq(string(tidyStderr(text)), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if strings.HasPrefix(line, mesosPrefix) {
			lines = slices.DeleteFunc(lines, func(earlier string) bool { return earlier == line })
		}
		lines = append(lines, line)
	}
	return lines
}
