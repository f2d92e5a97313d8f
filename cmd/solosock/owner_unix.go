//go:build linux || darwin || freebsd || netbsd || openbsd

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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

// createLockFile makes one for the socket's owner, or for the directory's if the
// socket was itself left by a run under sudo.
func createLockFile(path string) error {
	uid, gid := ownerOf(path)
	if uid == 0 {
		dir, _ := filepath.Split(path)
		uid, gid = ownerOf(dir + ".")
	}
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

// ownerOf answers root, who needs no provision, for a file that it cannot examine.
func ownerOf(name string) (uid, gid int) {
	var st syscall.Stat_t
	if syscall.Lstat(name, &st) != nil {
		return 0, 0
	}
	return int(st.Uid), int(st.Gid)
}
