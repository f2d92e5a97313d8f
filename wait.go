package solosock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/solosock/solosock/internal/backoff"
)

// WaitListener is [OpenListener] for a standby: while the path is in use, it waits.
// Standbys are served in order of arrival, and a live holder is never displaced,
// however long it has been stopped. Any refusal but [ErrInUse] ends the wait.
//
// When ctx ends first, the error says how the wait stood. It matches both ctx.Err()
// and the last refusal, and nothing is left behind. However short its deadline, the
// call looks once; under a context that is already cancelled it does nothing.
func WaitListener(ctx context.Context, sockPath string, opts ...Option) (*Listener, error) {
	p, err := newPath(realSystem(), sockPath)
	if err != nil {
		return nil, err
	}
	acc, err := p.validate(opts)
	if err != nil {
		return nil, err
	}
	lock, err := (&waiter{path: p, access: &acc}).wait(ctx)
	if err != nil {
		return nil, err
	}
	return lock.listener, nil
}

// WaitLock is [TryLock] for a standby. It waits as [WaitListener] does, in the same
// queue. That includes waiting while a live socket is at the path: a killed holder's
// socket can outlast its lock, and would make the [Lock.Listen] that follows fail.
func WaitLock(ctx context.Context, sockPath string) (*Lock, error) {
	p, err := newPath(realSystem(), sockPath)
	if err != nil {
		return nil, err
	}
	return (&waiter{path: p}).wait(ctx)
}

// A waiter is one call of WaitListener or WaitLock.
type waiter struct {
	path   *path
	access *access // nil if the lock alone is wanted

	ticket   *ticket // nil while there is no queue
	locker   locker  // keeps the lock file open, since closing it would wake the watcher
	watcher  watcher
	backoff  backoff.Backoff
	awaited  string // the blocker at the last sleep
	distance int    // and how many were ahead

	attempts int
	refusal  error
}

const (
	pollLimit = 50 * time.Millisecond // the first waiter's longest sleep when no event can wake it
	handover  = time.Millisecond      // about the least that each waiter ahead will take
)

func (w *waiter) wait(ctx context.Context) (*Lock, error) {
	if err := ctx.Err(); errors.Is(err, context.Canceled) {
		return nil, fmt.Errorf("waiting for %s: %w", w.path.given, err)
	}
	start := time.Now()
	w.locker.path = w.path
	defer w.leave()
	for {
		blocker := w.queueUp()
		if blocker == "" {
			if lock, err := w.try(); !errors.Is(err, errBusy) && !errors.Is(err, ErrInUse) {
				return lock, err
			}
		}
		if w.sleep(ctx, blocker); ctx.Err() != nil {
			return nil, w.giveUp(ctx, time.Since(start))
		}
	}
}

// queueUp makes sure of a place in the queue, and returns the file to wait for, if any.
func (w *waiter) queueUp() (blocker string) {
	q := w.path.queue()
	if w.attempts == 0 && w.ticket == nil && !q.exists() {
		return "" // nobody is waiting, and the path may well be free
	}
	if w.ticket != nil && !w.ticket.renew() {
		w.ticket.leave()
		w.ticket = nil
	}
	if w.ticket == nil {
		if w.ticket = q.enter(); w.ticket == nil {
			return ""
		}
	}
	return w.ticket.blocker()
}

func (w *waiter) try() (*Lock, error) {
	w.attempts++
	held, err := w.locker.try()
	if err != nil {
		w.refusal = err
		return nil, err
	}
	lock := &Lock{path: w.path, held: held}
	if w.access != nil {
		_, err = lock.listen(*w.access, true)
	} else {
		err = w.path.refuseLive()
	}
	if err != nil {
		_ = lock.Close()
		w.refusal = err
		return nil, err
	}
	// Closing a watcher takes the kernel milliseconds, which a takeover cannot spare.
	w.watcher.stop()
	lock.watcher, w.watcher = w.watcher, watcher{}
	return lock, nil
}

// sleep returns when it is worth looking again.
func (w *waiter) sleep(ctx context.Context, blocker string) {
	distance := w.distance // of no interest while an event will say that the blocker has gone
	if w.ticket != nil && (blocker != w.awaited || !w.watcher.watching()) {
		distance = w.ticket.distance()
	}
	if blocker != w.awaited || distance != w.distance {
		// The queue has moved, so look again before it can have reached us.
		w.backoff.Restart(handover * time.Duration(distance) / 2)
	}
	w.awaited, w.distance = blocker, distance

	// The limit is for a poll that only backs up an event, or has none to hope for.
	limit := 2 * heartbeat
	switch {
	case blocker == "" && w.locker.open == nil:
		w.watcher.stop() // a live socket closes with no event, and our own tries make some
	case distance <= maxWatchers() && w.watch(blocker):
		return // the event may have come before the watch
	case !w.watcher.watching():
		limit = min(limit, pollLimit*time.Duration(1+distance))
	}
	delay := w.backoff.Next(limit)
	if w.ticket != nil {
		delay = min(delay, w.ticket.untilHeartbeat())
	}
	if w.watcher.sleep(ctx, delay) {
		w.backoff.Restart(0)
	}
}

func (w *waiter) watch(blocker string) (fresh bool) {
	if blocker == "" {
		return w.watcher.watchLock(w.path.lockName)
	}
	return w.watcher.watchEntry(blocker)
}

func (w *waiter) leave() {
	w.locker.close()
	if w.ticket != nil {
		w.ticket.leave()
	}
	w.watcher.close()
}

func (w *waiter) giveUp(ctx context.Context, waited time.Duration) error {
	p, ahead := w.path, 0
	if w.ticket != nil {
		ahead = len(p.queue().waiters(&w.ticket.entry))
	}
	msg := fmt.Sprintf("gave up waiting for %s after %.1fs (attempts: %d, waiters ahead: %d)", p.given, waited.Seconds(), w.attempts, ahead)
	refusal := w.locker.explain(w.refusal)
	if refusal == nil {
		refusal = w.presumedRefusal()
	}
	return reworded{msg + ": " + refusal.Error(), errors.Join(refusal, ctx.Err(), context.Cause(ctx))}
}

// presumedRefusal stands in for the try that a waiter at the back never made.
func (w *waiter) presumedRefusal() error {
	var owner *Owner
	if r, ok := w.path.peekRecord(); ok {
		owner = asHolder(r.owner())
	}
	if owner == nil {
		if err := w.path.refuseLive(); err != nil {
			return err
		}
	}
	return w.path.locked(owner)
}
