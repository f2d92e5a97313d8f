//go:build linux || darwin || freebsd || netbsd || openbsd

package sys

import "golang.org/x/sys/unix"

// Adopt returns a Socket on a duplicate of fd, which is listening already.
func Adopt(passed int) (*Socket, error) {
	fd, err := unix.FcntlInt(uintptr(passed), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	s := socketOf(fd)
	if err := s.wrap(); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// CloseOnExec keeps fd from child processes.
func CloseOnExec(fd int) { unix.CloseOnExec(fd) }

// Unblock makes s non-blocking again, since Close cannot interrupt a blocking accept.
// A service manager may make it blocking as it passes the same socket to a standby.
func (s *Socket) Unblock() {
	if raw, err := s.Listener.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetNonblock(int(fd), true) })
	}
}

// ListeningAt returns the path of a listening Unix stream socket, and "" for
// anything else.
func ListeningAt(fd int) string {
	if listening, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN); listening <= 0 {
		return ""
	}
	return streamName(fd)
}
