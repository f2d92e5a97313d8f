//go:build !(linux || darwin || freebsd || netbsd || openbsd)

package main

import (
	"errors"
	"os"
)

// Windows has no access(2), so only a lock file that cannot be opened is foreseen.

// errDenied is never returned, since chown and chmod cure nothing here.
var errDenied = errors.New("permission denied")

func mayCreate(string, int) error  { return nil }
func mayRemove(string) error       { return nil }
func mayLockForOwner(string) error { return nil }

func mayOpen(name string) (uid int, err error) {
	f, err := os.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		return 0, errors.Unwrap(err)
	}
	return 0, f.Close()
}
