//go:build linux && (amd64 || arm64)

package replay

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/internal/trap"
	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

// hungAfter is how long a queue file may go untouched.
const hungAfter = 2 * time.Second

// A makes its doorway.
// B finds that unlocked, takes A for dead and removes it.
// A locks it, fails to rename it, and starts over.
func TestWaiterStallsBeforeLockingItsDoorway(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		s := tr.scene(t)
		a, b := s.enter(language), s.enter(language)
		doorway := a.stallWaiter(trap.Flock)
		b.begin(peer.WaitLock(s.path))
		first := b.Detach()
		s.await("B to remove the doorway", func() bool { return !s.exists(doorway) })
		s.servesAll(first, a.Detach())
	})
}

// A makes and locks its doorway.
// B takes a ticket and tests the doorway.
// A takes the next ticket.
func TestWaiterStallsInItsDoorway(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		s := tr.scene(t)
		a, b := s.enter(language), s.enter(language)
		doorway := a.stallWaiter(trap.List)
		info, err := os.Lstat(doorway)
		check(t, err)
		b.begin(peer.WaitLock(s.path))
		b.runTo(func(c *stage.Call) bool { return c.Op == trap.Close && c.File == doorway })
		// On a machine so busy that A has truly been still for that long, B may be right.
		if !s.exists(doorway) && time.Since(info.ModTime()) < hungAfter {
			t.Fatal("B removed the doorway of a live waiter")
		}
		s.servesAll(b.Detach(), a.Detach())
	})
}

// A makes and locks its doorway.
// Its scan takes an hour.
// A takes its ticket, which must not look hung from birth.
func TestSlowWaiterGetsFreshTicket(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		a := tr.scene(t).enter(language)
		doorway := a.stallWaiter(trap.List)
		scanned := time.Now()
		check(t, os.Chtimes(doorway, time.Time{}, scanned.Add(-time.Hour)))
		a.runTo(func(c *stage.Call) bool { return c.Op == trap.Rename })
		info, err := os.Lstat(doorway)
		check(t, err)
		if age := scanned.Sub(info.ModTime()); age >= hungAfter {
			t.Fatalf("the ticket would be born %v old", age)
		}
		a.servesAll(a.Detach())
	})
}

// stallWaiter holds the lock, and has a wait for it until a has made a doorway and is
// about to do op. It returns the doorway's name.
func (a actor) stallWaiter(op trap.Op) (doorway string) {
	a.Helper()
	a.holdLock()
	a.begin(peer.WaitLock(a.path))
	a.runTo(func(c *stage.Call) bool {
		if c.Op == trap.Open && strings.HasPrefix(c.Path, a.path+".queue/c.") {
			doorway = c.Path
		}
		return doorway != "" && c.Op == op
	})
	return doorway
}

// servesAll lets go of the lock once all waiters have tickets. Each must then get it
// and give it up, and the last must take the queue away.
func (s *scene) servesAll(waiters ...*peer.Peer) {
	s.Helper()
	s.await("every ticket", func() bool { return len(s.queued("t.*")) == len(waiters) })
	check(s.T, unix.Flock(s.lock, unix.LOCK_UN))
	ended := make(chan error)
	for _, w := range waiters {
		go func() {
			reply, err := w.Await("wait-lock")
			if err == nil && reply.OK {
				reply, err = w.Call(peer.Unlock())
			}
			if err == nil && !reply.OK {
				err = errors.New(reply.Message)
			}
			ended <- err
		}()
	}
	var err error
	for range waiters {
		err = errors.Join(err, <-ended)
	}
	check(s.T, err)
	if s.exists(s.path + ".queue") {
		s.Fatal("the queue is left")
	}
}

// await polls, since a file's coming and going gives the test no event.
func (s *scene) await(what string, happened func() bool) {
	s.Helper()
	for deadline := time.Now().Add(peer.Patience); !happened(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (s *scene) exists(name string) bool {
	s.Helper()
	_, err := os.Lstat(name)
	if !errors.Is(err, fs.ErrNotExist) {
		check(s.T, err)
	}
	return err == nil
}
