package main

import (
	"strings"
	"testing"

	"github.com/tender/tender/client"
)

func TestAgentsSayWhyTheirRoomIsNotUsed(t *testing.T) {
	var out strings.Builder
	console{out: &out}.restraints([]client.Agent{{Hostname: "a1"}, {Hostname: "a2", HeldFor: "big"}, {Hostname: "a3", AvoidedBy: []string{"etl", "render"}}})
	want := `
a2 is held for big, and starts no other job's task: see 'tender why big'.
a3 is avoided by etl, render, whose tasks keep failing there.
`
	if out.String() != want {
		t.Errorf("got:%swant:%s", out.String(), want)
	}
}
