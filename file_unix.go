//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"errors"
	"io/fs"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	hasPermissions  = true
	errNotPermitted = unix.EPERM
	errNotDirectory = unix.ENOTDIR
)

var errPlatform error

// A file is a bare descriptor, which no garbage collector closes.
type file int

func open(name string, flags int) (f file, err error) {
	flags |= unix.O_CLOEXEC | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY
	err = restart(func() error {
		fd, err := unix.Open(name, flags, 0o600)
		f = file(fd)
		return err
	})
	return f, err
}

func openRead(name string) (file, error) { return open(name, unix.O_RDONLY) }

func createEntry(name string) (file, error) { return open(name, unix.O_CREAT|unix.O_EXCL|unix.O_RDWR) }

func (f file) close() error { return unix.Close(int(f)) }

func (f file) readStart(buf []byte) (n int, err error) {
	err = restart(func() (err error) {
		n, err = unix.Pread(int(f), buf, 0)
		return err
	})
	return n, err
}

func (f file) writeStart(data []byte) error {
	return restart(func() error {
		_, err := unix.Pwrite(int(f), data, 0)
		return err
	})
}

func (f file) truncate() error {
	return restart(func() error { return unix.Ftruncate(int(f), 0) })
}

func (f file) stat() (fileInfo, error) {
	var st unix.Stat_t
	err := restart(func() error { return unix.Fstat(int(f), &st) })
	return infoOf(&st), err
}

func lstat(name string) (fileInfo, error) {
	var st unix.Stat_t
	err := restart(func() error { return unix.Lstat(name, &st) })
	return infoOf(&st), err
}

//nolint:unconvert // the fields' types differ between systems
func infoOf(st *unix.Stat_t) fileInfo {
	info := fileInfo{
		id:      fileID{device: uint64(st.Dev), inode: uint64(st.Ino)},
		kind:    kindDevice,
		perm:    fs.FileMode(st.Mode) & fs.ModePerm,
		uid:     int(st.Uid),
		links:   uint64(st.Nlink),
		size:    st.Size,
		modTime: time.Unix(st.Mtim.Unix()),
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		info.kind = kindRegular
	case unix.S_IFDIR:
		info.kind = kindDirectory
	case unix.S_IFLNK:
		info.kind = kindSymlink
	case unix.S_IFIFO:
		info.kind = kindFIFO
	case unix.S_IFSOCK:
		info.kind = kindSocket
	}
	return info
}

// unlink is not os.Remove, which would go on to try rmdir.
func unlink(name string) error {
	return restart(func() error { return unix.Unlink(name) })
}

func rmdir(name string) error {
	return restart(func() error { return unix.Rmdir(name) })
}

func rename(from, to string) error {
	return restart(func() error { return unix.Rename(from, to) })
}

func touch(_ file, name string) error {
	return restart(func() error { return unix.UtimesNanoAt(unix.AT_FDCWD, name, nil, unix.AT_SYMLINK_NOFOLLOW) })
}

func chown(name string, gid uint32) error {
	return restart(func() error { return unix.Lchown(name, -1, int(gid)) })
}

func lchmod(name string, mode fs.FileMode) error {
	return restart(func() error { return unix.Fchmodat(unix.AT_FDCWD, name, uint32(mode), unix.AT_SYMLINK_NOFOLLOW) })
}

func chmod(name string, mode fs.FileMode) error {
	return restart(func() error { return unix.Chmod(name, uint32(mode)) })
}

// getwd asks the kernel, where os.Getwd would prefer $PWD and its symlinks.
func getwd() (string, error) { return unix.Getwd() }

// absolute is not filepath.Join, which collapses "..": that is wrong after a symlink.
func absolute(cwd, rel string) (string, error) {
	return strings.TrimSuffix(cwd, "/") + "/" + rel, nil
}

// restart repeats a call that a signal interrupted.
func restart(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
