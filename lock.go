package solosock

import (
	"errors"
	"io/fs"
	"sync"
)

// A Lock is the exclusive right to a socket path. It lasts until Close or the end
// of the process: the garbage collector never releases it, and child processes do
// not inherit it. It is safe for concurrent use.
type Lock struct {
	path    *path
	watcher watcher // left over from waiting, and closed with the lock

	mu       sync.Mutex // also guards the state of listener
	held     *lockFile  // nil once closed
	listener *Listener  // the open one, if any
}

// TryLock takes the lock on sockPath+".lock" without waiting. If another instance
// holds it, the error matches [ErrInUse].
//
// A daemon with state takes the lock before it touches that state, calls
// [Lock.Listen] when it is ready, and closes the Lock last of all. With no socket
// it is a plain single-instance lock, and sockPath may be of any length.
func TryLock(sockPath string) (*Lock, error) {
	p, err := newPath(realSystem(), sockPath)
	if err != nil {
		return nil, err
	}
	return p.tryLock()
}

func (p *path) tryLock() (*Lock, error) {
	held, err := p.acquire()
	if err != nil {
		return nil, err
	}
	return &Lock{path: p, held: held}, nil
}

// Listen removes a stale socket, if there is one, and listens at the lock's path.
// A Lock has one Listener at a time. Closing that keeps the lock, and so does a
// failure here. It adopts a service manager's socket as [OpenListener] does.
func (l *Lock) Listen(opts ...Option) (*Listener, error) {
	acc, err := l.path.validate(opts)
	if err != nil {
		return nil, err
	}
	return l.listen(acc, false)
}

func (l *Lock) listen(acc access, ownsLock bool) (*Listener, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.held == nil:
		return nil, l.errClosed()
	case l.listener != nil:
		return nil, l.path.refuse(CodeInvalidOption, "the lock on %s already has a listener; close that first", l.path.given)
	}
	replaced := false
	sock, err := l.path.adopt()
	if sock == nil && err == nil {
		if replaced, err = l.path.clearStale(); err == nil {
			sock, err = l.path.bind(acc)
		}
	}
	if err != nil {
		return nil, err
	}
	l.listener = &Listener{lock: l, ownsLock: ownsLock, replacedStale: replaced, access: acc, closed: make(chan struct{})}
	l.listener.sock.Store(sock)
	return l.listener, nil
}

// ClearStale removes a stale socket at the lock's path, for code that binds by
// itself, and reports whether it did. It refuses whatever [Lock.Listen] would, and
// keeps the lock either way.
func (l *Lock) ClearStale() (removed bool, err error) {
	if _, err := l.path.address(); err != nil {
		return false, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held == nil {
		return false, l.errClosed()
	}
	return l.path.clearStale()
}

// Close closes the lock's Listener, if it has one, and then releases the lock. The
// lock file stays. Later calls do nothing and return nil.
func (l *Lock) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closeLocked()
}

func (l *Lock) closeLocked() error {
	if l.held == nil {
		return nil
	}
	held := l.held
	l.held = nil
	defer l.watcher.close()
	return join(l.closeListener(), held.release())
}

func (l *Lock) closeListener() error {
	ln := l.listener
	if ln == nil {
		return nil
	}
	l.listener = nil
	return ln.shut()
}

func (l *Lock) errClosed() error {
	return l.path.refuse(CodeInvalidOption, "%w", reworded{"the lock on " + l.path.given + " is closed; take it again", fs.ErrClosed})
}

// join is errors.Join, except that a lone error stays the *Error that it is.
func join(first, second error) error {
	switch {
	case first == nil:
		return second
	case second == nil:
		return first
	}
	return errors.Join(first, second)
}
