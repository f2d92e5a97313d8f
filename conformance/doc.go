// Package conformance holds every implementation to spec/protocol.md from the outside.
// README.md says how to run it.
//
// Its cases are in ordinary files, so that solosock-verdict runs the very ones that `go test`
// does. What it exports is for that command alone, and may change.
package conformance
