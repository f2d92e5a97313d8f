//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"errors"
	"math"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

const (
	maxAddress      = len(unix.RawSockaddrUnix{}.Path) - 1
	errRefused      = unix.ECONNREFUSED
	errAddressInUse = unix.EADDRINUSE
)

// The datagram goes first because kernels compare socket types before they look at
// the accept queue. So it finds a socket that does not listen yet, and one whose
// queue is full, which to a stream connect on the BSDs looks stale. It also spares
// the live server a connection.
var probeTypes = []socketType{datagram, stream}

// provesBound reports whether a connect fails like this only on a bound socket.
func provesBound(err error) bool {
	return errors.Is(err, unix.EPROTOTYPE) || errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINPROGRESS)
}

// connect tries the address once, without blocking, and hangs up.
func connect(address string, t socketType) error {
	sotype := unix.SOCK_STREAM
	if t == datagram {
		sotype = unix.SOCK_DGRAM
	}
	fd, err := openSocket(sotype, true)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return restart(func() error { return unix.Connect(fd, &unix.SockaddrUnix{Name: address}) })
}

// A socket is a server socket. net.Listen will not do, because it binds and listens
// in one step, with no room for setting the group and mode between them.
type socket struct {
	id       fileID
	fd       int               // until it listens
	listener *net.UnixListener // from then on
}

func newSocket() (*socket, error) {
	fd, err := openSocket(unix.SOCK_STREAM, false)
	if err != nil {
		return nil, err
	}
	if err := makePrivate(fd); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return &socket{fd: fd}, nil
}

func (s *socket) bind(address string) error {
	return restart(func() error { return unix.Bind(s.fd, &unix.SockaddrUnix{Name: address}) })
}

func (s *socket) listen() error {
	// The kernel lowers the backlog to its maximum.
	if err := restart(func() error { return unix.Listen(s.fd, math.MaxInt32) }); err != nil {
		return err
	}
	// An os.File closes its descriptor come what may, and ours has to outlast a
	// failure here so that unbind can still compare inodes.
	dup, err := unix.FcntlInt(uintptr(s.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(dup), "")
	defer f.Close()
	ln, err := net.FileListener(f)
	if err != nil {
		return bareCause(err)
	}
	s.listener = ln.(*net.UnixListener)
	_ = unix.Close(s.fd)
	return nil
}

// acceptQueued returns nil if no connection is waiting. It ignores the deadline.
func (s *socket) acceptQueued() (*net.UnixConn, error) {
	raw, err := s.listener.SyscallConn()
	if err != nil {
		return nil, err
	}
	for {
		var fd int
		if err := raw.Control(func(listener uintptr) { fd, err = accept(int(listener)) }); err != nil {
			return nil, err
		}
		switch {
		case errors.Is(err, unix.EINTR) || errors.Is(err, unix.ECONNABORTED):
			continue
		case errors.Is(err, unix.EAGAIN):
			return nil, nil
		case err != nil:
			return nil, os.NewSyscallError("accept", err)
		}
		f := os.NewFile(uintptr(fd), "")
		conn, err := net.FileConn(f)
		_ = f.Close()
		if err != nil {
			return nil, bareCause(err)
		}
		return conn.(*net.UnixConn), nil
	}
}

func (s *socket) close() error {
	if s.listener != nil {
		return bareCause(s.listener.Close())
	}
	return unix.Close(s.fd)
}
