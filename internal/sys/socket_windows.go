package sys

import (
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
