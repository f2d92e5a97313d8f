package solosock

import (
	"errors"
	"io/fs"
)

// clearStale runs the probe step. The caller holds the lock, which is what keeps
// another instance from binding between the probe and the unlink.
func (p *path) clearStale() (removed bool, err error) {
	if state, err := p.probe(); state != SocketStale {
		return false, err
	}
	err = p.sys.unlink(p.abs)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, p.failed("removing stale socket", err)
}

// refuseLive is the probe for a caller that minds only a live socket of somebody else's.
func (p *path) refuseLive() error {
	if state, refusal := p.probe(); state == SocketLive && !p.activated() {
		return refusal
	}
	return nil
}

// probe finds out what is at the path. The error is the refusal, and is nil only
// for SocketAbsent and SocketStale.
func (p *path) probe() (SocketState, error) {
	info, err := p.sys.lstat(p.abs)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return SocketAbsent, nil
	case err != nil:
		return SocketUnknown, p.failed("checking", err)
	case info.kind != kindSocket:
		// Linux refuses a connection to a plain file just as it does to a stale socket.
		return SocketNotSocket, p.notSocket(info.kind)
	}
	address, err := p.address()
	if err != nil {
		return SocketUnknown, err
	}
	for _, t := range probeTypes {
		switch err := p.sys.connect(address, t); {
		case err == nil || provesBound(err):
			return SocketLive, p.live()
		case errors.Is(err, fs.ErrNotExist):
			return SocketAbsent, nil
		case !errors.Is(err, errRefused):
			return SocketUnknown, p.refuse(CodeIO, "refusing to remove %s: connect: %w", p.given, err)
		}
	}
	return SocketStale, nil
}
