package solosock

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

// OpenListener returns the only listener on sockPath. It takes the lock, removes
// the socket of a crashed predecessor, and binds. If somebody else has the path,
// the error matches [ErrInUse] and nothing was harmed. Every error is an [*Error].
//
// It is [TryLock] plus [Lock.Listen], and the Listener's Close releases both.
// [net/http.Server.Shutdown] and gRPC close their listeners before they drain, so
// a successor could start while requests still run. A daemon with state should
// therefore make the two calls itself, and keep the Lock to the end.
//
// If LISTEN_FDS passes this process a listening socket that is bound to sockPath,
// as systemd's socket activation does, that socket is adopted under the lock. Its
// mode and group stay the manager's, and it is never removed or shut down.
func OpenListener(sockPath string, opts ...Option) (*Listener, error) {
	return openListener(realCalls(), sockPath, opts...)
}

// openListener is the whole of opening: validate, lock, record, probe, bind.
func openListener(calls *seam, sockPath string, opts ...Option) (*Listener, error) {
	p, acc, err := validate(sockPath, opts)
	if err != nil {
		return nil, err
	}
	held, err := lock(calls, p)
	if err != nil {
		return nil, err
	}
	held.record()

	ln := newListener(newLock(held), acc, true)
	if err = ln.probe(); err == nil {
		err = ln.bind()
	}
	if err != nil {
		_ = held.release()
		return nil, err
	}
	return ln, nil
}

// Close removes the socket if the path still leads to it, and stops listening.
// Accepted connections stay open. It also releases the lock, unless l came from
// [Lock.Listen]. It may run beside Accept; later calls do nothing and return nil.
func (l *Listener) Close() error {
	l.lock.mu.Lock()
	defer l.lock.mu.Unlock()
	switch {
	case l.lock.listener != l:
		return nil
	case l.ownsLock:
		return l.lock.closeLocked()
	}
	return l.lock.closeListener()
}

// closeSockets is the first half of closing. The second is lockFile.release.
func (l *Listener) closeSockets() error {
	close(l.closed)
	for _, old := range l.retired {
		_ = old.Close()
	}
	l.retired = nil
	sock := l.sock.Load()
	if sock.adopted || l.keepFile {
		return failed(l.lock.path, "closing socket", sock.Close())
	}
	return unbind(l.lock.calls, l.lock.path, sock)
}

// unbind removes the file of s, unless the path now leads elsewhere, and closes s. It
// checks before it closes, because a closed socket's inode number can be reused at once.
func unbind(calls *seam, p path, s *socket) error {
	ours, err := checkSocket(calls, p, s)
	if ours {
		if cause := calls.unlink(p.abs); !errors.Is(cause, fs.ErrNotExist) {
			err = failed(p, "removing socket", cause)
		}
	}
	return join(err, failed(p, "closing socket", s.Close()))
}

func checkSocket(calls *seam, p path, s *socket) (ours bool, err error) {
	ours, err = calls.leadsTo(p.abs, s.id)
	return ours, failed(p, "checking", err)
}

// A Listener is a [net.Listener] that behaves as a [*net.UnixListener] does, except
// that its Close never removes somebody else's socket.
type Listener struct {
	lock          *Lock
	ownsLock      bool
	replacedStale bool
	access        access
	closed        chan struct{}

	sock     atomic.Pointer[socket]
	draining atomic.Bool // whether any socket is retired

	// Guarded by lock.mu.
	retired  []*socket // those that Guard replaced, until their queues are served
	deadline time.Time
	keepFile bool // set by SetUnlinkOnClose(false)
}

var _ net.Listener = (*Listener)(nil)

// newListener returns a Listener that has no socket until its probe and bind have run.
func newListener(lock *Lock, acc access, ownsLock bool) *Listener {
	return &Listener{lock: lock, ownsLock: ownsLock, access: acc, closed: make(chan struct{})}
}

// ReplacedStale reports whether opening l removed a stale socket, which is a sign
// that the previous owner crashed.
func (l *Listener) ReplacedStale() bool { return l.replacedStale }

// Accept waits for the next connection, which is a [*net.UnixConn].
func (l *Listener) Accept() (net.Conn, error) {
	conn, err := l.AcceptUnix()
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// AcceptUnix waits for the next connection. After Close its error matches
// [net.ErrClosed].
func (l *Listener) AcceptUnix() (*net.UnixConn, error) {
	for {
		sock := l.sock.Load()
		if l.draining.Load() {
			if conn, err := l.acceptRetired(); conn != nil || err != nil {
				return conn, escapeAddr(err)
			}
		}
		if sock.adopted {
			sock.Unblock()
		}
		if conn, err := sock.Listener.AcceptUnix(); err == nil || l.sock.Load() == sock {
			return conn, escapeAddr(err)
		}
	}
}

// Addr returns the [*net.UnixAddr] that l is bound to: the absolute path, unless
// only the relative one fits in a socket address.
func (l *Listener) Addr() net.Addr { return l.sock.Load().Listener.Addr() }

// SetDeadline sets the time at which Accept gives up. The zero time means never.
func (l *Listener) SetDeadline(t time.Time) error {
	l.lock.mu.Lock()
	defer l.lock.mu.Unlock()
	l.deadline = t
	return l.sock.Load().Listener.SetDeadline(t)
}

// SetUnlinkOnClose sets whether Close removes the socket file, as it does by default.
// Turn it off when another process goes on serving a copy from [Listener.File]. Even
// when it is on, Close removes neither a successor's socket nor a service manager's.
func (l *Listener) SetUnlinkOnClose(unlink bool) {
	l.lock.mu.Lock()
	defer l.lock.mu.Unlock()
	l.keepFile = !unlink
}

// File returns a copy of the listening socket, as [net.UnixListener.File] does, which
// the caller must close. The copy does not hold the lock, and stays the old socket if
// [Listener.Guard] binds a new one.
func (l *Listener) File() (*os.File, error) {
	f, err := l.sock.Load().Listener.File()
	return f, escapeAddr(err)
}

// SyscallConn gives raw access to the listening socket, as [net.UnixListener.SyscallConn]
// does. It too stays with the old socket if [Listener.Guard] binds a new one.
func (l *Listener) SyscallConn() (syscall.RawConn, error) {
	return l.sock.Load().Listener.SyscallConn()
}
