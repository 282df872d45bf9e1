// Package bench times the deltaworker binary against hand-written SQL on each
// engine, checks every result, and writes the tables and the chart of
// docs/performance.md. It is all in test files; `make bench` runs it.
package bench
