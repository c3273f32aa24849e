package offers_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

var goodResources = map[string]string{
	"":                                  "",
	" mem : 64 ;; cpus:0.5;\r\n":        "cpus:0.5;mem:64",
	"cpus:1\r\ncpus(*):2\r\ngpus:0":     "cpus:3",
	"cpus ( a/b ):1e1":                  "cpus(a/b):10",
	"ports:[5-6, 1 - 4,9-9];ports:[]":   "ports:[1-6,9-9]",
	"Licences:2;ports(prod):[1-2];x:.5": "Licences:2;ports(prod):[1-2];x:0.5",
}

var badResources = map[string]string{
	"cpus": "name:value", ":4": "name:value", "cpus(prod:4": "name:value", "cpus):4": "name:value", "cpus:": "missing",
	"CPUs:4": "lower case", "cpus():4": "empty", "cpus(a b):4": "white space", "cpus:-1": "not negative", "cpus:NaN": "plain number",
	"cpus:Inf": "plain number", "mem:4GB": "MiB", "cpus:4,mem:64": "plain number", "cpus:1e13": "too large", "ports:80": "ranges",
	"ports:[80]": "80-80", "ports:[9-1]": "not a range", "ports:[1-2": "closing", "bugs:{a,b}": "sets",
}

func TestParse(t *testing.T) {
	for text, want := range goodResources {
		if got := parse(t, text).String(); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
	for text, cause := range badResources {
		if _, err := offers.Parse("disk:1;" + text); err == nil || !strings.Contains(err.Error(), text) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want the entry and %q", text, err, cause)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seeds := range []map[string]string{goodResources, badResources} {
		for text := range seeds {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := offers.Parse(text)
		// Entries may add up to more than one entry may say.
		if err != nil || slices.ContainsFunc(r.Scalars(), func(q offers.Quantity) bool { return q.Amount.Float() > 1e12 }) {
			return
		}
		if again := parse(t, r.String()); !again.Contains(r) || !r.Contains(again) {
			t.Errorf("%q is %q, which is read as %q", text, r, again)
		}
	})
}

const sampleAttributes = "rack: r1;gen:3.50;level:0.8001\r\nslots:[3-4,1-2];url:http://x:1;v:1.2.3"

func TestAttributes(t *testing.T) {
	list, err := offers.ParseAttributes(sampleAttributes)
	if err != nil {
		t.Fatal(err)
	}
	list = append(list, protos.Attribute{Name: "os", Type: protos.Value_SET, Set: &protos.Value_Set{Item: []string{"b", "a"}}})
	var got []string
	for _, a := range list {
		text, _ := offers.AttributeOf("h", list, a.Name)
		got = append(got, a.Name+" "+a.Type.String()+" "+text)
	}
	want := []string{"rack TEXT r1", "gen SCALAR 3.5", "level SCALAR 0.8", "slots RANGES [1-4]", "url TEXT http://x:1", "v TEXT 1.2.3", "os SET {a,b}"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if host, _ := offers.AttributeOf("h", list, "hostname"); host != "h" {
		t.Errorf("the hostname is %q", host)
	}
	if _, found := offers.AttributeOf("h", list, "Rack"); found {
		t.Error("names must keep their letter case")
	}
	for _, text := range []string{"rack", "rack:", ":r1", "slots:[1", "os:{a}"} {
		if _, err := offers.ParseAttributes(text); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func FuzzParseAttributes(f *testing.F) {
	for _, text := range []string{sampleAttributes, "a:-0", "a:1e308", "a:[]", "a:0x1p4", ":"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		list, _ := offers.ParseAttributes(text)
		for _, a := range list {
			again, err := offers.ParseAttributes(a.Name + ":" + offers.AttributeText(a))
			if err != nil || len(again) != 1 || again[0].Name != a.Name || again[0].Type != a.Type {
				t.Errorf("%v is shown as %q, which is read as %v, %v", &a, offers.AttributeText(a), again, err)
			}
		}
	})
}

func TestCheckRole(t *testing.T) {
	for _, role := range []string{"*", "prod", "a/b-c/d.e", "a*", "..."} {
		if err := offers.CheckRole(role); err != nil {
			t.Error(err)
		}
	}
	for _, role := range []string{"", ".", "a/..", "a/*", "/a", "a/", "a//b", "-a", "a/-b", "a b", "a\t", "a\x7f"} {
		if offers.CheckRole(role) == nil {
			t.Errorf("%q passes for a role", role)
		}
	}
}
