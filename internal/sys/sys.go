// Package sys holds the system calls, by platform. They return the system's bare
// errors and know nothing of the protocol. A new platform supplies what sys_other.go lists.
package sys

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"time"
)

// ErrBusy is how every platform reports a lock that is held by another.
var ErrBusy = errors.New("lock is held")

// FileInfo is the part of a file's status that callers use. It stands in for
// fs.FileInfo because the lock is not an os.File, which the collector would close.
type FileInfo struct {
	ID      FileID
	Kind    Kind
	Perm    fs.FileMode
	SetGID  bool
	UID     int
	GID     uint32
	Links   uint64
	Size    int64
	ModTime time.Time
}

// A FileID names a file for as long as something holds it open.
type FileID struct {
	device, inode uint64
	inodeHigh     uint64 //nolint:unused // only Windows has ids of 128 bits
}

// Decimal returns the device and the inode, with a space between them.
func (id FileID) Decimal() string {
	return strconv.FormatUint(id.device, 10) + " " + strconv.FormatUint(id.inode, 10)
}

// A Kind is a file's type, as messages spell it.
type Kind string

const (
	KindRegular   Kind = "regular file"
	KindDirectory Kind = "directory"
	KindSymlink   Kind = "symlink"
	KindFIFO      Kind = "FIFO"
	KindSocket    Kind = "socket"
	KindDevice    Kind = "device"
)

// A SocketType is the kind of socket that Connect tries.
type SocketType int

const (
	Datagram SocketType = iota
	Stream
)

// An Answer is yes or no, or unknown where the kernel will not say.
type Answer int

// The answers.
const (
	Unknown Answer = iota
	Yes
	No
)

// MkdirPrivate makes a directory of mode 0700 whatever the umask. Daemons often run
// under umask 0177, and could not enter it otherwise.
func MkdirPrivate(name string) error {
	err := os.Mkdir(name, 0o700)
	if err == nil && HasPermissions {
		err = Chmod(name, 0o700)
	}
	return err
}

// BareCause strips the standard library's wrapping from a system error, since our
// messages name the step and the path themselves.
func BareCause(err error) error {
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		err = inner
	}
	return err
}
