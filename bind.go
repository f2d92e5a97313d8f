package solosock

import (
	"errors"
	"fmt"
	"io/fs"
)

// bind runs the bind step. On failure nothing that it made is left.
func (p *path) bind(acc access) (*socket, error) {
	address, err := p.address()
	if err != nil {
		return nil, err
	}
	s, err := newSocket()
	if err != nil {
		return nil, p.failed("creating socket", err)
	}
	if err := p.sys.bind(s, address); err != nil {
		_ = s.close()
		if errors.Is(err, errAddressInUse) {
			return nil, p.live()
		}
		return nil, p.failed("binding", err)
	}
	info, err := p.sys.lstat(p.abs)
	if err != nil {
		// We cannot tell which file is ours, but once it is closed it is stale.
		_ = s.close()
		_, _ = p.clearStale()
		return nil, p.failed("checking", err)
	}
	if info.kind != kindSocket {
		_ = s.close()
		return nil, p.notSocket(info.kind)
	}
	s.id = info.id
	if err = p.grant(acc, info); err == nil {
		err = p.failed("listening on", p.sys.listen(s))
	}
	if err != nil {
		_ = p.unbind(s)
		return nil, err
	}
	return s, nil
}

// grant sets the group and then the mode. The other order would let the process's
// own group in for a moment.
func (p *path) grant(acc access, bound fileInfo) error {
	if acc.group != "" {
		err := p.sys.chown(p.abs, acc.gid)
		if errors.Is(err, errNotPermitted) {
			err = fmt.Errorf("%w (this process is not a member of group %s)", err, acc.group)
		}
		if err != nil {
			return p.failed("setting group of", err)
		}
	}
	if !hasPermissions || bound.perm == acc.mode {
		return nil
	}
	return p.failed("setting mode of", p.chmod(acc.mode, bound.id))
}

// chmod follows no symlink. Linux before 6.6 has no call for that, and container
// filters answer the new one with EPERM, so there it looks first.
func (p *path) chmod(mode fs.FileMode, id fileID) error {
	err := p.sys.lchmod(p.abs, mode)
	if !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, errNotPermitted) {
		return err
	}
	ours, err := p.sys.leadsTo(p.abs, id)
	if err != nil {
		return err
	}
	if !ours {
		return errors.New("it was replaced")
	}
	return chmod(p.abs, mode)
}

// unbind closes s, and removes its file unless the path now leads elsewhere. It
// compares first because only the open socket keeps its inode number from reuse.
func (p *path) unbind(s *socket) error {
	if s.adopted {
		return p.failed("closing socket", s.close())
	}
	ours, err := p.sys.leadsTo(p.abs, s.id)
	err = p.failed("checking", err)
	if ours {
		if cause := p.sys.unlink(p.abs); !errors.Is(cause, fs.ErrNotExist) {
			err = p.failed("removing socket", cause)
		}
	}
	return join(err, p.failed("closing socket", s.close()))
}
