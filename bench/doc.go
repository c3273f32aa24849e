// Package bench holds the benchmarks behind docs/performance.md. Each reports
// ratios that were measured within one run. `make bench` runs them all.
package bench
