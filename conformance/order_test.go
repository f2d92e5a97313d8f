package conformance

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// The suite plays a holder and a first waiter, and both die once eight have queued.
// Its ticket is number 9, so that theirs would come first if sorted as text.
func TestEightWaitersAreServedInOrder(t *testing.T) {
	teams(t, 8, func(t *testing.T, waiters []*instance) {
		dir, path := scratch(t)
		check(t, makeStale(path))
		release, first := holdLock(t, path), plant(t, path, ticketName(9))
		places := map[*instance]place{}
		for _, in := range waiters {
			places[in] = in.queues(peer.Wait(path, in.name))
		}
		if start := places[waiters[0]]; first.survives(t) && time.Since(start.asked) < hungAfter {
			equal(t, "the first order", start.order, 10)
		}
		release()
		first.release()

		for round := 0; len(waiters) > 0; round++ {
			served := firstServed(t, waiters)
			at := slices.Index(waiters, served)
			for _, earlier := range waiters[:at] {
				if !places[earlier].forfeited() {
					t.Fatalf("%s was served before %s", served.name, earlier.name)
				}
			}
			equal(t, served.name+" replacedStale", served.succeeds("wait").ReplacedStale, round == 0)
			served.serves(path)
			waiters = slices.Delete(waiters, at, at+1)
			for _, in := range waiters {
				equal(t, in.name+" was served beside "+served.name, in.answered("wait"), false)
			}
			served.must(peer.Close())
		}
		holdsOnly(t, dir, "s.lock")
	})
}

// The dead files are kept fresh, so a waiter that went by age would never be served.
func TestDeadDoorwayAndTicketAreCleared(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		plant(t, path, doorwayName).release()
		plant(t, path, ticketName(1)).release()
		a := impl.start(t, "A")
		equal(t, "waiters", a.must(peer.Inspect(path)).Waiters, 0)
		holdsOnly(t, path+".queue", doorwayName, ticketName(1))
		a.must(peer.Wait(path, "A"))
		holdsOnly(t, dir, "s", "s.lock")
	})
}

// A time in the future counts too, or a clock set back would wedge the queue.
func TestHungDoorwayAndTicketAreCleared(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		for _, hours := range []time.Duration{-1, 1} {
			dir, path := scratch(t)
			check(t, os.Mkdir(path+".queue", 0o700))
			for _, name := range []string{doorwayName, ticketName(1)} {
				release, err := tryFlock(path + ".queue/" + name)
				check(t, err)
				t.Cleanup(release)
				setTime(t, path+".queue/"+name, time.Now().Add(hours*time.Hour))
			}
			a := impl.start(t, "A")
			equal(t, "waiters", a.must(peer.Inspect(path)).Waiters, 0)
			a.must(peer.Wait(path, "A"))
			holdsOnly(t, dir, "s", "s.lock")
		}
	})
}

func TestLiveDoorwayHoldsBackUntilWithdrawn(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		doorway := plant(t, path, doorwayName)
		a := impl.start(t, "A")
		a.queues(peer.Wait(path, "A"))
		a.staysBehind(doorway)
		doorway.withdraw()
		a.succeeds("wait")
		holdsOnly(t, dir, "s", "s.lock")
	})
}

// The suite plays a waiter that starts slowly:
//
//	it scans an empty queue, and stays in its doorway for longer than hungAfter
//	A draws order 1
//	it draws order 1 too, with the lower token
func TestSlowStarterKeepsItsTurn(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		slow := plant(t, path, doorwayName)
		a := impl.start(t, "A")
		a.queues(peer.Wait(path, "A"))
		a.staysBehind(slow)
		slow.rename(ticketName(1))
		a.staysBehind(slow)
		slow.withdraw()
		a.succeeds("wait")
	})
}

// staysBehind sits through the protocol's timers, while the path is free.
func (in *instance) staysBehind(ahead *planted) {
	in.t.Helper()
	time.Sleep(outlast)
	if served := in.answered("wait"); ahead.survives(in.t) && served {
		in.t.Fatalf("%s passed %s: %v", in.name, ahead.name, in.await("wait"))
	}
}

func TestWaiterKeepsItsTicketFresh(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		holdLock(t, path)
		a, b := impl.start(t, "A"), impl.start(t, "B")
		for _, in := range []*instance{a, b} { // at the front, and behind
			ticket := in.queues(peer.Wait(path, in.name)).ticket
			for range 2 {
				before, _ := os.Lstat(ticket)
				eventually(t, func() error {
					if after, _ := os.Lstat(ticket); before != nil && after != nil && !after.ModTime().After(before.ModTime()) {
						return errors.New(in.name + " does not touch its ticket")
					}
					return nil
				})
			}
		}
		equal(t, "the queue's mode", accessOf(lstat(t, path+".queue")).mode&0o777, 0o700)
		a.end()
		b.end()
		holdsOnly(t, dir, "s.lock")
	})
}

func TestTimeOutGivesThePlaceInTheQueue(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		for name, occupy := range map[string]func(*testing.T, string) refusal{
			"behind a holder": func(t *testing.T, path string) refusal {
				holder := impl.other().start(t, "H")
				holder.opens(path) // an open that does not wait passes the queue
				return lockedBy(path, holder)
			},
			"behind a foreign server": func(t *testing.T, path string) refusal {
				listening(t, path)
				return live(path)
			},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				_, path := scratch(t)
				first, second := plant(t, path, ticketName(1)), plant(t, path, ticketName(2))
				last := occupy(t, path)
				got := gaveUp(t, impl.start(t, "A").call(peer.Wait(path, "A").WithTimeout(outlast)), path, last)
				if first.survives(t) && second.survives(t) && !first.touch() && !second.touch() {
					equal(t, "waiters ahead", got.ahead, 2)
					equal(t, "attempts", got.attempts, 0)
					holdsOnly(t, path+".queue", ticketName(1), ticketName(2))
				}
			})
		}
	})
}

func TestKilledWaiterIsPassed(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		release := holdLock(t, path)
		a, b := impl.other().start(t, "A"), impl.start(t, "B")
		a.queues(peer.Wait(path, "A"))
		b.queues(peer.Wait(path, "B"))
		a.kill()
		release()
		b.succeeds("wait")
		holdsOnly(t, dir, "s", "s.lock")
	})
}

func TestStoppedWaiterIsPassedAndQueuesAgain(t *testing.T) {
	pairsAtOnce(t, func(t *testing.T, first, second implementation) {
		dir, path := scratch(t)
		release := holdLock(t, path)
		a, b := first.start(t, "A"), second.start(t, "B")
		wait := peer.Wait(path, "A")
		old := a.queues(wait)
		b.queues(peer.Wait(path, "B"))
		a.meanwhile(func() {
			release()
			b.succeeds("wait")
			equal(t, "A's first ticket exists", exists(old.ticket), false)
			// Its lock lasts, so only its age can have let B by.
			equal(t, "A had time to look hung", time.Since(old.asked) > hungAfter-100*time.Millisecond, true)
		})
		a.placeAfter(wait, old)
		equal(t, "A was answered while B serves", a.answered("wait"), false)
		b.serves(path)

		b.must(peer.Close())
		a.succeeds("wait")
		a.serves(path)
		holdsOnly(t, dir, "s", "s.lock")
	})
}

func TestQueueMayHoldSomebodysFiles(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		queue, token := path+".queue/", strings.Repeat("a", 32)
		check(t, errors.Join(
			os.Mkdir(queue, 0o700),
			os.WriteFile(queue+ticketName(1), []byte("data"), 0o600),
			os.Mkdir(queue+ticketName(2), 0o700),
			unix.Mkfifo(queue+ticketName(3), 0o600),
			os.WriteFile(dir+"/target", nil, 0o600),
			os.Symlink("../target", queue+ticketName(4)),
			os.Symlink("../target", queue+doorwayName),
		))
		for _, name := range []string{
			"notes", "\xff", "c.", "c." + token + "a", "c." + strings.Repeat("B", 32), "t.1-" + token,
			"t.+1-1-" + token, "t.1234567890123456-1-" + token, "t.1-12345678901-" + token, "t.1-1-" + token + "\n",
		} {
			if err := os.WriteFile(queue+name, nil, 0o600); !errors.Is(err, unix.EILSEQ) { // APFS wants UTF-8
				check(t, err)
			}
		}
		theirs, err := filepath.Glob(queue + "*")
		check(t, err)
		unchanged := watch(t, append(theirs, dir+"/target")...)

		release := holdLock(t, path)
		a := impl.start(t, "A")
		equal(t, "waiters", a.must(peer.Inspect(path)).Waiters, 0)
		equal(t, "A's order", a.queues(peer.Wait(path, "A")).order, 1)
		release()
		a.succeeds("wait")
		unchanged()
		left, _ := filepath.Glob(queue + "*")
		equal(t, "files in the queue", len(left), len(theirs))
	})
}
