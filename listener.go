package solosock

import (
	"net"
	"sync/atomic"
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
	return openListener(realSystem(), sockPath, opts...)
}

func openListener(sys *system, sockPath string, opts ...Option) (*Listener, error) {
	p, err := newPath(sys, sockPath)
	if err != nil {
		return nil, err
	}
	acc, err := p.validate(opts)
	if err != nil {
		return nil, err
	}
	lock, err := p.tryLock()
	if err != nil {
		return nil, err
	}
	ln, err := lock.listen(acc, true)
	if err != nil {
		_ = lock.Close()
	}
	return ln, err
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
}

var _ net.Listener = (*Listener)(nil)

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
				return conn, err
			}
		}
		if sock.adopted {
			sock.unblock()
		}
		if conn, err := sock.listener.AcceptUnix(); err == nil || l.sock.Load() == sock {
			return conn, err
		}
	}
}

// Addr returns the [*net.UnixAddr] that l is bound to: the absolute path, unless
// only the relative one fits in a socket address.
func (l *Listener) Addr() net.Addr { return l.sock.Load().listener.Addr() }

// SetDeadline sets the time at which Accept gives up. The zero time means never.
func (l *Listener) SetDeadline(t time.Time) error {
	l.lock.mu.Lock()
	defer l.lock.mu.Unlock()
	l.deadline = t
	return l.sock.Load().listener.SetDeadline(t)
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

func (l *Listener) shut() error {
	close(l.closed)
	for _, sock := range l.retired {
		_ = sock.close()
	}
	l.retired = nil
	return l.lock.path.unbind(l.sock.Load())
}
