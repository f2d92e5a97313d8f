//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/internal/sys"
)

var errPlatform error // nil, since this system is supported

// openLock opens or creates the lock file. It follows no symlink, so that a link
// planted there cannot make it create or write a file elsewhere.
func openLock(name string) (sys.File, error) {
	return sys.Open(name, unix.O_CREAT|unix.O_RDWR|unix.O_NOFOLLOW)
}

// flock takes the lock, or returns sys.ErrBusy at once. Unlike an fcntl lock it belongs
// to the open file, so it excludes other goroutines, and survives their closes.
func flock(f sys.File) error { return f.Flock(unix.LOCK_EX | unix.LOCK_NB) }
