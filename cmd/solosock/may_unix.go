//go:build linux || darwin || freebsd || netbsd || openbsd

package main

import (
	"os"

	"golang.org/x/sys/unix"
)

// Each function here returns the error that an action would meet, without acting.

// errDenied is the error that another owner or mode would cure.
const errDenied = unix.EACCES

// mayCreate asks about making some new files in dir.
func mayCreate(dir string, files int) error {
	if err := unix.Access(dir, unix.W_OK|unix.X_OK); err != nil {
		return err
	}
	return roomFor(dir, files)
}

// mayOpen asks about opening a lock file, and also returns its owner. It does not try,
// because on an overlay mount opening a file for writing copies it.
func mayOpen(name string) (uid int, err error) {
	uid, _ = ownerOf(name)
	if err := unix.Access(name, unix.R_OK|unix.W_OK); err != nil {
		return uid, err
	}
	if isGuardedBySticky(name) && stickyGuardsOpen(dirOf(name), uid) {
		return uid, errDenied
	}
	return uid, appendOnly(name)
}

// mayRemove asks about unlinking name.
func mayRemove(name string) error {
	dir := dirOf(name)
	if err := unix.Access(dir, unix.W_OK|unix.X_OK); err != nil {
		return err
	}
	if uid, _ := ownerOf(dir); isGuardedBySticky(name) && os.Geteuid() != 0 && os.Geteuid() != uid {
		return unix.EPERM
	}
	if err := appendOnly(dir); err != nil {
		return err
	}
	return mountedOn(name)
}

// isGuardedBySticky reports whether name is another user's file in a sticky directory.
func isGuardedBySticky(name string) bool {
	uid, _ := ownerOf(name)
	dir, err := os.Stat(dirOf(name))
	return err == nil && dir.Mode()&os.ModeSticky != 0 && uid != os.Geteuid()
}
