package sys

import (
	"errors"

	"golang.org/x/sys/windows"
)

// lockedByte is at offset 2^62. Windows locks are mandatory, so a lock over the
// record would keep everybody else from reading it.
func lockedByte() *windows.Overlapped { return &windows.Overlapped{OffsetHigh: 1 << 30} }

func (f File) Lock() error { return f.lock(windows.LOCKFILE_EXCLUSIVE_LOCK) }

func (f File) LockShared() error { return f.lock(0) }

func (f File) Unlock() error { return windows.UnlockFileEx(windows.Handle(f), 0, 1, 0, lockedByte()) }

// lock locks that byte without waiting, or returns [ErrBusy].
func (f File) lock(flags uint32) error {
	err := windows.LockFileEx(windows.Handle(f), flags|windows.LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, lockedByte())
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrBusy
	}
	return err
}

// Locked reads the locked byte, which fails while it is locked. A read that
// goes through proves nothing, since not every filesystem enforces locks.
func Locked(name string, _ FileID) (state Answer, pid int) {
	f, err := OpenRead(name)
	if err != nil {
		return Unknown, 0
	}
	defer f.Close() //nolint:errcheck // it was only read
	var n uint32
	if err := windows.ReadFile(windows.Handle(f), make([]byte, 1), &n, lockedByte()); errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return Yes, 0
	}
	return Unknown, 0
}
