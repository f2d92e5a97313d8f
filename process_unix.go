//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"errors"

	"golang.org/x/sys/unix"
)

func hostname() string {
	var name unix.Utsname
	if unix.Uname(&name) != nil {
		return ""
	}
	return unix.ByteSliceToString(name.Nodename[:])
}

func liveness(pid int) Liveness {
	switch err := unix.Kill(pid, 0); {
	case err == nil || errors.Is(err, unix.EPERM):
		return LivenessAlive
	case errors.Is(err, unix.ESRCH):
		return LivenessDead
	}
	return LivenessUnknown
}
