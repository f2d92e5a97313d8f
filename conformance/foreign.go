package conformance

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// A foreignServer is a socket bound by a program that knows nothing of the lock. It
// never accepts, so its queue keeps the evidence of any connection.
type foreignServer struct {
	*os.File
	fd     int
	queued int // connections that we made ourselves
}

func newSocket(t *testing.T, sotype int) (*os.File, int) {
	t.Helper()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Socket(unix.AF_UNIX, sotype, 0)
	check(t, err)
	unix.CloseOnExec(fd)
	f := os.NewFile(uintptr(fd), "socket")
	t.Cleanup(func() { _ = f.Close() })
	check(t, unix.SetNonblock(fd, true))
	return f, fd
}

func bound(t *testing.T, path string, sotype int) *foreignServer {
	t.Helper()
	f, fd := newSocket(t, sotype)
	check(t, unix.Bind(fd, &unix.SockaddrUnix{Name: path}))
	return &foreignServer{File: f, fd: fd}
}

func listening(t *testing.T, path string) *foreignServer {
	t.Helper()
	s := bound(t, path, unix.SOCK_STREAM)
	check(t, unix.Listen(s.fd, 1))
	return s
}

func overloaded(t *testing.T, path string) *foreignServer {
	t.Helper()
	for s := listening(t, path); ; s.queued++ {
		_, fd := newSocket(t, unix.SOCK_STREAM)
		err := unix.Connect(fd, &unix.SockaddrUnix{Name: path})
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ECONNREFUSED) {
			return s
		}
		check(t, err)
	}
}

// undisturbed requires that nobody else has connected or sent anything.
func (s *foreignServer) undisturbed(t *testing.T) {
	t.Helper()
	accepted := 0
	for ; ; accepted++ {
		conn, _, err := unix.Accept(s.fd)
		if err != nil {
			break
		}
		_ = unix.Close(conn)
	}
	if probeIsSilent(t) {
		equal(t, "connections to the foreign server", accepted, s.queued)
	}
	if _, _, err := unix.Recvfrom(s.fd, make([]byte, 1), 0); err == nil {
		t.Fatal("the foreign server was sent a datagram")
	}
}
