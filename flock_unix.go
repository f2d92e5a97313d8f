//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"errors"

	"golang.org/x/sys/unix"
)

// openLock cannot be hung by a FIFO, or made to create a file through a symlink.
func openLock(name string) (file, error) { return open(name, unix.O_CREAT|unix.O_RDWR) }

func (f file) lock() error { return f.flock(unix.LOCK_EX | unix.LOCK_NB) }

func (f file) lockShared() error { return f.flock(unix.LOCK_SH | unix.LOCK_NB) }

func (f file) unlock() error { return f.flock(unix.LOCK_UN) }

func (f file) flock(how int) error {
	err := restart(func() error { return unix.Flock(int(f), how) })
	if errors.Is(err, unix.EWOULDBLOCK) {
		return errBusy
	}
	return err
}
