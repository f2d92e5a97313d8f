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
	adopted  bool // its file is the service manager's
	file     *os.File
	fd       int               // file's descriptor
	listener *net.UnixListener // on a duplicate of it, once it listens
}

func socketOf(fd int) *socket { return &socket{file: os.NewFile(uintptr(fd), ""), fd: fd} }

func newSocket() (*socket, error) {
	fd, err := openSocket(unix.SOCK_STREAM, false)
	if err != nil {
		return nil, err
	}
	if err := makePrivate(fd); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return socketOf(fd), nil
}

func (s *socket) bind(address string) error {
	return restart(func() error { return unix.Bind(s.fd, &unix.SockaddrUnix{Name: address}) })
}

func (s *socket) listen() error {
	// The kernel lowers the backlog to its maximum.
	if err := restart(func() error { return unix.Listen(s.fd, math.MaxInt32) }); err != nil {
		return err
	}
	return s.wrap()
}

// wrap hands a listening socket to package net.
func (s *socket) wrap() error {
	ln, err := net.FileListener(s.file)
	if err != nil {
		return bareCause(err)
	}
	s.listener = ln.(*net.UnixListener)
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

// close reports on our own descriptor, the last: package net drops the error of a
// close that interrupts an Accept.
func (s *socket) close() error {
	if s.listener != nil {
		_ = s.listener.Close()
	}
	return bareCause(s.file.Close())
}
