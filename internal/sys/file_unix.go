//go:build linux || darwin || freebsd || netbsd || openbsd

package sys

import (
	"errors"
	"io/fs"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	HasPermissions  = true
	ErrNotPermitted = unix.EPERM
	ErrNotDirectory = unix.ENOTDIR
	ErrReadOnly     = unix.EROFS
)

// A File is a bare descriptor, which no garbage collector closes.
type File int

// Open opens name close-on-exec, never blocking on a FIFO or taking over a terminal.
// A file that it creates has mode 0600.
func Open(name string, flags int) (f File, err error) {
	flags |= unix.O_CLOEXEC | unix.O_NONBLOCK | unix.O_NOCTTY
	err = restart(func() error {
		fd, err := unix.Open(name, flags, 0o600)
		f = File(fd)
		return err
	})
	return f, err
}

func OpenRead(name string) (File, error) { return Open(name, unix.O_RDONLY|unix.O_NOFOLLOW) }

func CreateNew(name string) (File, error) {
	return Open(name, unix.O_CREAT|unix.O_EXCL|unix.O_RDWR|unix.O_NOFOLLOW)
}

func (f File) Close() error { return unix.Close(int(f)) }

func (f File) ReadStart(buf []byte) (n int, err error) {
	err = restart(func() (err error) {
		n, err = unix.Pread(int(f), buf, 0)
		return err
	})
	return n, err
}

func (f File) WriteStart(data []byte) error {
	return restart(func() error {
		_, err := unix.Pwrite(int(f), data, 0)
		return err
	})
}

func (f File) Truncate() error {
	return restart(func() error { return unix.Ftruncate(int(f), 0) })
}

func (f File) Stat() (FileInfo, error) {
	var st unix.Stat_t
	err := restart(func() error { return unix.Fstat(int(f), &st) })
	return infoOf(&st), err
}

func Lstat(name string) (FileInfo, error) {
	var st unix.Stat_t
	err := restart(func() error { return unix.Lstat(name, &st) })
	return infoOf(&st), err
}

//nolint:unconvert // the fields' types differ between systems
func infoOf(st *unix.Stat_t) FileInfo {
	info := FileInfo{
		ID:      FileID{device: uint64(st.Dev), inode: uint64(st.Ino)},
		Kind:    KindDevice,
		Perm:    fs.FileMode(st.Mode) & fs.ModePerm,
		SetGID:  st.Mode&unix.S_ISGID != 0,
		UID:     int(st.Uid),
		GID:     st.Gid,
		Links:   uint64(st.Nlink),
		Size:    st.Size,
		ModTime: time.Unix(st.Mtim.Unix()),
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		info.Kind = KindRegular
	case unix.S_IFDIR:
		info.Kind = KindDirectory
	case unix.S_IFLNK:
		info.Kind = KindSymlink
	case unix.S_IFIFO:
		info.Kind = KindFIFO
	case unix.S_IFSOCK:
		info.Kind = KindSocket
	}
	return info
}

// Unlink is not os.Remove, which would go on to try rmdir.
func Unlink(name string) error {
	return restart(func() error { return unix.Unlink(name) })
}

func Rmdir(name string) error {
	return restart(func() error { return unix.Rmdir(name) })
}

func Rename(from, to string) error {
	return restart(func() error { return unix.Rename(from, to) })
}

func Touch(_ File, name string) error {
	return restart(func() error { return unix.UtimesNanoAt(unix.AT_FDCWD, name, nil, unix.AT_SYMLINK_NOFOLLOW) })
}

func Chown(name string, gid uint32) error {
	return restart(func() error { return unix.Lchown(name, -1, int(gid)) })
}

func Lchmod(name string, mode fs.FileMode) error {
	return restart(func() error { return unix.Fchmodat(unix.AT_FDCWD, name, uint32(mode), unix.AT_SYMLINK_NOFOLLOW) })
}

func Chmod(name string, mode fs.FileMode) error {
	return restart(func() error { return unix.Chmod(name, uint32(mode)) })
}

// Getwd asks the kernel, where os.Getwd would prefer $PWD and its symlinks.
func Getwd() (string, error) { return unix.Getwd() }

// Absolute is not filepath.Join, which collapses "..": that is wrong after a symlink.
func Absolute(cwd, rel string) (string, error) {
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
