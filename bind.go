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
	id      sys.FileID
	adopted bool // the file is a service manager's, and is never removed or bound again
}

// bind runs the bind step, unless the probe found a socket to adopt, and makes l its
// lock's listener.
func (l *Listener) bind() error {
	if l.sock.Load() == nil {
		sock, err := bindSocket(l.lock.calls, l.lock.path, l.access)
		if err != nil {
			return err
		}
		l.sock.Store(sock)
	}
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
