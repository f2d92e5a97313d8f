package solosock

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"time"

	"github.com/solosock/solosock/internal/backoff"
)

const guardInterval = time.Second

// Guard keeps l reachable although temp cleaners and logouts delete its files. Once
// a second it takes a deleted lock file again, and then binds a deleted socket again
// with the same group and mode. Accept carries on, and no connection is dropped.
//
// It runs in the caller's goroutine, and returns nil once l is closed, ctx.Err() when
// ctx ends, or an error matching [ErrLost] when somebody else has the path or its
// directory is gone. It never evicts anybody. A lost Listener is still open, though
// no new client can reach it: stop the daemon and close it.
func (l *Listener) Guard(ctx context.Context) error {
	var retry backoff.Backoff
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-l.closed:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-timer.C:
		}
		switch err := l.repair(); {
		case errors.Is(err, ErrLost):
			return err
		case err != nil: // it proves nothing, and may well be brief
			timer.Reset(retry.Next(guardInterval))
		default:
			retry.Restart(0)
			timer.Reset(guardInterval)
		}
	}
}

// repair is one look. It returns nil if both files are ours by the end.
func (l *Listener) repair() error {
	lock, p := l.lock, l.lock.path
	lock.mu.Lock()
	defer lock.mu.Unlock()
	if lock.listener != l {
		return nil
	}
	const somethingElse = "something else is at the path"
	info, err := p.sys.lstat(p.abs)
	gone := isGone(err)
	if err != nil && !gone {
		return err
	}
	switch sock := l.sock.Load(); {
	case !gone && info.id != sock.id:
		return p.lost(somethingElse)
	case gone && sock.adopted:
		return p.lost("the socket is gone, and only its service manager may bind it")
	}
	switch err := lock.retake(); {
	case isGone(err):
		return p.lost("its directory is gone")
	case errors.Is(err, ErrInUse) && gone:
		return p.lost("the socket is gone and another instance holds the lock")
	case err != nil || !gone:
		// While our socket is there, whoever has the lock is about to be refused.
		return err
	}
	sock, err := p.bind(l.access)
	if errors.Is(err, ErrInUse) {
		return p.lost(somethingElse)
	}
	if err == nil {
		l.replace(sock)
	}
	return err
}

// retake locks the file at the lock path, if that is no longer the one we hold.
func (l *Lock) retake() error {
	p := l.path
	if ours, err := p.sys.leadsTo(p.lockName, l.held.id); ours || err != nil {
		return err
	}
	held, err := p.acquire()
	if err != nil {
		return err
	}
	_ = l.held.release()
	l.held = held
	return nil
}

func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNotDirectory) }

func (p *path) lost(why string) error { return p.refuse(CodeLost, "%s was lost: %s", p.given, why) }

var longAgo = time.Unix(1, 0)

// replace puts sock into service. The old socket stays open, because closing it
// would drop the connections in its queue.
func (l *Listener) replace(sock *socket) {
	_ = sock.listener.SetDeadline(l.deadline)
	old := l.sock.Load()
	l.retired = append(l.retired, old)
	l.draining.Store(true) // first, so that whoever sees sock sees this too
	l.sock.Store(sock)
	_ = old.listener.SetDeadline(longAgo) // sends a blocked Accept round again
}

// acceptRetired returns a connection from a retired socket, or nil once all are served.
func (l *Listener) acceptRetired() (*net.UnixConn, error) {
	l.lock.mu.Lock()
	defer l.lock.mu.Unlock()
	for ; len(l.retired) > 0; l.retired = l.retired[1:] {
		conn, err := l.retired[0].acceptQueued()
		if err != nil {
			return nil, &net.OpError{Op: "accept", Net: "unix", Addr: l.Addr(), Err: err}
		}
		if conn != nil {
			return conn, nil
		}
		_ = l.retired[0].close()
	}
	l.draining.Store(false)
	return nil, nil
}
