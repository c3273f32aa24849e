// Package integration tests the tender binary together with HAProxy and
// Prometheus, set up from the examples in docs/discovery.md. Its tests have the
// build tag ci.
package integration
