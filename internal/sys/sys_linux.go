package sys

import (
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const HasPIDNamespaces = true

// A process never changes its PID namespace, and /proc is slow to ask.
var knownPIDNamespace atomic.Uint64

// PIDNamespace returns 0 if /proc does not say.
func PIDNamespace() uint64 {
	var st unix.Stat_t
	if knownPIDNamespace.Load() == 0 && unix.Stat("/proc/self/ns/pid", &st) == nil {
		knownPIDNamespace.Store(st.Ino)
	}
	return knownPIDNamespace.Load()
}

// makePrivate sets the mode that bind will give the file. A connect checks
// permission first and listening later, so a stranger who passed a looser mode now
// would get in after listen.
func makePrivate(fd int) error {
	return restart(func() error { return unix.Fchmod(fd, 0o600) })
}
