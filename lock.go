package solosock

import (
	"errors"
	"io/fs"
	"sync"
	"syscall"

	"github.com/solosock/solosock/internal/sys"
)

// A Lock is the exclusive right to a socket path. It lasts until Close or the end
// of the process: the garbage collector never releases it, and child processes do
// not inherit it. It is safe for concurrent use.
type Lock struct {
	calls   *seam
	path    path
	watcher sys.Watcher // the waiter's, closed with the lock so as not to slow the takeover
	opts    options     // those given to TakeOver

	mu       sync.Mutex // also guards the state of listener
	held     *lockFile  // nil once closed
	listener *Listener  // the open one, if any
	spare    *socket    // one that was inherited or offered, and that no listener accepts from
}

// TryLock takes the lock on sockPath+".lock" without waiting. If another instance
// holds it, the error matches [ErrInUse].
//
// A daemon with state takes the lock before it touches that state, calls
// [Lock.Listen] when it is ready, and closes the Lock last of all. With no socket
// it is a plain single-instance lock, and sockPath may be of any length.
func TryLock(sockPath string) (*Lock, error) {
	p, err := newPath(sockPath)
	if err != nil {
		return nil, err
	}
	held, err := lockAndRecord(realCalls(), p, "")
	if err != nil {
		return nil, err
	}
	return newLock(held), nil
}

func newLock(held *lockFile) *Lock { return &Lock{calls: held.calls, path: held.path, held: held} }

// Listen removes a stale socket, if there is one, and listens at the lock's path.
// A Lock has one Listener at a time. Closing that keeps the lock, and so does a
// failure here. It adopts a service manager's socket as [OpenListener] does.
//
// On a lock from [TakeOver], opts apply on top of those given there. Listen uses the
// inherited socket if that has the mode and group asked for, and else binds a new one.
func (l *Lock) Listen(opts ...Option) (*Listener, error) {
	set, err := validateOptions(l.path, l.opts.with(opts), false)
	if err != nil {
		return nil, err
	}
	return l.listen(set, false)
}

// listen is the end of openListener, for a lock that is held already.
func (l *Lock) listen(set settings, ownsLock bool) (*Listener, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.held == nil:
		return nil, l.errClosed()
	case l.listener != nil:
		return nil, refuse(l.path, CodeInvalidOption, "the lock on %s already has a listener; close that first", l.path.given)
	}
	l.held.recordVersion(set.version)
	ln := newListener(l, set.access, ownsLock)
	if err := ln.probe(); err != nil {
		return nil, err
	}
	if err := ln.bind(); err != nil {
		return nil, err
	}
	return ln, nil
}

// ClearStale removes a stale socket at the lock's path, for code that binds by
// itself, and reports whether it did. It refuses whatever [Lock.Listen] would, and
// keeps the lock either way. An inherited socket that is not in use counts as stale.
func (l *Lock) ClearStale() (removed bool, err error) {
	if _, err := l.path.address(); err != nil {
		return false, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held == nil {
		return false, l.errClosed()
	}
	removedSpare, err := l.removeSpare()
	if err == nil {
		removed, err = clearStale(l.calls, l.path)
	}
	return removed || removedSpare, err
}

// Close closes the lock's Listener, if it has one, and then releases the lock. The
// lock file stays. An inherited socket that is not in use goes to the next standby, or is
// removed. Later calls do nothing and return nil.
func (l *Lock) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closeLocked()
}

func (l *Lock) closeLocked() error {
	if l.held == nil {
		return nil
	}
	defer l.watcher.Close()
	err := join(l.closeSpare(), join(l.closeListener(false), l.held.release()))
	l.held = nil
	return err
}

func (l *Lock) closeListener(lockStays bool) error {
	ln := l.listener
	if ln == nil {
		return nil
	}
	l.listener = nil
	return ln.closeSockets(lockStays)
}

func (l *Lock) errClosed() error {
	return refuse(l.path, CodeInvalidOption, "%w", reworded{"the lock on " + l.path.given + " is closed; take it again", fs.ErrClosed})
}

// SyscallConn gives raw access to the lock file's descriptor, or its handle on Windows.
// On Unix, a child that inherits a duplicate keeps the lock held if this process is
// killed; [Lock.Close] releases it for both.
//
// Only Control is supported, and it fails once l is closed. Its function must not close
// or unlock the descriptor, nor call a method of l or of its Listener.
func (l *Lock) SyscallConn() (syscall.RawConn, error) {
	raw := rawLock{l}
	if err := raw.Control(func(uintptr) {}); err != nil {
		return nil, err
	}
	return raw, nil
}

type rawLock struct{ lock *Lock }

func (r rawLock) Control(f func(fd uintptr)) error {
	r.lock.mu.Lock()
	defer r.lock.mu.Unlock()
	if r.lock.held == nil {
		return r.lock.errClosed()
	}
	f(uintptr(r.lock.held.file))
	return nil
}

func (rawLock) Read(func(uintptr) bool) error  { return errors.ErrUnsupported }
func (rawLock) Write(func(uintptr) bool) error { return errors.ErrUnsupported }
