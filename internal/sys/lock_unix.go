//go:build linux || darwin || freebsd || netbsd || openbsd

package sys

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Flock is flock(2), with [ErrBusy] for a lock that another holds.
func (f File) Flock(how int) error {
	err := restart(func() error { return unix.Flock(int(f), how) })
	if errors.Is(err, unix.EWOULDBLOCK) {
		return ErrBusy
	}
	return err
}

func (f File) Lock() error       { return f.Flock(unix.LOCK_EX | unix.LOCK_NB) }
func (f File) LockShared() error { return f.Flock(unix.LOCK_SH | unix.LOCK_NB) }
func (f File) Unlock() error     { return f.Flock(unix.LOCK_UN) }
