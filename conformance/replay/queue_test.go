//go:build linux && (amd64 || arm64)

package replay

import (
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/internal/trap"
	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

// nextTry runs a waiter past its current call and up to its next flock of the lock file,
// failing the calls that are faulty with errno. It returns how many those were.
func (a actor) nextTry(faulty func(*stage.Call) bool, errno unix.Errno) (failures int) {
	a.Helper()
	const mostCalls = 2000
	for range mostCalls {
		if faulty(a.At) {
			failures++
			a.fail(errno)
		} else {
			a.proceed()
		}
		if a.At == nil {
			a.Fatalf("the wait ended with %s", a.Reply)
		}
		if a.At.Is(stage.Flock) {
			return failures
		}
	}
	a.Fatalf("it made %d calls and no try", mostCalls)
	return failures
}

// queued returns the files in the queue whose names match pattern.
func (s *scene) queued(pattern string) []string {
	names, _ := filepath.Glob(s.path + ".queue/" + pattern)
	return names
}

func TestFailedMkdirIsRepeatedOnceATry(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		for _, errno := range []unix.Errno{unix.EACCES, unix.ENOSPC, unix.ENOENT} {
			t.Run(unix.ErrnoName(errno), func(t *testing.T) {
				a := tr.scene(t).enter(language)
				a.holdLock()
				a.begin(peer.WaitLock(a.path))
				a.pauseAt(stage.Flock)
				for range 4 {
					if n := a.nextTry(func(c *stage.Call) bool { return c.Op == trap.Mkdir }, errno); n != 1 {
						t.Fatalf("it called mkdir %d times before one try", n)
					}
				}
				a.servesAll(a.Detach()) // with a ticket, now that it can have one
			})
		}
	})
}

// A waiter that kept its ticket would take itself for the first, and hold up those behind it.
func TestWaiterThatCannotScanGoesOnWithoutATicket(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		for when, own := range map[string]string{"in its doorway": "*", "with its ticket": "t.*"} {
			for op, errno := range map[trap.Op]unix.Errno{trap.Open: unix.EMFILE, trap.List: unix.EIO} {
				t.Run(when+"/"+string(op), func(t *testing.T) {
					a := tr.scene(t).enter(language)
					scans := func(c *stage.Call) bool {
						return c.Op == op && filepath.Clean(c.Path+c.File) == a.path+".queue" && len(a.queued(own)) > 0
					}
					a.holdLock()
					a.begin(peer.WaitLock(a.path))
					a.pauseAt(stage.Flock)
					for range 3 {
						failures := a.nextTry(scans, errno)
						if left := a.queued("*"); failures == 0 || len(left) > 0 {
							t.Fatalf("it tries after %d failed scans, with %q in the queue", failures, left)
						}
					}
					a.servesAll(a.Detach())
				})
			}
		}
	})
}

// staysFull fails every bind with errno, from the current one on. The wait must end with that,
// after a bind that comes hungAfter or more after since. A waiter that pauses as it should
// needs nine binds for that, and one more for each early timer or late event that wakes it.
func (a actor) staysFull(errno unix.Errno, since time.Time) {
	a.Helper()
	const hungAfter, mostBinds = 2 * time.Second, 12
	var span time.Duration
	for binds := 0; a.At != nil; binds++ {
		if binds == mostBinds {
			a.Fatalf("it still waits after %d binds in %v", binds, span)
		}
		span = time.Since(since)
		a.fail(errno)
		check(a.T, a.RunUntil(func(c *stage.Call) bool { return c.Is(stage.Bind) }))
	}
	a.finish(failed(stage.Bind, a.path, errno))
	if span < hungAfter {
		a.Fatalf("it gave up on a disk that had been full for %v", span)
	}
}

// A queues behind the test's lock, which is then released.
// Its bind finds no room, so it leaves the queue.
// Its next bind finds none either, though the queue is gone.
// Either room was only slow to come back, or every bind fails and A gives up, but not at once.
func TestWaiterGivesUpItsTicketForRoom(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		for _, errno := range []unix.Errno{unix.ENOSPC, unix.EDQUOT} {
			for name, full := range map[string]bool{"room comes back": false, "the disk is full": true} {
				t.Run(unix.ErrnoName(errno)+"/"+name, func(t *testing.T) {
					a := tr.scene(t).enter(language)
					a.holdLock()
					a.begin(peer.Wait(a.path, "A"))
					a.runTo(func(c *stage.Call) bool { return c.Op == trap.Rename })
					check(t, unix.Flock(a.lock, unix.LOCK_UN))
					a.pauseAt(stage.Bind)
					var unqueued time.Time // just before the first failure with no queue
					for range 2 {
						unqueued = time.Now()
						a.fail(errno)
						a.runTo(func(c *stage.Call) bool { return c.Is(stage.Bind) || c.Op == trap.Mkdir })
						if a.At.Op == trap.Mkdir || a.exists(a.path+".queue") {
							t.Fatalf("it has not left the queue for good, and is at %s", a.At)
						}
					}
					if full {
						a.staysFull(errno, unqueued)
					} else {
						a.finish(outcome{})
						a.serves("A")
						a.do(peer.Close())
					}
					check(t, unix.Flock(a.lock, unix.LOCK_EX|unix.LOCK_NB))
				})
			}
		}
	})
}
