//go:build linux || freebsd || netbsd || openbsd

package solosock

import "golang.org/x/sys/unix"

func openSocket(sotype int, nonblocking bool) (int, error) {
	if nonblocking {
		sotype |= unix.SOCK_NONBLOCK
	}
	return unix.Socket(unix.AF_UNIX, sotype|unix.SOCK_CLOEXEC, 0)
}
