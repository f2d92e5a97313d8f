package solosock

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/solosock/solosock/internal/sys"
)

// A socket is a server socket and the file that it is bound to.
type socket struct {
	*sys.Socket
	id        sys.FileID
	adopted   bool   // the file is a service manager's, and is never removed or bound again
	inherited bool   // another instance bound it
	address   string // our name for one that was a spare, since its binder's may mean nothing here
}

// bind runs the bind step, unless the probe found a socket to use, and makes l its
// lock's listener.
func (l *Listener) bind() error {
	if l.sock.Load() == nil {
		sock, err := bindSocket(l.lock.calls, l.lock.path, l.access)
		if err != nil {
			return err
		}
		l.sock.Store(sock)
	}
	l.inherited = l.sock.Load().inherited
	l.lock.listener = l
	return nil
}

// bindSocket binds, sets the group and mode, and only then listens, so that nobody
// connects early. On failure nothing that it made is left.
func bindSocket(calls *seam, p path, acc access) (*socket, error) {
	address, err := p.address()
	if err != nil {
		return nil, err
	}
	s, err := sys.NewSocket()
	if err != nil {
		return nil, failed(p, "creating socket", err)
	}
	if err := calls.bind(s, address); err != nil {
		_ = s.Close()
		if errors.Is(err, sys.ErrAddressInUse) {
			return nil, live(p)
		}
		return nil, failed(p, "binding", err)
	}
	bound, err := checkBound(calls, p, s)
	if err != nil {
		return nil, err
	}
	sock := &socket{Socket: s, id: bound.ID}
	if err = grant(calls, p, acc, bound); err == nil {
		err = failed(p, "listening on", calls.listen(s))
	}
	if err != nil {
		_ = unbind(calls, p, sock)
		return nil, err
	}
	return sock, nil
}

// checkBound finds out which file binding s made, so that Close can tell it from a
// successor's. On failure it closes s.
func checkBound(calls *seam, p path, s *sys.Socket) (sys.FileInfo, error) {
	info, err := calls.lstat(p.abs)
	switch {
	case err != nil:
		// We cannot tell whether the file is ours. If it is, closing s makes it stale.
		_ = s.Close()
		_, _ = clearStale(calls, p)
		return info, failed(p, "checking", err)
	case info.Kind != sys.KindSocket:
		_ = s.Close()
		return info, notSocket(p, info.Kind)
	}
	return info, nil
}

// grant sets the group and then the mode. The other order would let the process's
// own group in for a moment.
func grant(calls *seam, p path, acc access, bound sys.FileInfo) error {
	if acc.group != "" {
		err := calls.chown(p.abs, acc.gid)
		if errors.Is(err, sys.ErrNotPermitted) {
			err = fmt.Errorf("%w (this process is not a member of group %s)", err, acc.group)
		}
		if err != nil {
			return failed(p, "setting group of", err)
		}
	}
	if !sys.HasPermissions || bound.Perm == acc.mode {
		return nil
	}
	return failed(p, "setting mode of", setMode(calls, p, acc.mode, bound.ID))
}

// setMode sets the socket's mode, following no symlink. Linux before 6.6 has no call for
// that, and container filters answer the new one with EPERM. There it checks that the
// path still leads to the socket, and uses plain chmod.
func setMode(calls *seam, p path, mode fs.FileMode, id sys.FileID) error {
	err := calls.lchmod(p.abs, mode)
	if !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, sys.ErrNotPermitted) {
		return err
	}
	ours, err := calls.leadsTo(p.abs, id)
	if err != nil {
		return err
	}
	if !ours {
		return errors.New("it was replaced")
	}
	return sys.Chmod(p.abs, mode)
}

// unbind removes the file of s, unless the path now leads elsewhere, and closes s. It
// checks before it closes, because a closed socket's inode number can be reused at once.
func unbind(calls *seam, p path, s *socket) error {
	_, err := removeSocket(calls, p, s)
	return join(err, closeSocket(p, s))
}

func removeSocket(calls *seam, p path, s *socket) (removed bool, err error) {
	ours, err := checkSocket(calls, p, s)
	if !ours {
		return false, err
	}
	if err = calls.unlink(p.abs); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, failed(p, "removing socket", err)
}

func checkSocket(calls *seam, p path, s *socket) (ours bool, err error) {
	ours, err = calls.leadsTo(p.abs, s.id)
	return ours, failed(p, "checking", err)
}

func closeSocket(p path, s *socket) error { return failed(p, "closing socket", s.Close()) }
