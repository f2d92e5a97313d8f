package solosock

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"time"

	"github.com/solosock/solosock/internal/backoff"
	"github.com/solosock/solosock/internal/sys"
)

const guardInterval = time.Second

// Guard keeps l reachable although a temp cleaner deletes its files. Once a second it
// takes a deleted lock file again, and then binds a deleted socket again with the same
// group and mode. Accept carries on, and no connection is dropped. It makes no
// directory, so it cannot outlast a logout that removes $XDG_RUNTIME_DIR.
//
// It runs in the caller's goroutine, and returns:
//   - nil, once l is closed or drained;
//   - an error matching [ErrLost], when somebody else has the path or its directory is
//     gone. It never evicts anybody. A lost Listener is still open, though no new client
//     can reach it: stop the daemon and close it;
//   - ctx.Err(), when ctx ends. If the last check had failed, the error matches that
//     failure too.
//
// A check that fails, as with EACCES or EMFILE, proves no loss and is retried.
// [Listener.GuardFunc] tells of those.
func (l *Listener) Guard(ctx context.Context) error { return l.GuardFunc(ctx, nil) }

// GuardFunc is [Listener.Guard], and also calls failed, unless that is nil, with the
// [*Error] of each check that fails. Retries back off from a millisecond to a second.
// failed runs in the caller's goroutine between checks, and may close l.
func (l *Listener) GuardFunc(ctx context.Context, failed func(error)) error {
	var retry backoff.Backoff
	var failure error // of the last check
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-l.closed:
			return nil
		case <-ctx.Done():
			if failure != nil {
				return fmt.Errorf("%w; the last check failed: %w", ctx.Err(), failure)
			}
			return ctx.Err()
		case <-timer.C:
		}
		switch failure = l.repair(); {
		case failure == nil:
			retry.Restart()
			timer.Reset(guardInterval)
			continue
		case errors.Is(failure, ErrLost):
			return failure
		case errors.Is(failure, ErrInUse):
			failure = nil // a starter has the lock for a moment, which is no failure
		case failed != nil:
			failed(failure)
		}
		timer.Reset(retry.Next(guardInterval))
	}
}

// repair checks the socket and the lock file once, and puts back whichever is gone.
// It returns nil if both are ours by the end.
func (l *Listener) repair() error {
	lock, calls, p := l.lock, l.lock.calls, l.lock.path
	lock.mu.Lock()
	defer lock.mu.Unlock()
	if l.ended() {
		return nil
	}
	const somethingElse = "something else is at the path"
	info, err := calls.lstat(p.abs)
	gone := isGone(err)
	if err != nil && !gone {
		return failed(p, "checking", err)
	}
	switch sock := l.sock.Load(); {
	case !gone && info.ID != sock.id:
		return lost(p, somethingElse)
	case gone && sock.adopted:
		return lost(p, "the socket is gone, and only its service manager may bind it")
	}
	switch err := lock.retake(); {
	case isGone(err):
		return lost(p, "its directory is gone")
	case errors.Is(err, ErrInUse) && gone:
		return lost(p, "the socket is gone and another instance holds the lock")
	case err != nil || !gone:
		// A lock held by another is no loss while our socket is there: that starter
		// will find the socket live, and let go.
		return err
	}
	sock, err := bindSocket(calls, p, l.access)
	if errors.Is(err, ErrInUse) {
		return lost(p, somethingElse)
	}
	if err == nil {
		l.replace(sock)
	}
	return err
}

// retake locks the file at the lock path, if that is no longer the one we hold.
func (l *Lock) retake() error {
	calls, p := l.calls, l.path
	if ours, err := calls.leadsTo(p.lockName, l.held.info.ID); ours || err != nil {
		return lockFailed(p, "checking lock", err)
	}
	held, err := lockAndRecord(calls, p, l.held.owner.Version)
	if err != nil {
		return err
	}
	_ = l.held.release()
	l.held = held
	return nil
}

func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, sys.ErrNotDirectory)
}

var longAgo = time.Unix(1, 0)

// replace puts sock into service. The old socket stays open, because closing it
// would drop the connections in its queue.
func (l *Listener) replace(sock *socket) {
	_ = sock.Listener.SetDeadline(l.deadline)
	old := l.sock.Load()
	l.retired = append(l.retired, old)
	l.hasRetired.Store(true) // before sock, so that an Accept which sees sock also serves old
	l.sock.Store(sock)
	_ = old.Listener.SetDeadline(longAgo) // wakes a blocked Accept, which then moves to sock
}

// acceptRetired returns a connection from a retired socket, or nil once all are served.
func (l *Listener) acceptRetired() (*net.UnixConn, error) {
	l.lock.mu.Lock()
	defer l.lock.mu.Unlock()
	for ; len(l.retired) > 0; l.retired = l.retired[1:] {
		conn, err := l.retired[0].AcceptQueued()
		if err != nil {
			return nil, &net.OpError{Op: "accept", Net: "unix", Addr: l.Addr(), Err: err}
		}
		if conn != nil {
			return conn, nil
		}
		_ = l.retired[0].Close()
	}
	l.hasRetired.Store(false)
	return nil, nil
}
