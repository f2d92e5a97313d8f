//go:build !(linux || darwin || freebsd || netbsd || openbsd)

package sys

import "errors"

// These systems cannot pass a socket over a connection.

const (
	HasPeerUID           = false
	NewFilesTakeDirGroup = false
)

type Conn int

func Dial(string) (Conn, error)                { return 0, errors.ErrUnsupported }
func (Conn) Close()                            {}
func (Conn) PeerUID() (int, error)             { return 0, errors.ErrUnsupported }
func (Conn) Send(string, *Socket) error        { return errors.ErrUnsupported }
func (Conn) Receive() (string, *Socket, error) { return "", nil, errors.ErrUnsupported }
func (*Socket) HasQueued() bool                { return false }
func (*Socket) AcceptConn() (Conn, error)      { return 0, errors.ErrUnsupported }
func (*Socket) Name() string                   { return "" }
func (*Socket) Claim() error                   { return errors.ErrUnsupported }
func (s *Socket) Detach() *Socket              { return s }
func (*Socket) RefuseNew()                     {}
