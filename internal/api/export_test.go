package api

import (
	"maps"
	"net/http"
	"slices"
)

func RuledRoutes() []string { return slices.Sorted(maps.Keys(rules)) }

func MarathonRoutes() []string { return slices.Sorted(maps.Keys(marathonRules)) }

func Register(pattern string) { router{mux: http.NewServeMux()}.HandleFunc(pattern, http.NotFound) }
