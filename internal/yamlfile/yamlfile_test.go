package yamlfile_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/tender/tender/internal/yamlfile"
)

type sample struct {
	Text    string             `json:"text"`
	Count   *int               `json:"count"`
	On      bool               `json:"on"`
	Words   []string           `json:"words"`
	Names   map[string]string  `json:"names"`
	Amounts map[string]float64 `json:"amounts" amounts:"yes"`
	Items   []struct {
		Port uint16 `json:"port"`
	} `json:"items"`
}

func read(text string) (sample, *yamlfile.File) {
	var s sample
	file := yamlfile.Parse("f", []byte(text))
	for _, document := range file.Documents() {
		document.Decode(&s)
	}
	return s, file
}

func TestValues(t *testing.T) {
	for text, want := range map[string]sample{
		"words: [1.10, 010, 0x1F, yes, 2024-01-02, 1e3, 'null', !!str ~, <<]": {
			Words: []string{"1.10", "010", "0x1F", "yes", "2024-01-02", "1e3", "null", "~", "<<"},
		},
		"{COUNT: 010, On: YES, text: }":              {Count: new(10), On: true},
		`{"count": " 2.0", "on": "off"}`:             {Count: new(2)},
		"names:\n a: 1\n A: 2\n b:":                  {Names: map[string]string{"a": "1", "A": "2", "b": ""}},
		`{"names": {"<<": "a\/` + "\u2028 " + `b"}}`: {Names: map[string]string{"<<": "a/\u2028 b"}},
		"text: |\r\n  a\r\n  b\r\n":                  {Text: "a\nb\n"},
		"names: {<<: [&m {a: 1}, *m, {a: 2, b: 2}], b: 3}": {
			Names: map[string]string{"a": "1", "b": "3"},
		},
	} {
		if got, file := read(text); file.Err() != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v; want %+v", text, got, file.Err(), want)
		}
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]float64{
		"256": 256, "0.5": 0.5, "1g": 1024, "1G": 1024, "1GB": 1024, "1GiB": 1024, "1gi": 1024, "1.5 GiB": 1536,
		"512M": 512, "512m": 512, "512k": 0.5, "1048576b": 1, "2T": 2 << 20,
	} {
		if got, file := read("amounts: {Disk: " + text + "}"); file.Err() != nil || got.Amounts["disk"] != want {
			t.Errorf("%s: got %v, %v; want %v", text, got.Amounts, file.Err(), want)
		}
	}
	for _, text := range []string{"", "g", "1x", "1i", "1bi", "1 gigs", "-1g", "1,5g", "NaN", "Inf", "0x10", "1g1"} {
		if got, file := read("amounts:\n  mem: " + text); !strings.HasPrefix(fmt.Sprint(file.Err()), "f:2: amounts.mem: expected a size") {
			t.Errorf("%q: got %v, %v", text, got.Amounts, file.Err())
		}
	}
}

func TestErrorsNameTheLineAtFault(t *testing.T) {
	filler := strings.Repeat("  k: v\n\n  # note\n", 10) // 30 lines
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{"text:\u00a0a\ncount: 1\n", 2, "no-break space"},
		{"{\n// note\n\"count\": 1}\n", 2, "not //"},
		{"a: b: c", 1, "quote text"},
		{"names:\n" + filler + " text: x\n\n# note\ncount: 1\non: true\n", 32, "check the indentation"},
		{"names:\n" + filler + "\ttext: x\ncount: 1\n", 32, "tabs"},
		{"text: a\ncount:1\non: true\n", 2, "a space after the colon"},
		{"text: \"a\nnames:\n" + filler, 1, "a quote is not closed"},
		{"on: true\ntext: \"C:\\path\"\ncount: 1\n", 2, "backslash"},
		{"on: true\nwords: [a, b\ncount: 1\n", 2, "']'"},
		{"on: true\nwords: [a,\n" + strings.Repeat("  b\n", 10), 2, "']'"},
		{"{\n\"on\": true,\n\"count\": 1\n\"text\": \"a\"\n}\n", 3, "','"},
		{"names:\n" + filler + "text: *nothing\ncount: 1\n", 32, "unknown anchor"},
		{"on: true\nwords: &a [*a]", 2, "inside the value"},
		{"on: true\ntext: !cmd x", 2, "tag"},
		{"on: true\ntext: caf\xe9", 2, "not UTF-8"},
		{"on: true\ntext: a\x00", 2, "U+0000"},
		{"on: true\nnames: {hosts: a,b}", 2, "names.b: has no value"},
		{"# note\n%TAG !t! x\n--- {}", 2, "%TAG"},
		{"on: true\nnames: {<<: a}", 2, "can be merged"},
		{"on: true\nnames: {[a]: b}", 2, "a key must be text"},
		{"\ufeff# note\r\n\r\non: true\r\n---\r\nitems:\r\n- port: 65536\r\n", 6, "items[0].port: 65536 is out of range"},
		{"{\r\n\"on\": true,\r\n\r\n\"on\": false}", 4, "twice, first on line 2"},
	} {
		_, file := read(c.text)
		if got := file.Errors(); len(got) != 1 || got[0].Line != c.line || !strings.Contains(got[0].Error(), c.want) {
			t.Errorf("%q: got %v, want line %d and %q", c.text, file.Err(), c.line, c.want)
		}
	}
}

func TestErrorfFindsItsKey(t *testing.T) {
	_, file := read("text: &p a\nItems:\n  - {}\n  - PORT: 1\nnames:\n  a: 1\n  A: 2\n  <<:\n    b.c: *p\ncount: x\n")
	for _, key := range []string{"", "on", "items[0].port", "items[1].port", "names.A", yamlfile.Key("names", "b.c"), "count"} {
		file.Documents()[0].Errorf(key, "no")
	}
	want := `f:1: no
f:1: on: no
f:3: items[0].port: no
f:4: items[1].port: no
f:7: names.A: no
f:9: names."b.c": no
f:10: count: expected a number such as 3, found "x"`
	if got := file.Err().Error(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func lines(n int, line func(i int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(line(i) + "\n")
	}
	return text.String()
}

// beyondLimits are files that would cost much if they were read to the end.
func beyondLimits() map[string]struct{ text, want string } {
	const deep, many = "nested more than 64", "more than 2000000"
	return map[string]struct{ text, want string }{
		"size":        {strings.Repeat(" ", yamlfile.MaxBytes+1), "larger than 16 MiB"},
		"brackets":    {strings.Repeat("[", 1<<20), deep},
		"JSON":        {strings.Repeat("[", 100) + strings.Repeat("]", 100), deep},
		"dashes":      {strings.Repeat("- ", 1<<20), "more than 512 columns"},
		"values":      {"[" + strings.Repeat("1,", 3<<20) + "1]", many},
		"alias chain": {"- &a0 x\n" + lines(100, func(i int) string { return fmt.Sprintf("- &a%d [*a%d]", i+1, i) }), deep},
		"alias tree":  {"- &a0 x\n" + lines(50, func(i int) string { return fmt.Sprintf("- &a%d [*a%d, *a%[2]d]", i+1, i) }), many},
		"merge tree":  {"- &a0 {}\n" + lines(25, func(i int) string { return fmt.Sprintf("- &a%d {<<: [*a%d, *a%[2]d]}", i+1, i) }), many},
		"alias text":  {"- &a " + strings.Repeat("x", 1<<17) + strings.Repeat("\n- *a", 1000), "64 MiB of text"},
	}
}

func TestLimits(t *testing.T) {
	for name, c := range beyondLimits() {
		if _, file := read(c.text); !strings.Contains(fmt.Sprint(file.Err()), c.want) {
			t.Errorf("%s: got %v, want %q", name, file.Err(), c.want)
		}
	}
}

func BenchmarkRefusal(b *testing.B) {
	for name, c := range beyondLimits() {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				read(c.text)
			}
		})
	}
}

// BenchmarkGrowth shows that shapes which make some parsers quadratic take linear time.
func BenchmarkGrowth(b *testing.B) {
	for name, build := range map[string]func(n int) string{
		"keys": func(n int) string {
			return "names:\n" + lines(n, func(i int) string { return fmt.Sprintf("  k%d:", i) })
		},
		"unknown keys": func(n int) string { return lines(n, func(i int) string { return fmt.Sprintf("k%d: v", i) }) },
		"one line":     func(n int) string { return "words: [" + strings.Repeat("a, ", n) + "]" },
		"deep line":    func(n int) string { return strings.Repeat("[", 9000) + strings.Repeat("a, ", n) },
		"comments":     func(n int) string { return "names:\n" + strings.Repeat("  # a\n\n # b\n", n) + "on: true" },
		"commented":    func(n int) string { return "items:\n" + strings.Repeat("# a\n- port: 1 # b\n  # c\n\n", n) },
		"blank lines":  func(n int) string { return "on: true # a" + strings.Repeat("\n", n) + "text: a" },
		"documents":    func(n int) string { return strings.Repeat("--- {} # a\n", n) },
		"dedent": func(n int) string {
			return strings.Repeat("- ", 250) + "a\n" + strings.Repeat("  # a\n\n    # b\n\n", n) + "- b"
		},
	} {
		for _, n := range []int{25_000, 100_000} {
			text := build(n)
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				for b.Loop() {
					read(text)
				}
			})
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("text: &a x\nwords: [*a, 1]\nnames: {<<: {a: b}}\namounts: {mem: 1g}\nitems:\n- port: 1 # note\n---\ncount: 2")
	f.Add(`{"text": "\u00e9", "on": true, "items": [{"port": 1e2}, null]}`)
	f.Add("text: \"a\n  b: [")
	f.Fuzz(func(t *testing.T, text string) {
		_, file := read(text)
		if len(file.Errors()) > yamlfile.MaxErrors+1 {
			t.Errorf("%d errors", len(file.Errors()))
		}
		for _, err := range file.Errors() {
			if err.Line < 0 || err.Line > len(text)+1 || len(err.Error()) > 2000 || strings.ContainsAny(err.Error(), "\x00\x1b\r\n") {
				t.Errorf("line %d: %q", err.Line, err)
			}
		}
	})
}
