package api

import (
	"maps"
	"net/http"
	"slices"
)

func RuledRoutes() []string { return slices.Sorted(maps.Keys(rules)) }

func Register(pattern string) { router{mux: http.NewServeMux()}.HandleFunc(pattern, http.NotFound) }
