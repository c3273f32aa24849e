package web

import (
	"cmp"
	"fmt"
	"html/template"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/tender/tender/client"
)

var funcs = template.FuncMap{
	"asset":  func(name string) string { return assetURLs()[name] },
	"jobURL": jobURL, "taskURL": taskURL, "agentURL": agentURL,
	"whole": whole, "count": count, "number": number, "amount": amount, "amounts": amounts, "percent": percent,
	"bytes": func(n int64) string { return size(float64(n)) },
	"when":  when, "badge": badge, "taskBadge": taskBadge, "label": label, "sentence": sentence,
	"split": strings.Split, "join": strings.Join, "odd": func(n int) bool { return n%2 == 1 },
	"progress": progress, "eventBadge": eventBadge, "staying": staying, "partitionOf": partitionOf,
}

func jobURL(name string) string { return "/jobs/" + url.PathEscape(name) }
func taskURL(id string) string  { return "/tasks/" + url.PathEscape(id) }
func agentURL(id string) string { return "/agents/" + url.PathEscape(id) }

const mebibyte = 1 << 20

var english = message.NewPrinter(language.English)

func whole(n int) string { return english.Sprintf("%d", n) }

// count shows "1 task" or "2,000 tasks".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return whole(n) + " " + noun + "s"
}

// number shows about three digits, and nothing finer than Mesos's thousandth.
func number(n float64) string {
	scale := 1000.0
	switch size := math.Abs(n); {
	case size >= 100:
		return whole(int(math.Round(n)))
	case size >= 10:
		scale = 10
	case size >= 1:
		scale = 100
	}
	return strconv.FormatFloat(math.Round(n*scale)/scale, 'f', -1, 64)
}

func size(bytes float64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB"}
	for len(units) > 1 && math.Abs(bytes) >= 1024 {
		bytes, units = bytes/1024, units[1:]
	}
	return number(bytes) + "\u00a0" + units[0]
}

// amount shows so much of the named resource.
func amount(name string, n float64) string {
	if name == "mem" || name == "disk" {
		return size(n * mebibyte)
	}
	return number(n)
}

// resourceNames has cpus and mem first.
func resourceNames(a client.Amounts) []string {
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(a)), func(name string) bool { return name == "cpus" || name == "mem" })
	return append([]string{"cpus", "mem"}, others...)
}

func amounts(a client.Amounts) string {
	var parts []string
	for _, name := range resourceNames(a) {
		if a[name] != 0 {
			parts = append(parts, amount(name, a[name])+"\u00a0"+name)
		}
	}
	return cmp.Or(strings.Join(parts, " · "), "nothing")
}

// percent shows a part, or a dash for one below 0, which is not known.
func percent(part float64) string {
	if part < 0 {
		return "–"
	}
	return strconv.Itoa(int(math.Round(100*part))) + "%"
}

// span shows a duration in its two largest units.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	two := func(large time.Duration, name string, small time.Duration, smallName string) string {
		return strings.TrimSuffix(fmt.Sprintf("%d%s %d%s", d/large, name, d%large/small, smallName), " 0"+smallName)
	}
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", max(d, 0).Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return two(time.Minute, "m", time.Second, "s")
	case d < day:
		return two(time.Hour, "h", time.Minute, "m")
	}
	return two(day, "d", time.Hour, "h")
}

// ago shows how far a time is from now, which needs no time zone.
func ago(t time.Time) string {
	d := time.Since(t)
	if d.Abs() < time.Second {
		return "now"
	}
	text, _, _ := strings.Cut(span(d.Abs()), " ")
	if d < 0 {
		return "in " + text
	}
	return text + " ago"
}

// stamp is a time as the template "time" shows it.
type stamp struct{ Exact, Text string }

func when(t time.Time) stamp {
	if t.IsZero() {
		return stamp{}
	}
	return stamp{t.UTC().Format(time.RFC3339), ago(t)}
}

// label turns a name such as TASK_LOST_WHILE_DOWN into words.
func label(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(strings.TrimPrefix(name, "TASK_"), "REASON_"), "_", " "))
}

// openers are the words that the server's sentences begin with.
var openers = strings.Fields("a agent all an each instance it its job line no nor not nothing only queue run samples task that the there this version you your")

// sentence starts a message with a capital letter, unless it may begin with a key or a name, whose case matters.
func sentence(text string) string {
	if first, _, _ := strings.Cut(text, " "); slices.Contains(openers, first) {
		return capital(text)
	}
	return text
}

func capital(word string) string { return strings.ToUpper(word[:1]) + word[1:] }
