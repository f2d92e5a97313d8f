// Package bridge lends the command and package client what they need of package
// solosock's insides, so that none of it becomes public API. That package fills in
// these functions, once, as it is initialised.
package bridge

import "os"

var (
	// Validate runs OpenListener's first step alone. The options are nil or a
	// []solosock.Option.
	Validate func(sockPath string, options any) error

	// WaiterPIDs returns the standbys for a path, in order.
	WaiterPIDs func(sockPath string) []int

	// LockFD returns the descriptor of a *solosock.Lock, which stays the Lock's. Unix only.
	LockFD func(lock any) int

	// TakeSocket closes a *solosock.Listener from Lock.Listen, but leaves its socket
	// bound and returns it. Unix only.
	TakeSocket func(listener any) *os.File
)
