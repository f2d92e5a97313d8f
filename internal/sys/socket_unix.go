//go:build linux || darwin || freebsd || netbsd || openbsd

package sys

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

const (
	HasDatagrams    = true
	MaxAddress      = len(unix.RawSockaddrUnix{}.Path) - 1
	ErrRefused      = unix.ECONNREFUSED
	ErrAddressInUse = unix.EADDRINUSE
)

// ProvesBound reports whether a connect fails like this only on a bound socket.
func ProvesBound(err error) bool {
	return errors.Is(err, unix.EPROTOTYPE) || errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINPROGRESS)
}

// Connect tries the address once, without blocking, and hangs up.
func Connect(address string, t SocketType) error {
	sotype := unix.SOCK_STREAM
	if t == Datagram {
		sotype = unix.SOCK_DGRAM
	}
	fd, err := openSocket(sotype, true)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return restart(func() error { return unix.Connect(fd, &unix.SockaddrUnix{Name: address}) })
}

// A Socket is a server socket. net.Listen will not do, because it binds and listens
// in one step, with no room for setting the group and mode between them.
type Socket struct {
	file     *os.File
	fd       int               // file's descriptor
	Listener *net.UnixListener // on a duplicate of it, once it listens
}

func socketOf(fd int) *Socket { return &Socket{file: os.NewFile(uintptr(fd), ""), fd: fd} }

func NewSocket() (*Socket, error) {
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

func (s *Socket) Bind(address string) error {
	return restart(func() error { return unix.Bind(s.fd, &unix.SockaddrUnix{Name: address}) })
}

func (s *Socket) Listen() error {
	if err := s.Claim(); err != nil {
		return err
	}
	return s.wrap()
}

// wrap hands a listening socket to package net.
func (s *Socket) wrap() error {
	ln, err := net.FileListener(s.file)
	if err != nil {
		return BareCause(err)
	}
	s.Listener = ln.(*net.UnixListener)
	return nil
}

// AcceptQueued returns nil if no connection is waiting. It ignores the deadline.
func (s *Socket) AcceptQueued() (*net.UnixConn, error) {
	raw, err := s.Listener.SyscallConn()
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
			return nil, BareCause(err)
		}
		return conn.(*net.UnixConn), nil
	}
}

// Close closes package net's descriptor and then ours. It returns the error of ours,
// because package net drops that of a close which interrupts an Accept.
func (s *Socket) Close() error {
	if s.Listener != nil {
		_ = s.Listener.Close()
	}
	return BareCause(s.file.Close())
}
