package solosock

import (
	"errors"

	"golang.org/x/sys/windows"
)

// openLock does not share deletion, so no cleaner can remove a held lock file.
func openLock(name string) (file, error) {
	return open(name, windows.GENERIC_READ|windows.GENERIC_WRITE, shareData, windows.OPEN_ALWAYS)
}

// lockedByte is at offset 2^62. Windows locks are mandatory, so a lock over the
// record would keep everybody else from reading it.
func lockedByte() *windows.Overlapped { return &windows.Overlapped{OffsetHigh: 1 << 30} }

func (f file) lock() error { return f.lockFileEx(windows.LOCKFILE_EXCLUSIVE_LOCK) }

func (f file) lockShared() error { return f.lockFileEx(0) }

func (f file) unlock() error { return windows.UnlockFileEx(windows.Handle(f), 0, 1, 0, lockedByte()) }

func (f file) lockFileEx(flags uint32) error {
	err := windows.LockFileEx(windows.Handle(f), flags|windows.LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, lockedByte())
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return errBusy
	}
	return err
}

// findHolder reads the locked byte, which fails while it is locked. A read that
// goes through proves nothing, since not every filesystem enforces locks.
func findHolder(name string, _ fileID) (state LockState, pid int) {
	f, err := openRead(name)
	if err != nil {
		return LockUnknown, 0
	}
	defer f.close() //nolint:errcheck // it was only read
	var n uint32
	if err := windows.ReadFile(windows.Handle(f), make([]byte, 1), &n, lockedByte()); errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return LockHeld, 0
	}
	return LockUnknown, 0
}
