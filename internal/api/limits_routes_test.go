package api_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
)

func TestRoutesTakeABodyWhereOpenAPISaysSo(t *testing.T) {
	s := withoutMaster(t)
	description := decode[struct {
		Paths map[string]map[string]struct{ RequestBody json.RawMessage }
	}](t, s.expect(200, "GET /openapi.json", ""))
	if len(description.Paths) == 0 {
		t.Fatal("no route is described")
	}
	parameter := regexp.MustCompile(`\{\w+\}`)
	for path, operations := range description.Paths {
		for method, operation := range operations {
			route := strings.ToUpper(method) + " " + parameter.ReplaceAllString(path, "0") + "?follow=false"
			reply := s.send(route, `{"key": 1}`, "Content-Type", "application/json")
			if refused := strings.Contains(reply.Body.String(), "takes no body"); refused != (operation.RequestBody == nil) {
				t.Errorf("%s, described with a body: %t, gave %d %.100q", route, operation.RequestBody != nil, reply.Code, reply.Body)
			}
		}
	}
}
