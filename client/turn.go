package client

import (
	"errors"
	"math/rand/v2"
	"os"
	"time"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/queue"
)

// A turn is the right to start the daemon. It only thins the herd, so it can also be
// taken from a client that is stopped. The zero value has not been asked for.
type turn struct {
	lock      *solosock.Lock // nil if the turn was taken without it
	stopTouch func()         // non-nil while the turn is ours

	another  bool      // the last look found that another client has it
	modified time.Time // the lock file's modification time at that look
	hungAt   time.Time // when that client counts as hung, if the time stands still
}

// take reports whether the turn is ours. It does not wait.
func (t *turn) take(startPath string) (mine bool, err error) {
	if t.stopTouch != nil {
		return true, nil
	}
	file := startPath + ".lock"
	t.lock, err = solosock.TryLock(startPath)
	held := errors.Is(err, solosock.ErrInUse)
	if t.another = held && !t.holderIsHung(file); t.another {
		return false, nil
	}
	if err != nil && !held {
		return false, err
	}
	t.stopTouch = keepTouching(file)
	return true, nil
}

// holderIsHung watches the modification time, and never compares it with the clock, which
// may be another machine's. The jitter lets one waiter go first, and its touch holds back the rest.
func (t *turn) holderIsHung(file string) bool {
	info, err := os.Lstat(file)
	if err != nil {
		return false
	}
	if t.hungAt.IsZero() || !info.ModTime().Equal(t.modified) {
		t.modified = info.ModTime()
		t.hungAt = time.Now().Add(queue.HungAfter + rand.N(queue.Heartbeat))
	}
	return time.Now().After(t.hungAt)
}

// keepTouching touches file now and at every heartbeat. It has a goroutine of its own,
// because the caller's daemon function may take long.
func keepTouching(file string) (stop func()) {
	touch := func() { _ = os.Chtimes(file, time.Time{}, time.Now()) }
	touch()
	stopped := make(chan struct{})
	go func() {
		for beat := time.Tick(queue.Heartbeat); ; touch() {
			select {
			case <-beat:
			case <-stopped:
				return
			}
		}
	}()
	return func() { stopped <- struct{}{} }
}

func (t *turn) end() {
	if t.stopTouch != nil {
		t.stopTouch()
	}
	if t.lock != nil {
		_ = t.lock.Close()
	}
}
