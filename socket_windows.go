package solosock

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// Winsock has its own error numbers, which syscall.ECONNREFUSED does not match.
const (
	maxAddress      = windows.UNIX_PATH_MAX - 1
	errRefused      = windows.WSAECONNREFUSED
	errAddressInUse = windows.WSAEADDRINUSE
)

// Windows has no datagram Unix sockets.
var probeTypes = []socketType{stream}

// provesBound reports whether a connect was left pending, as only a bound socket can leave it.
func provesBound(err error) bool {
	return errors.Is(err, windows.WSAEWOULDBLOCK) || errors.Is(err, windows.WSAEINPROGRESS) ||
		errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

// connect tries the address once and hangs up. Winsock reports even a refusal
// asynchronously, so it has to allow some time for the answer.
func connect(address string, _ socketType) error {
	conn, err := net.DialTimeout("unix", address, 3*time.Second)
	if err != nil {
		return bareCause(err)
	}
	_ = conn.Close()
	return nil
}

// A socket is a server socket. With no group or mode to set, it listens as it binds.
type socket struct {
	id       fileID
	adopted  bool
	listener *net.UnixListener
}

func newSocket() (*socket, error) { return new(socket), nil }

func (s *socket) bind(address string) (err error) {
	if s.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: address, Net: "unix"}); err != nil {
		return bareCause(err)
	}
	s.listener.SetUnlinkOnClose(false)
	return nil
}

func (s *socket) listen() error { return nil }

// acceptQueued returns nil if no connection is waiting. Package net has no accept
// that does not block, so a short deadline stands in for one.
func (s *socket) acceptQueued() (*net.UnixConn, error) {
	_ = s.listener.SetDeadline(time.Now().Add(100 * time.Millisecond))
	conn, err := s.listener.AcceptUnix()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, nil
	}
	return conn, bareCause(err)
}

func (s *socket) close() error {
	if s.listener == nil {
		return nil
	}
	return bareCause(s.listener.Close())
}
