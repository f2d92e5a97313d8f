package solosock

import (
	"errors"
	"io/fs"

	"github.com/solosock/solosock/internal/sys"
)

// probe runs the probe step for l: it removes a stale socket, or refuses. The lock's
// spare, or a socket that a service manager passed to this process, is used instead.
func (l *Listener) probe() error {
	sock, err := l.lock.listenOnSpare(l.access)
	if sock == nil && err == nil {
		sock, err = adopt(l.lock.calls, l.lock.path)
	}
	if sock == nil && err == nil {
		l.replacedStale, err = clearStale(l.lock.calls, l.lock.path)
	}
	l.sock.Store(sock)
	return err
}

// clearStale is the one place that removes a stale socket. The caller holds the lock,
// which keeps another instance from binding between the probe and the unlink.
func clearStale(calls *seam, p path) (removed bool, err error) {
	if state, err := socketState(calls, p); state != SocketStale {
		return false, err
	}
	err = calls.unlink(p.abs)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, failed(p, "removing stale socket", err)
}

// refuseLive returns a refusal if somebody else has a socket bound at the path, and nil
// for anything else, failures included.
func refuseLive(calls *seam, p path) error {
	if state, refusal := socketState(calls, p); state == SocketLive && !activated(calls, p) {
		return refusal
	}
	return nil
}

// socketState finds out what is at the path. The error is the refusal, and is nil only
// for SocketAbsent and SocketStale.
func socketState(calls *seam, p path) (SocketState, error) {
	info, err := calls.lstat(p.abs)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return SocketAbsent, nil
	case err != nil:
		return SocketUnknown, failed(p, "checking", err)
	case info.Kind != sys.KindSocket:
		// Linux refuses a connection to a plain file just as it does to a stale socket.
		return SocketNotSocket, notSocket(p, info.Kind)
	}
	address, err := p.address()
	if err != nil {
		return SocketUnknown, err
	}
	// The datagram goes first because kernels compare socket types before they look at
	// the accept queue. So it finds a socket that does not listen yet, and one whose
	// queue is full, which to a stream connect on the BSDs looks stale. It also spares
	// the live server a connection.
	types := []sys.SocketType{sys.Datagram, sys.Stream}
	if !sys.HasDatagrams {
		types = types[1:]
	}
	for _, t := range types {
		switch err := calls.connect(address, t); {
		case err == nil || sys.ProvesBound(err):
			return SocketLive, live(p)
		case errors.Is(err, fs.ErrNotExist):
			return SocketAbsent, nil
		case !errors.Is(err, sys.ErrRefused):
			return SocketUnknown, refuse(p, CodeIO, "refusing to remove %s: connect: %w", p.given, err)
		}
	}
	return SocketStale, nil
}
