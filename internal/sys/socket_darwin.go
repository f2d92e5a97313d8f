package sys

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// openSocket holds the fork lock because macOS has no SOCK_CLOEXEC, and a child
// started between the two calls would inherit the socket.
func openSocket(sotype int, nonblocking bool) (int, error) {
	syscall.ForkLock.RLock()
	fd, err := unix.Socket(unix.AF_UNIX, sotype, 0)
	if err == nil {
		unix.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err == nil && nonblocking {
		if err = unix.SetNonblock(fd, true); err != nil {
			_ = unix.Close(fd)
		}
	}
	return fd, err
}

func accept(listener int) (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, _, err := unix.Accept(listener)
	if err == nil {
		unix.CloseOnExec(fd)
	}
	return fd, err
}

func receive(fd int, data, control []byte) (n int, fds []int, flags int, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	n, fds, flags, err = recvmsg(fd, data, control, 0)
	for _, received := range fds {
		unix.CloseOnExec(received)
	}
	return n, fds, flags, err
}
