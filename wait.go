package solosock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/solosock/solosock/internal/backoff"
	"github.com/solosock/solosock/internal/queue"
)

// WaitListener is [OpenListener] for a standby: while the path is in use, it waits.
// Standbys are served in order of arrival, and a live holder is never displaced,
// however long it has been stopped. Any refusal but [ErrInUse] ends the wait; a full
// disk does so only once the standbys have given back the room that their queue took.
//
// A holder that closes hands its socket to the first standby, so clients wait in the
// accept queue and none is refused: see [Listener.Inherited].
//
// When ctx ends first, the error says how the wait stood. It matches both ctx.Err()
// and the last refusal, and nothing is left behind. However short its deadline, the
// call looks once; under a context that is already cancelled it does nothing.
func WaitListener(ctx context.Context, sockPath string, opts ...Option) (*Listener, error) {
	lock, err := waitAsHeir(ctx, sockPath, listening, opts)
	if err != nil {
		return nil, err
	}
	return lock.listener, nil
}

// TakeOver is [WaitListener] for a daemon with state. It returns the lock alone, once the
// previous holder has let go, and keeps the socket that it was handed. Clients wait there
// while the daemon opens its state, until [Lock.Listen], which starts from opts.
func TakeOver(ctx context.Context, sockPath string, opts ...Option) (*Lock, error) {
	lock, err := waitAsHeir(ctx, sockPath, lockAndSocket, opts)
	if err != nil {
		return nil, err
	}
	lock.opts = options{}.with(opts)
	lock.opts.replacing = replacing{}
	return lock, nil
}

func waitAsHeir(ctx context.Context, sockPath string, g goal, opts []Option) (*Lock, error) {
	p, err := newPath(sockPath)
	if err != nil {
		return nil, err
	}
	set, err := validateOptions(p, options{}.with(opts), true)
	if err != nil {
		return nil, err
	}
	return newWaiter(realCalls(), p, g, set).wait(ctx)
}

// WaitLock is [TryLock] for a standby. It waits as [WaitListener] does, in the same
// queue. That includes waiting while a live socket is at the path: a killed holder's
// socket can outlast its lock, and would make the [Lock.Listen] that follows fail.
// It is never handed a socket, so it can keep a daemon down; [TakeOver] is.
func WaitLock(ctx context.Context, sockPath string) (*Lock, error) {
	p, err := newPath(sockPath)
	if err != nil {
		return nil, err
	}
	return newWaiter(realCalls(), p, lockAlone, settings{}).wait(ctx)
}

// replace goes to the front of the queue, and only then asks the holder to end, so that
// the holder finds its heir.
func (w *waiter) replace(ctx context.Context) error {
	patience := time.Now().Add(queue.HungAfter)
	if w.spares(ctx, patience) {
		return nil
	}
	holder, err := pinHolder(ctx, w.path)
	if holder != nil {
		defer holder.close()
	}
	switch {
	case holder == nil && err == nil:
		return nil
	case w.spares(ctx, patience): // the lock may have changed hands before the pin
		return nil
	case err != nil:
		return err
	case ctx.Err() != nil: // nobody would take the holder's place
		return nil
	}
	w.enter(w.queue.EnterFront())
	return holder.terminate()
}

// spares reports whether the holder's version is one that w leaves alone. A record is
// written just after its lock is taken, so a holder with none is given until patience.
func (w *waiter) spares(ctx context.Context, patience time.Time) bool {
	if w.settings.outdated == nil {
		return false
	}
	var pace backoff.Backoff
	for ; ; backoff.Sleep(ctx, pace.Next(backoff.PollLimit)) {
		if owner := recordedHolder(w.path); owner != nil {
			return !(*w.settings.outdated)(owner.Version)
		}
		if _, held, _ := testLock(w.path); !held || time.Now().After(patience) {
			return !(*w.settings.outdated)("")
		}
		if ctx.Err() != nil {
			return true
		}
	}
}

// refuseIfUpToDate ends a wait for an outdated holder's place once a better one serves.
// A holder with no socket is starting or leaving, and one that has made us an offer is leaving.
func (w *waiter) refuseIfUpToDate() error {
	if w.settings.outdated == nil {
		return nil
	}
	owner := w.locker.holder()
	if owner == nil || (*w.settings.outdated)(owner.Version) {
		return nil
	}
	if state, _ := socketState(w.calls, w.path); state != SocketLive || w.inbox.hasOffer() {
		return nil
	}
	return locked(w.path, owner)
}

func (w *waiter) giveUp(ctx context.Context, waited time.Duration) error {
	p, ahead := w.path, 0
	if w.ticket != nil {
		ahead = w.ticket.LiveAhead()
	}
	msg := fmt.Sprintf("gave up waiting for %s after %.1fs (attempts: %d, waiters ahead: %d)", p.given, waited.Seconds(), w.attempts, ahead)
	refusal := w.locker.explain(w.refusal)
	if refusal == nil {
		refusal = w.presumedRefusal()
	}
	return reworded{msg + ": " + refusal.Error(), errors.Join(refusal, ctx.Err(), context.Cause(ctx))}
}

// presumedRefusal says why the path is in use, for a waiter whose turn to try never came.
func (w *waiter) presumedRefusal() error {
	owner := recordedHolder(w.path)
	if owner == nil {
		if err := refuseLive(w.calls, w.path); err != nil {
			return err
		}
	}
	return locked(w.path, owner)
}
