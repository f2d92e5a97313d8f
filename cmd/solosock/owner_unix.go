//go:build linux || darwin || freebsd || netbsd || openbsd

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"github.com/solosock/solosock"
)

// lockForOwner takes the lock without leaving a lock file that the daemon's user
// cannot open.
func lockForOwner(path string) (*solosock.Lock, error) {
	if err := mayLockForOwner(path); err != nil {
		return nil, err
	}
	if !hasLockFile(path) {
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
	for _, name := range []string{path, dirOf(path)} {
		if uid, gid = ownerOf(name); uid != 0 {
			return uid, gid
		}
	}
	if info, err := os.Stat(dirOf(path)); err == nil && info.Mode()&0o022 != 0 {
		uid, _ = strconv.Atoi(os.Getenv("SUDO_UID"))
		gid, _ = strconv.Atoi(os.Getenv("SUDO_GID"))
	}
	return uid, gid
}

// mayLockForOwner refuses if the lock file would be a new one that we cannot give away.
func mayLockForOwner(path string) error {
	uid, _ := daemonUser(path)
	if self := os.Geteuid(); hasLockFile(path) || uid == self || uid == 0 || self == 0 {
		return nil
	}
	return fmt.Errorf("%s belongs to uid %d, who could not open a lock file of yours; run this as that user or as root", path, uid)
}

func createLockFile(path string) error {
	uid, gid := daemonUser(path)
	if uid == 0 || os.Geteuid() != 0 {
		return nil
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
