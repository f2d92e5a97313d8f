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
// Its ticket is number 9, so that a waiter that sorted orders as text would put 10 first.
func testEightWaitersAreServedInOrder(t *testing.T) {
	t.Parallel()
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
func testDeadDoorwayAndTicketAreCleared(t *testing.T) {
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

// A file dated in the future is hung too, or a clock set back would wedge the queue.
func testHungDoorwayAndTicketAreCleared(t *testing.T) {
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

// The suite plays a hundred waiters. All but the first leave, and A must wait for that one.
func testLongQueueIsServedInOrder(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		var ahead []*planted
		for order := range int64(100) {
			ahead = append(ahead, plant(t, path, ticketName(order+1)))
		}
		a := impl.start(t, "A")
		place := a.queues(peer.Wait(path, "A"))
		for _, p := range ahead[1:] {
			p.withdraw()
		}
		a.staysBehind(ahead[0], place)
		ahead[0].withdraw()
		a.succeeds("wait")
		holdsOnly(t, dir, "s", "s.lock")
	})
}

// The suite plays a waiter that is slow to choose its order:
//
//	it creates its doorway, finds the queue empty, and stalls for longer than hungAfter
//	A takes order 1
//	it takes order 1 too, and comes first by its lower token
func testSlowStarterKeepsItsTurn(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		slow := plant(t, path, doorwayName)
		a := impl.start(t, "A")
		place := a.queues(peer.Wait(path, "A"))
		time.Sleep(hungAfter) // A must go by the doorway's time, not by how long it has waited
		a.staysBehind(slow, place)
		slow.rename(ticketName(1))
		a.staysBehind(slow, place)
		slow.withdraw()
		a.succeeds("wait")
	})
}

// staysBehind requires that the waiter looks again and does not pass, though the path is free.
func (in *instance) staysBehind(ahead *planted, p place) {
	in.t.Helper()
	p.goesRound(in.t)
	if passed := in.answered("wait") || !exists(p.ticket) && !p.forfeited(); ahead.survives(in.t) && passed {
		in.t.Fatalf("%s passed %s: %v", in.name, ahead.name, in.await("wait"))
	}
}

func testTimeOutGivesThePlaceInTheQueue(t *testing.T) {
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
				got := gaveUp(t, impl.start(t, "A").call(peer.Wait(path, "A").WithTimeout(brief)), path, last)
				if first.survives(t) && second.survives(t) && !first.touch() && !second.touch() {
					if claimed(peer.Codes) {
						equal(t, "waiters ahead", got.ahead, 2)
						equal(t, "attempts", got.attempts, 0)
					}
					holdsOnly(t, path+".queue", ticketName(1), ticketName(2))
				}
			})
		}
	})
}

func testStoppedWaiterIsPassedAndQueuesAgain(t *testing.T) {
	pairsAtOnce(t, func(t *testing.T, first, second implementation) {
		dir, path := scratch(t)
		release := holdLock(t, path)
		a, b := first.start(t, "A"), second.start(t, "B")
		wait := peer.Wait(path, "A")
		old := a.queues(wait)
		b.queues(peer.Wait(path, "B"))
		a.meanwhile(func() {
			touched := old.asked.Add(brief - hungAfter)  // nearly hung
			_ = os.Chtimes(old.ticket, touched, touched) // if A was starved, it is gone already
			release()
			b.succeeds("wait")
			equal(t, "A's first ticket exists", exists(old.ticket), false)
			// A stopped process keeps its ticket locked, so B may pass it only for its age.
			equal(t, "A had time to look hung", time.Since(touched) > hungAfter-100*time.Millisecond, true)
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

func testQueueMayHoldSomebodysFiles(t *testing.T) {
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
		left, err := listing(queue)
		check(t, err)
		equal(t, "files in the queue", len(left), len(theirs))
	})
}
