package sys

import "errors"

// A Claim says that a process holds a lock. Pin checks it with what the system offers.
type Claim struct {
	PID     int // 0 if nobody is named
	Lock    FileID
	Address string // a socket that the process listens on, for macOS and the BSDs
	Since   int64  // the Unix time by which it had started, for Windows
}

// Why Pin refuses, apart from the system's own errors.
var (
	ErrUnseen    = errors.New("the process cannot be seen")
	ErrNotHolder = errors.New("the process does not hold the lock")
)
