package solosock

import (
	"errors"
	"io/fs"
	"os"
	"time"
)

// A system holds the calls at which the protocol can fail or be overtaken. Each
// path carries one, so a test can stage a fault or a race for a single instance.
// The platform files supply the real ones; all return the system's bare error.
type system struct {
	openLock func(name string) (file, error)
	flock    func(f file) error // exclusive, or errBusy at once
	lstat    func(name string) (fileInfo, error)
	connect  func(address string, t socketType) error
	unlink   func(name string) error
	bind     func(s *socket, address string) error
	chown    func(name string, gid uint32) error
	lchmod   func(name string, mode fs.FileMode) error
	listen   func(s *socket) error
	rename   func(from, to string) error
}

func realSystem() *system {
	return &system{
		openLock: openLock,
		flock:    file.lock,
		lstat:    lstat,
		connect:  connect,
		unlink:   unlink,
		bind:     (*socket).bind,
		chown:    chown,
		lchmod:   lchmod,
		listen:   (*socket).listen,
		rename:   rename,
	}
}

// errBusy is how every platform reports a lock that is held by another.
var errBusy = errors.New("lock is held")

// fileInfo is the part of a file's status that the protocol uses. It stands in for
// fs.FileInfo because the lock is not an os.File, which the collector would close.
type fileInfo struct {
	id      fileID
	kind    kind
	perm    fs.FileMode
	uid     int
	links   uint64
	size    int64
	modTime time.Time
}

// A fileID names a file for as long as something holds it open.
type fileID struct{ device, inode uint64 }

// A kind is a file's type, as messages spell it.
type kind string

const (
	kindRegular   kind = "regular file"
	kindDirectory kind = "directory"
	kindSymlink   kind = "symlink"
	kindFIFO      kind = "FIFO"
	kindSocket    kind = "socket"
	kindDevice    kind = "device"
)

type socketType int

const (
	datagram socketType = iota
	stream
)

// leadsTo reports whether name is still the file id. A missing name is no error.
func (sys *system) leadsTo(name string, id fileID) (bool, error) {
	info, err := sys.lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && info.id == id, err
}

// mkdirPrivate sets the mode itself, because daemons on sockets often run under umask
// 0177, and could not enter the directory.
func mkdirPrivate(name string) error {
	err := os.Mkdir(name, 0o700)
	if err == nil && hasPermissions {
		err = chmod(name, 0o700)
	}
	return err
}
