//go:build linux || darwin || freebsd || netbsd || openbsd

package sys

import (
	"errors"

	"golang.org/x/sys/unix"
)

func Hostname() string {
	var name unix.Utsname
	if unix.Uname(&name) != nil {
		return ""
	}
	return unix.ByteSliceToString(name.Nodename[:])
}

// Alive says whether a process of that number exists.
func Alive(pid int) Answer {
	switch err := unix.Kill(pid, 0); {
	case err == nil || errors.Is(err, unix.EPERM):
		return Yes
	case errors.Is(err, unix.ESRCH):
		return No
	}
	return Unknown
}
