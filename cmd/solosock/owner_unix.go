//go:build linux || darwin || freebsd || netbsd || openbsd

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/solosock/solosock"
)

// lockForOwner takes the lock without leaving a lock file that the daemon's user
// cannot open.
func lockForOwner(path string) (*solosock.Lock, error) {
	if _, err := os.Lstat(path + ".lock"); errors.Is(err, fs.ErrNotExist) {
		if err := createLockFile(path); err != nil {
			return nil, err
		}
	}
	lock, err := solosock.TryLock(path)
	// In a sticky directory, fs.protected_regular keeps even root from opening another
	// user's file with O_CREAT.
	if uid, _ := ownerOf(path + ".lock"); errors.Is(err, fs.ErrPermission) && uid != 0 && os.Geteuid() == 0 && syscall.Seteuid(uid) == nil {
		lock, err = solosock.TryLock(path)
		err = errors.Join(err, syscall.Seteuid(0))
	}
	return lock, err
}

// daemonUser is the socket's owner, unless the socket was itself left by a run under
// sudo. Then it is the directory's, or in one like /tmp whoever is running sudo now.
func daemonUser(path string) (uid, gid int) {
	dir, _ := filepath.Split(path)
	for _, name := range []string{path, dir + "."} {
		if uid, gid = ownerOf(name); uid != 0 {
			return uid, gid
		}
	}
	if info, err := os.Stat(dir + "."); err == nil && info.Mode()&0o022 != 0 {
		uid, _ = strconv.Atoi(os.Getenv("SUDO_UID"))
		gid, _ = strconv.Atoi(os.Getenv("SUDO_GID"))
	}
	return uid, gid
}

func createLockFile(path string) error {
	uid, gid := daemonUser(path)
	switch self := os.Geteuid(); {
	case uid == self || uid == 0:
		return nil
	case self != 0:
		return fmt.Errorf("%s belongs to uid %d, who could not open a lock file of yours; run this as that user or as root", path, uid)
	}
	// Only a file that we created may be given away.
	f, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(f.Chown(uid, gid), f.Close())
}

// ownerOf returns the owner of a file. One that cannot be examined counts as root's,
// since root can open any lock file.
func ownerOf(name string) (uid, gid int) {
	var st syscall.Stat_t
	if syscall.Lstat(name, &st) != nil {
		return 0, 0
	}
	return int(st.Uid), int(st.Gid)
}
