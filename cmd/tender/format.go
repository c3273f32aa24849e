package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
)

const mebibyte = 1 << 20

// number shows an amount to the thousandth, which is as exact as Mesos is.
func number(n float64) string {
	return strconv.FormatFloat(math.Round(n*1000)/1000, 'f', -1, 64)
}

// amount shows so much of the named resource.
func amount(name string, n float64) string {
	if name == "mem" || name == "disk" {
		return units.BytesSize(n * mebibyte)
	}
	return number(n)
}

// count shows "1 task" or "2 tasks".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// age shows the time since t in the largest unit of which there are at least two.
func age(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	switch d := max(time.Since(t), 0); {
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/(24*time.Hour))
	}
}

// dueTime shows a schedule's time in its own zone.
func dueTime(t time.Time) string { return t.Format("Mon 2006-01-02 15:04:05 -07:00") }

// pairs shows a map as "a=1,b=2".
func pairs[V any](m map[string]V, text func(string, V) string) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		parts = append(parts, key+"="+text(key, m[key]))
	}
	return strings.Join(parts, ",")
}

// shorten cuts s to fit in a table. The whole text is there with -o json.
func shorten(s string) string {
	const most = 120
	if runes := []rune(s); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return s
}
