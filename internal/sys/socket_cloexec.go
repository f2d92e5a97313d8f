//go:build linux || freebsd || netbsd || openbsd

package sys

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func openSocket(sotype int, nonblocking bool) (int, error) {
	if nonblocking {
		sotype |= unix.SOCK_NONBLOCK
	}
	return unix.Socket(unix.AF_UNIX, sotype|unix.SOCK_CLOEXEC, 0)
}

func accept(listener int) (int, error) {
	fd, _, err := syscall.Accept4(listener, unix.SOCK_CLOEXEC)
	return fd, err
}

func receive(fd int, data, control []byte) (n int, fds []int, flags int, err error) {
	return recvmsg(fd, data, control, unix.MSG_CMSG_CLOEXEC)
}
