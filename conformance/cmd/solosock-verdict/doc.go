// Command solosock-verdict says whether a daemon, in any language and with any wire
// protocol, keeps solosock's six guarantees for its Unix socket path.
//
//	solosock-verdict ./mydaemon --socket {}
//
// docs/verdict.md is its manual.
package main

// The exit statuses.
const (
	exitHeld        = 0
	exitBroken      = 1
	exitCouldNotRun = 2
)
