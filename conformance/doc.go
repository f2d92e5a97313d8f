// Package conformance holds every implementation to spec/protocol.md from the
// outside. It has only tests; README.md says how to run them.
package conformance
