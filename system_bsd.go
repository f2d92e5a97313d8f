//go:build darwin || freebsd || netbsd || openbsd

package solosock

import "golang.org/x/sys/unix"

const hasPIDNamespaces = false

func pidNamespace() uint64 { return 0 }

// makePrivate has nothing to call: these kernels reject fchmod on a socket.
func makePrivate(int) error { return nil }

// boundElsewhere has nobody to ask on these systems.
func boundElsewhere(int, fileID) bool { return false }

// findHolder tests the lock without taking it. These kernels keep flock and fcntl
// locks in one table, so F_GETLK sees ours, though not the holder's pid.
func findHolder(name string, _ fileID) (state LockState, pid int) {
	f, err := openRead(name)
	if err != nil {
		return LockUnknown, 0
	}
	defer f.close() //nolint:errcheck // it was only tested
	test := unix.Flock_t{Type: unix.F_WRLCK}
	switch err := unix.FcntlFlock(uintptr(f), unix.F_GETLK, &test); {
	case err != nil:
		return LockUnknown, 0
	case test.Type == unix.F_UNLCK:
		return LockFree, 0
	}
	return LockHeld, 0
}
