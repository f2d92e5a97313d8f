package solosock

import (
	"errors"
	"io/fs"

	"github.com/solosock/solosock/internal/sys"
)

// A seam holds the system calls at which the protocol can fail or be overtaken. Each
// instance has its own, so a test can stage a fault or a race for that one alone.
type seam struct {
	openLock func(name string) (sys.File, error)
	flock    func(f sys.File) error
	lstat    func(name string) (sys.FileInfo, error)
	connect  func(address string, t sys.SocketType) error
	unlink   func(name string) error
	bind     func(s *sys.Socket, address string) error
	chown    func(name string, gid uint32) error
	lchmod   func(name string, mode fs.FileMode) error
	listen   func(s *sys.Socket) error
	peerUID  func(c sys.Conn) (int, error)
	send     func(c sys.Conn, line string, s *sys.Socket) error
}

func realCalls() *seam {
	return &seam{
		openLock: openLock,
		flock:    flock,
		lstat:    sys.Lstat,
		connect:  sys.Connect,
		unlink:   sys.Unlink,
		bind:     (*sys.Socket).Bind,
		chown:    sys.Chown,
		lchmod:   sys.Lchmod,
		listen:   (*sys.Socket).Listen,
		peerUID:  sys.Conn.PeerUID,
		send:     sys.Conn.Send,
	}
}

// leadsTo reports whether name is still the file id. A missing name is no error.
func (calls *seam) leadsTo(name string, id sys.FileID) (bool, error) {
	info, err := calls.lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && info.ID == id, err
}
