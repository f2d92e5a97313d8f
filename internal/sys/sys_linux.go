package sys

import (
	"errors"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	HasPIDNamespaces     = true
	NewFilesTakeDirGroup = false // unless the directory is set-group-ID
)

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
// would get in after listen. WSL 1 may have no such call, and then goes without, as macOS does.
func makePrivate(fd int) error {
	err := restart(func() error { return unix.Fchmod(fd, 0o600) })
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
