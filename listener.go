package solosock

import (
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
	p, set, err := validate(sockPath, opts)
	if err != nil {
		return nil, err
	}
	held, err := lock(calls, p)
	if err != nil {
		return nil, err
	}
	held.record(set.version)

	ln := newListener(newLock(held), set.access, true)
	if err = ln.probe(); err == nil {
		err = ln.bind()
	}
	if err != nil {
		_ = held.release()
		return nil, err
	}
	return ln, nil
}

// Close stops listening. If the first standby waits in [WaitListener] or [TakeOver], it is
// handed the socket with the clients queued there, and Close does not wait for it. Otherwise
// Close removes the socket, if the path still leads to it. Accepted connections stay open.
//
// It also releases the lock, unless l came from [Lock.Listen]. It may run beside Accept;
// later calls do nothing and return nil.
func (l *Listener) Close() error {
	l.lock.mu.Lock()
	defer l.lock.mu.Unlock()
	switch {
	case l.lock.listener != l:
		return nil
	case l.ownsLock:
		return l.lock.closeLocked()
	}
	return l.lock.closeListener(true)
}

// closeSockets is the first half of closing. The second is lockFile.release.
func (l *Listener) closeSockets(lockStays bool) error {
	for _, old := range l.retired {
		_ = old.Close()
	}
	l.retired = nil
	if l.ended() {
		return nil // Drain has done the rest
	}
	close(l.closed)
	lock, sock := l.lock, l.sock.Load()
	switch {
	case sock.adopted || l.keepFile:
	case !lock.handOver(sock):
		return unbind(lock.calls, lock.path, sock)
	case lockStays:
		lock.keepSpare(sock)
		return nil
	}
	return closeSocket(lock.path, sock)
}

// Drain is for a daemon that leaves when idle, and must not drop a client that connects
// just then. It removes the socket file, so that later clients find no daemon. Accept then
// returns those who were already queued, and after them an error matching [net.ErrClosed].
// The lock stays held: call Close once they are served.
//
// Where somebody else will serve the queue, Accept ends at once and the file stays. That is
// so if a standby is handed the socket, as at Close, for a service manager's socket, and
// after SetUnlinkOnClose(false). Later calls do nothing and return nil.
func (l *Listener) Drain() error {
	lock := l.lock
	lock.mu.Lock()
	defer lock.mu.Unlock()
	if l.ended() {
		return nil
	}
	close(l.closed)
	sock := l.sock.Load()
	if sock.adopted || l.keepFile {
		return closeSocket(lock.path, sock)
	}
	if lock.handOver(sock) {
		lock.keepSpare(sock)
		return nil
	}
	_, err := removeSocket(lock.calls, lock.path, sock)
	if err == nil { // while the name stays, an heir could inherit the socket from an earlier offer
		sock.RefuseNew() // a connect may have found the name before the unlink
	}
	// Accept serves a retired socket's queue and closes it. With the same socket as the
	// replacement, it then finds l closed.
	same := *sock
	l.replace(&same)
	return err
}

// ended reports whether l has been closed or drained.
func (l *Listener) ended() bool {
	select {
	case <-l.closed:
		return true
	default:
		return false
	}
}

// A Listener is a [net.Listener] that behaves as a [*net.UnixListener] does, except
// that its Close never removes somebody else's socket.
type Listener struct {
	lock          *Lock
	ownsLock      bool
	replacedStale bool
	inherited     bool
	access        access
	closed        chan struct{} // by Close or Drain

	sock       atomic.Pointer[socket]
	hasRetired atomic.Bool

	// Guarded by lock.mu.
	retired  []*socket // those that Guard or Drain replaced, until their queues are served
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

// Inherited reports whether l's socket was handed over by the previous owner, so that
// no client found the path closed between the two.
func (l *Listener) Inherited() bool { return l.inherited }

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
		if l.hasRetired.Load() {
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
func (l *Listener) Addr() net.Addr {
	sock := l.sock.Load()
	if sock.address != "" {
		return &net.UnixAddr{Net: "unix", Name: sock.address}
	}
	return sock.Listener.Addr()
}

// SetDeadline sets the time at which Accept gives up. The zero time means never.
func (l *Listener) SetDeadline(t time.Time) error {
	l.lock.mu.Lock()
	defer l.lock.mu.Unlock()
	if l.ended() && len(l.retired) > 0 {
		return nil // Accept does not wait during a drain, and one that Drain woke must not sleep again
	}
	l.deadline = t
	return l.sock.Load().Listener.SetDeadline(t)
}

// SetUnlinkOnClose sets whether Close removes the socket file, as it does by default.
// Turn it off when another process goes on serving a copy from [Listener.File]; no
// standby is handed the socket then. Even when it is on, Close removes neither a
// successor's socket nor a service manager's.
func (l *Listener) SetUnlinkOnClose(unlink bool) {
	l.lock.mu.Lock()
	defer l.lock.mu.Unlock()
	l.keepFile = !unlink
}

// File returns a copy of the listening socket, as [net.UnixListener.File] does, which
// the caller must close. The copy does not hold the lock, and stays the old socket if
// [Listener.Guard] binds a new one. Whoever accepts from a copy must stop before
// [Listener.Close], or would take clients from the standby that is handed the socket.
func (l *Listener) File() (*os.File, error) {
	f, err := l.sock.Load().Listener.File()
	return f, escapeAddr(err)
}

// SyscallConn gives raw access to the listening socket, as [net.UnixListener.SyscallConn]
// does. It too stays with the old socket if [Listener.Guard] binds a new one.
func (l *Listener) SyscallConn() (syscall.RawConn, error) {
	return l.sock.Load().Listener.SyscallConn()
}
