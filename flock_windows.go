package solosock

import (
	"errors"

	"golang.org/x/sys/windows"

	"github.com/solosock/solosock/internal/sys"
)

var errPlatform error // nil, since this system is supported

// openLock opens or creates the lock file, following no reparse point. It does not
// share deletion, so no cleaner can remove a held lock file.
func openLock(name string) (sys.File, error) {
	const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE
	return sys.Open(name, windows.GENERIC_READ|windows.GENERIC_WRITE, share, windows.OPEN_ALWAYS)
}

// flock takes the lock, or returns sys.ErrBusy. Windows frees a dead holder's lock some
// milliseconds late, so it tries again briefly unless the record names a live one.
func flock(f sys.File) error {
	return sys.RetryBriefly(f.Lock, func(err error) bool {
		if !errors.Is(err, sys.ErrBusy) {
			return false
		}
		holder := readOwner(f)
		return holder == nil || holder.Liveness != LivenessAlive
	})
}
