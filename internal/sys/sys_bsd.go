//go:build darwin || freebsd || netbsd || openbsd

package sys

import "golang.org/x/sys/unix"

const (
	HasPIDNamespaces     = false
	NewFilesTakeDirGroup = true
)

func PIDNamespace() uint64 { return 0 }

// makePrivate has nothing to call: these kernels reject fchmod on a socket.
func makePrivate(int) error { return nil }

// BoundElsewhere has nobody to ask on these systems.
func BoundElsewhere(int, string, FileID) bool { return false }

// Locked tests the lock without taking it. These kernels keep flock and fcntl
// locks in one table, so F_GETLK sees ours, though not the holder's pid.
func Locked(name string, _ FileID) (state Answer, pid int) {
	f, err := OpenRead(name)
	if err != nil {
		return Unknown, 0
	}
	defer f.Close() //nolint:errcheck // it was only tested
	test := unix.Flock_t{Type: unix.F_WRLCK}
	switch err := unix.FcntlFlock(uintptr(f), unix.F_GETLK, &test); {
	case err != nil:
		return Unknown, 0
	case test.Type == unix.F_UNLCK:
		return No, 0
	}
	return Yes, 0
}
