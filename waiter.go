package solosock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/solosock/solosock/internal/backoff"
	"github.com/solosock/solosock/internal/queue"
	"github.com/solosock/solosock/internal/sys"
)

// A waiter is one call of WaitListener, TakeOver or WaitLock.
type waiter struct {
	calls    *seam
	path     path
	goal     goal
	settings settings

	queue   queue.Queue
	ticket  *queue.Ticket // nil while w has no place in the queue
	inbox   *inbox        // nil while w is no heir
	locker  locker        // keeps the lock file open, since closing it would wake the watcher
	watcher sys.Watcher
	backoff backoff.Backoff
	blocker string // the file that the last sleep waited for; empty for the lock itself

	attempts  int
	refusal   error
	crowded   bool      // a try has found the disk full, so the queue is not entered again
	fullSince time.Time // since when every try has found it full with no queue to blame
}

// A goal is what a waiter waits for.
type goal int

const (
	lockAlone     goal = iota // never an heir, since it may be there to keep a daemon down
	lockAndSocket             // the lock, with the holder's socket as its spare
	listening
)

func newWaiter(calls *seam, p path, g goal, set settings) *waiter {
	return &waiter{calls: calls, path: p, goal: g, settings: set, queue: queue.At(p.queueDir(), calls.lstat), locker: locker{calls: calls, path: p}}
}

func (w *waiter) wait(ctx context.Context) (*Lock, error) {
	if err := ctx.Err(); errors.Is(err, context.Canceled) {
		return nil, fmt.Errorf("waiting for %s: %w", w.path.given, err)
	}
	start := time.Now()
	defer w.leave()
	sys.PIDNamespace() // the record needs it, and only the first answer is slow
	if w.settings.replace {
		if err := w.replace(ctx); err != nil {
			return nil, err
		}
	}
	for {
		if err := w.refuseIfUpToDate(); err != nil {
			return nil, err
		}
		blocker := w.queueUp()
		if blocker == "" {
			began, queued := time.Now(), w.ticket != nil || w.queue.Exists()
			if lock, err := w.try(); !w.outwaits(err, began, queued) {
				return lock, err
			}
		}
		if w.sleep(ctx, blocker); ctx.Err() != nil {
			return nil, w.giveUp(ctx, time.Since(start))
		}
	}
}

// queueUp takes a place in the queue if it can, and returns the file to wait for, if any.
func (w *waiter) queueUp() (blocker string) {
	if w.crowded || w.attempts == 0 && w.ticket == nil && !w.queue.Exists() {
		return "" // there is no room for a ticket, or nobody is waiting and the path may be free
	}
	passed := w.ticket != nil && !w.ticket.Renew()
	if w.inbox.hasOffer() {
		return "" // whatever our place, since everybody else would find the socket live
	}
	if passed {
		w.leaveQueue()
	}
	if w.ticket == nil {
		if w.enter(w.queue.Enter()); w.ticket == nil {
			return ""
		}
	}
	blocker, err := w.ticket.Blocker()
	if err != nil {
		w.leaveQueue()
	}
	return blocker
}

// enter takes up the place that t gives, if any.
func (w *waiter) enter(t *queue.Ticket) {
	if w.ticket = t; t != nil && w.goal != lockAlone {
		w.inbox = openInbox(w.calls, w.path, t)
	}
}

// outwaits reports whether the wait goes on after a try that ended with err. queued says
// whether there was a queue when the try began.
func (w *waiter) outwaits(err error, began time.Time, queued bool) bool {
	if !sys.IsDiskFull(err) {
		w.fullSince = time.Time{}
		return errors.Is(err, sys.ErrBusy) || errors.Is(err, ErrInUse)
	}
	// The queue may have taken the inode that the socket needs. Each waiter leaves it when
	// its turn comes, and clears away the tickets of those that died first.
	w.crowded = true
	if queued || w.queue.Exists() {
		w.fullSince = time.Time{}
		w.leaveQueue()
		w.queue.Tidy()
		return true
	}
	if w.fullSince.IsZero() {
		w.fullSince = time.Now()
	}
	// A removed queue keeps its inode while a waiter has it open, and that waiter may stall.
	return began.Sub(w.fullSince) < queue.HungAfter
}

func (w *waiter) try() (*Lock, error) {
	w.attempts++
	held, err := w.locker.try()
	if err != nil {
		w.refusal = err
		return nil, err
	}
	held.record(w.settings.version)
	lock := newLock(held)
	lock.inherit(w.inbox)
	if w.goal == listening {
		_, err = lock.listen(w.settings, true)
	} else if lock.spare == nil {
		err = refuseLive(w.calls, w.path)
	}
	if err != nil {
		if lock.spare != nil {
			w.leaveQueue() // so that Close offers the socket to the next in line, and not to us
		}
		_ = lock.Close()
		w.refusal = err
		return nil, err
	}
	// Closing a watcher takes the kernel milliseconds, so that is left to the lock's Close.
	w.watcher.Stop()
	lock.watcher, w.watcher = w.watcher, sys.Watcher{}
	return lock, nil
}

// sleep returns when it is worth looking again. The first in line sleeps until the lock
// file is closed, where the system can say so. Everybody else polls.
func (w *waiter) sleep(ctx context.Context, blocker string) {
	if blocker != w.blocker {
		w.blocker = blocker
		w.backoff.Restart()
	}
	limit := backoff.PollLimit
	switch {
	case !w.fullSince.IsZero():
		// Waiters that tried more often would find each other's lock, and each start again.
		w.watcher.Stop()
		backoff.Sleep(ctx, min(max(time.Since(w.fullSince), backoff.PollLimit), queue.Heartbeat))
		return
	case blocker != "":
		w.watcher.Stop()
		limit = min(queue.Heartbeat, backoff.PollLimit*time.Duration(max(1, w.ticket.Place())))
	case w.locker.open == nil:
		// A live socket or a full disk refused us, not the lock. Those end with no event,
		// and each of our own tries closes the lock file, which would wake us.
		w.watcher.Stop()
	case w.watcher.Watch(w.path.lockName):
		return // try again, since the holder may have gone just before the watch began
	case w.watcher.Watching() && w.ticket == nil:
		limit = queue.Heartbeat
	case w.watcher.Watching():
		limit = 2 * queue.Heartbeat // so that, jitter and all, only the heartbeat wakes us
	}
	delay := w.backoff.Next(limit)
	if w.ticket != nil {
		delay = min(delay, w.ticket.UntilHeartbeat())
	}
	switch end := time.Now().Add(delay); {
	case !w.watcher.Watching():
		backoff.Sleep(ctx, delay)
	case w.watcher.Sleep(ctx, delay):
		w.backoff.Restart()
	case time.Now().Before(end): // the watcher's own call failed, and may fail every time
		backoff.Sleep(ctx, min(time.Until(end), backoff.PollLimit))
	}
}

func (w *waiter) leave() {
	w.locker.close()
	w.leaveQueue()
	w.watcher.Close()
}

func (w *waiter) leaveQueue() {
	if w.inbox != nil {
		_ = unbind(w.calls, w.inbox.path, w.inbox.socket)
		w.inbox = nil
	}
	if w.ticket != nil {
		w.ticket.Leave()
		w.ticket = nil
	}
}
