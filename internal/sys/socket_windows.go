package sys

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
	HasDatagrams    = false
	MaxAddress      = windows.UNIX_PATH_MAX - 1
	ErrRefused      = windows.WSAECONNREFUSED
	ErrAddressInUse = windows.WSAEADDRINUSE
)

// ProvesBound reports whether a connect was left pending, as only a bound socket can leave it.
func ProvesBound(err error) bool {
	return errors.Is(err, windows.WSAEWOULDBLOCK) || errors.Is(err, windows.WSAEINPROGRESS) ||
		errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

// Connect tries the address once and hangs up. Winsock reports even a refusal
// asynchronously, so it has to allow some time for the answer.
func Connect(address string, _ SocketType) error {
	conn, err := net.DialTimeout("unix", address, 3*time.Second)
	if err != nil {
		return BareCause(err)
	}
	_ = conn.Close()
	return nil
}

// A Socket is a server socket. With no group or mode to set, it listens as it binds.
type Socket struct {
	Listener *net.UnixListener
}

func NewSocket() (*Socket, error) { return new(Socket), nil }

func (s *Socket) Bind(address string) (err error) {
	if s.Listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: address, Net: "unix"}); err != nil {
		return BareCause(err)
	}
	s.Listener.SetUnlinkOnClose(false)
	return nil
}

func (s *Socket) Listen() error { return nil }

// AcceptQueued returns nil if no connection is waiting. Package net has no accept
// that does not block, so a short deadline stands in for one.
func (s *Socket) AcceptQueued() (*net.UnixConn, error) {
	_ = s.Listener.SetDeadline(time.Now().Add(100 * time.Millisecond))
	conn, err := s.Listener.AcceptUnix()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, nil
	}
	return conn, BareCause(err)
}

func (s *Socket) Close() error {
	if s.Listener == nil {
		return nil
	}
	return BareCause(s.Listener.Close())
}
