//go:build linux || darwin || freebsd || netbsd || openbsd

package sys

import (
	"errors"
	"math"

	"golang.org/x/sys/unix"
)

// A Conn is a connection over which a socket is passed. None of its calls blocks.
type Conn int

// Dial connects to a stream socket.
func Dial(address string) (Conn, error) {
	fd, err := openSocket(unix.SOCK_STREAM, true)
	if err != nil {
		return 0, err
	}
	if err := restart(func() error { return unix.Connect(fd, &unix.SockaddrUnix{Name: address}) }); err != nil {
		_ = unix.Close(fd)
		return 0, err
	}
	return Conn(fd), nil
}

// HasQueued reports whether a connection waits to be accepted from s.
func (s *Socket) HasQueued() bool {
	poll := []unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLIN}}
	err := restart(func() error {
		_, err := unix.Poll(poll, 0)
		return err
	})
	return err == nil && poll[0].Revents&unix.POLLIN != 0
}

// AcceptConn fails if no connection is waiting.
func (s *Socket) AcceptConn() (c Conn, err error) {
	err = restart(func() error {
		fd, err := accept(s.fd)
		c = Conn(fd)
		return err
	})
	return c, err
}

func (c Conn) Close() { _ = unix.Close(int(c)) }

// Send sends text and a copy of s in one message.
func (c Conn) Send(text string, s *Socket) error {
	return restart(func() error {
		n, err := unix.SendmsgN(int(c), []byte(text), unix.UnixRights(s.fd), nil, unix.MSG_NOSIGNAL)
		if err == nil && n < len(text) {
			return unix.EMSGSIZE
		}
		return err
	})
}

// maxRights is the most descriptors that any system puts in one message. Receive has
// room for them all, because macOS leaves open those that do not fit.
const maxRights = 512

// Receive reads one message, which must bring exactly one descriptor: a Unix stream socket
// that is bound to a file. On failure it closes every descriptor that came.
func (c Conn) Receive() (text string, s *Socket, err error) {
	data, control := make([]byte, 128), make([]byte, unix.CmsgSpace(4*maxRights))
	var n, flags int
	var fds []int
	err = restart(func() (err error) {
		n, fds, flags, err = receive(int(c), data, control)
		return err
	})
	if err == nil && flags&(unix.MSG_TRUNC|unix.MSG_CTRUNC) == 0 && len(fds) == 1 && streamName(fds[0]) != "" {
		return string(data[:n]), socketOf(fds[0]), nil
	}
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
	return "", nil, errors.Join(err, unix.EBADMSG)
}

// recvmsg returns the descriptors that came with the data.
func recvmsg(fd int, data, control []byte, flags int) (n int, fds []int, outFlags int, err error) {
	n, controlLen, outFlags, _, err := unix.Recvmsg(fd, data, control, flags|unix.MSG_DONTWAIT)
	messages, _ := unix.ParseSocketControlMessage(control[:controlLen])
	for i := range messages {
		rights, _ := unix.ParseUnixRights(&messages[i])
		fds = append(fds, rights...)
	}
	return n, fds, outFlags, err
}

// Name returns the path that s was bound to, as its binder spelled it.
func (s *Socket) Name() string { return streamName(s.fd) }

// streamName returns the path of a Unix stream socket, and "" for anything else.
func streamName(fd int) string {
	sotype, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	name, _ := unix.Getsockname(fd)
	addr, isUnix := name.(*unix.SockaddrUnix)
	if !isUnix || sotype != unix.SOCK_STREAM || addr.Name == "" || addr.Name[0] == '@' {
		return ""
	}
	return addr.Name
}

// Claim calls listen and nothing else. Clients that connect afterwards see this process
// as their peer, whoever listened before.
func (s *Socket) Claim() error {
	// The kernel lowers the backlog to its maximum.
	return restart(func() error { return unix.Listen(s.fd, math.MaxInt32) })
}

// Detach closes s as far as package net can tell, and returns the socket itself, which
// goes on queueing clients. Listen puts that back into service.
func (s *Socket) Detach() *Socket {
	_ = s.Listener.Close()
	return &Socket{file: s.file, fd: s.fd}
}

// RefuseNew has Linux refuse further connects, to every copy of s, and keeps those that
// are queued. Other systems may fail it, to no harm.
func (s *Socket) RefuseNew() { _ = unix.Shutdown(s.fd, unix.SHUT_RD) }
