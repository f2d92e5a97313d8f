package conformance

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// These cases are about a standby and the holder; order.go has those about
// standbys and each other.

func testWaitForAFreePath(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a := impl.start(t, "A")
		want := access{0o620, spareGroup()}
		a.must(want.ask(peer.Wait(path, "A")))
		a.serves(path)
		equal(t, "socket", accessOf(lstat(t, path)), want)
		holdsOnly(t, dir, "s", "s.lock")
	})
}

func testStandbyTakesOverFromAKilledHolder(t *testing.T) {
	pairs(t, func(t *testing.T, first, second implementation) {
		dir, path := scratch(t)
		a, b := first.start(t, "A"), second.start(t, "B")
		a.opens(path)
		b.queues(peer.Wait(path, "B"))
		// B answers while it waits, so the wait does not block an event loop.
		owner := ownerOf(b.cannotOpen(path, lockedBy(path, a)))
		want := status{socket: "live", lock: held(t, path), owner: owner, waiters: 1}
		b.finds(path, want)
		if recordsAreLocal() {
			a.finds(path, want)
		}
		a.kill()
		equal(t, "replacedStale", b.succeeds("wait").ReplacedStale, true)
		b.serves(path)
		holdsOnly(t, dir, "s", "s.lock")
	})
}

// The suite plays a killed holder, whose lock the kernel drops before it closes its socket:
//
//	the lock is released
//	A takes it, finds the socket live, and releases it
//	the socket closes
//	A takes over
func testStandbyOutwaitsASocketThatOutlivesItsLock(t *testing.T) {
	needClaims(t, peer.Record) // which shows that A has tried
	each(t, func(t *testing.T, impl implementation) {
		for _, ask := range []func(string, string) peer.Request{peer.Wait, waitLock} {
			dir, path := scratch(t)
			r := ask(path, "A")
			release, socket := holdLock(t, path), listening(t, path)
			a := impl.start(t, "A")
			place := a.queues(r)
			release()
			eventually(t, func() error {
				if text := read(t, path+".lock"); !strings.HasPrefix(text, releasedRecord) {
					return fmt.Errorf("the standby has not taken and released the lock, whose file holds %q", text)
				}
				return nil
			})
			equal(t, "A kept its place", exists(place.ticket) || place.forfeited(), true)
			socket.undisturbed(t)

			check(t, socket.Close())
			reply := a.succeeds(r.Op)
			if r.Op == "wait-lock" {
				reply = a.must(peer.Listen("A"))
			}
			equal(t, "replacedStale", reply.ReplacedStale, true)
			a.serves(path)
			holdsOnly(t, dir, "s", "s.lock")
		}
	})
}

func waitLock(path, _ string) peer.Request { return peer.WaitLock(path) }

// A closes its listener and keeps its lock, as a daemon does while it drains.
func testStandbyWaitsForTheDrain(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a, b := impl.other().start(t, "A"), impl.start(t, "B")
		a.must(peer.Lock(path))
		a.must(peer.Listen("A"))
		place := b.queues(peer.WaitLock(path))
		a.must(peer.Close())
		place.goesRound(t)
		equal(t, "B was answered while A has the lock", b.answered("wait-lock"), false)
		b.cannotOpen(path, lockedBy(path, a))

		a.must(peer.Unlock())
		b.succeeds("wait-lock")
		holdsOnly(t, dir, "s.lock")
		a.cannotOpen(path, lockedBy(path, b))
	})
}

func testStoppedHolderIsNeverDisplaced(t *testing.T) {
	pairsAtOnce(t, func(t *testing.T, first, second implementation) {
		dir, path := scratch(t)
		a, b := first.start(t, "A"), second.start(t, "B")
		a.opens(path)
		client := a.client(path)
		a.meanwhile(func() {
			unchanged := watch(t, path, path+".lock") // which also makes them ten years old
			b.cannotOpen(path, lockedBy(path, a))
			start := b.queues(peer.Wait(path, "B").WithTimeout(brief)).asked
			// A budget can start well before the call. Only by its ticket is B known to be counting.
			left := brief - time.Since(start)
			reply := b.await("wait")
			got := gaveUp(t, reply, path, lockedBy(path, a))
			const rounding = 100 * time.Millisecond
			took := time.Since(start)
			if took < brief-rounding {
				t.Errorf("with a budget of %v, B gave up after %v", brief, took)
			}
			if claimed(peer.Codes) {
				if got.waited < left-rounding || got.waited > took+rounding {
					t.Errorf("with a budget of %v, B gave up after %v and said %v", brief, took, got.waited)
				}
				equal(t, "B made an attempt", got.attempts > 0, true)
				equal(t, "waiters ahead", got.ahead, 0)
			}
			if claimed(peer.Record) {
				equal(t, "owner's pid", ownerOf(reply).PID, a.PID)
			}
			unchanged()
		})
		a.serves(path)
		check(t, client.Echo())
		holdsOnly(t, dir, "s", "s.lock")
	})
}

func testWaitOnAForeignServerTimesOut(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		server := listening(t, path)
		gaveUp(t, impl.start(t, "A").call(peer.Wait(path, "A").WithTimeout(brief)), path, live(path))
		server.undisturbed(t)
		lockIsFree(t, path)
		holdsOnly(t, dir, "s", "s.lock")
	})
}

func testAnyOtherRefusalEndsTheWait(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		release := holdLock(t, path)
		a := impl.start(t, "A")
		a.queues(peer.Wait(path, "A"))
		write(t, path, "data")
		release()
		notSocket(path, "regular file").match(t, "A", a.await("wait"))
		lockIsFree(t, path)
		holdsOnly(t, dir, "s", "s.lock")

		a.must(peer.WaitLock(path)) // the lock alone can be had, whatever file is at the path
		equal(t, "the file", read(t, path), "data")
	})
}

// A waits on the first lock file; a cleaner deletes it; another holds the second;
// the first is released.
func testStandbyDoesNotSettleForADeletedLockFile(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		releaseFirst := holdLock(t, path)
		a := impl.start(t, "A")
		place := a.queues(peer.Wait(path, "A"))
		releaseSecond := holdLock(t, dir+"/new")
		check(t, os.Rename(dir+"/new.lock", path+".lock"))
		releaseFirst()
		place.goesRound(t)
		equal(t, "A took the path under the deleted lock file", exists(path) || a.answered("wait"), false)
		releaseSecond()
		a.succeeds("wait")
		lockIsHeld(t, path)
	})
}

// The budget runs out at many moments, and in odd rounds the lock is freed meanwhile.
func testGivingUpLeavesNothing(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a := impl.startIn(t, "A", setting{fresh: true})
		a.must(peer.Wait(path, "A")) // a runtime opens some descriptors on first use
		a.must(peer.Close())
		noneLeft := a.watchDescriptors(dir)
		for round := range 32 {
			r, undo := peer.Wait(path, "A"), peer.Close()
			if round%4 >= 2 {
				r, undo = peer.WaitLock(path), peer.Unlock()
			}
			release := holdLock(t, path)
			a.send(r.WithTimeout(time.Duration(1+round/4) * time.Millisecond))
			if round%2 == 1 {
				release()
			}
			if reply := a.await(r.Op); reply.OK {
				equal(t, "the lock had been freed", round%2 == 1, true)
				a.must(undo)
			} else if !strings.Contains(reply.Message, "(attempts: 0,") { // or it had no time to be refused
				gaveUp(t, reply, path, locked(path))
			}
			release()
			holdsOnly(t, dir, "s.lock")
			noneLeft()
		}
	})
}

// A peer that ends abandons its wait, and a timer or thread left over would keep
// Node running or fail Go's leak check.
func testAbandonedWaitLeavesNothing(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		holdLock(t, path)
		front, back, late := impl.start(t, "A"), impl.start(t, "B"), impl.start(t, "C")
		front.queues(peer.Wait(path, "A"))
		back.queues(peer.WaitLock(path))
		late.send(peer.Wait(path, "C"))
		for _, in := range []*instance{late, back, front} {
			in.end()
		}
		holdsOnly(t, dir, "s.lock")
	})
}

func testQueueIsUsableUnderAStrictUmask(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		release := holdLock(t, path)
		a := impl.startIn(t, "A", setting{prelude: "umask 0177 &&"})
		a.queues(peer.Wait(path, "A"))
		equal(t, "the queue's mode", accessOf(lstat(t, path+".queue")).mode, 0o700)
		release()
		a.succeeds("wait")
	})
}

func testStandbyNeedsNoQueue(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		for name, inodes := range map[string]int{"no inode for the queue": 3, "no inode for a ticket": 4} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				dir, path := scratch(t)
				a := impl.startIn(t, "A", container(t, dir, fmt.Sprint("nr_inodes=", inodes)))
				check(t, makeStale(a.sees(path)))
				a.waitsWithoutATicket(path, holdLock(t, a.sees(path)))
				holdsOnly(t, a.sees(dir), "s", "s.lock")
			})
		}
		t.Run("a file in its place", func(t *testing.T) {
			t.Parallel()
			_, path := scratch(t)
			write(t, path+".queue", "")
			unchanged := watch(t, path+".queue")
			impl.start(t, "A").waitsWithoutATicket(path, holdLock(t, path))
			unchanged()
		})
		t.Run("a symlink in its place", func(t *testing.T) {
			t.Parallel()
			dir, path := scratch(t)
			check(t, errors.Join(os.Mkdir(dir+"/other", 0o700), os.Symlink("other", path+".queue")))
			write(t, dir+"/other/"+ticketName(1), "")
			unchanged := watch(t, path+".queue", dir+"/other", dir+"/other/"+ticketName(1))
			impl.start(t, "A").waitsWithoutATicket(path, holdLock(t, path))
			unchanged()
		})
		t.Run("no order left", func(t *testing.T) {
			t.Parallel()
			_, path := scratch(t)
			last := plant(t, path, ticketName(999_999_999_999_999))
			impl.start(t, "A").waitsWithoutATicket(path, holdLock(t, path))
			last.survives(t)
		})
	})
}

func (in *instance) waitsWithoutATicket(path string, release func()) {
	in.t.Helper()
	in.send(peer.Wait(path, in.name))
	in.staysQuiet("wait")
	release()
	in.succeeds("wait")
}
