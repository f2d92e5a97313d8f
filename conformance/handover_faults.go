package conformance

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// In these cases a handover from A to B goes wrong, and ends as an ordinary close or start.

// The offer is of a socket that the path no longer leads to.
func testHeirOfADeletedSocketBindsAfresh(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		for _, replaced := range []bool{false, true} {
			_, path := scratch(t)
			a := impl.other().start(t, "A")
			a.opens(path)
			b := impl.start(t, "B").standsBy(peer.Wait(path, "B"))
			remove(t, path)
			if replaced {
				check(t, makeStale(path))
				check(t, os.Chmod(path, 0o600))
			}
			a.offers(b, peer.Close())
			equal(t, "replacedStale", b.bindsAfresh().ReplacedStale, replaced)
		}
	})
}

// A's lock file is deleted; B can lock a new one; A offers its socket, and keeps the old lock.
func testOfferUnderADeletedLockFileMakesNoSecondOwner(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		a := impl.other().start(t, "A")
		a.locksAndListens(path)
		remove(t, path+".lock")
		b := impl.start(t, "B").standsBy(peer.Wait(path, "B"))
		b.meanwhile(func() { a.offers(b, peer.Close()) })
		b.keepsWaiting()
		a.must(peer.Unlock())
		b.bindsAfresh()
	})
}

// B stays stopped throughout A's close, which therefore cannot have waited for it.
func testHungHeirIsHandedNothing(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a := impl.start(t, "A")
		a.opens(path)
		b := impl.other().start(t, "B").standsBy(peer.Wait(path, "B"))
		b.meanwhile(func() {
			setTime(t, b.ticket, time.Now().Add(-time.Minute))
			a.findsHeir(path, 0)
			a.must(peer.Close())
			holdsOnly(t, dir, "s.lock", "s.queue") // so a client is refused, and does not wait
			holdsOnly(t, path+".queue", filepath.Base(b.ticket), filepath.Base(b.address))
		})
		equal(t, "replacedStale", b.bindsAfresh().ReplacedStale, false)
	})
}

func testHeirThatDies(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		for _, offered := range []bool{false, true} {
			dir, path := scratch(t)
			a := impl.start(t, "A")
			a.opens(path)
			b := impl.other().start(t, "B").standsBy(peer.Wait(path, "B"))
			if offered {
				check(t, b.Stop())
				a.offers(b, peer.Close())
				queued := dial(t, path)
				b.kill()
				isHungUpOn(t, queued)
			} else {
				b.kill()
				a.must(peer.Close())
			}
			equal(t, "a socket is left", exists(path), offered)
			equal(t, "replacedStale", a.must(peer.Wait(path, "A")).ReplacedStale, offered)
			a.serves(path)
			holdsOnly(t, dir, "s", "s.lock")
		}
	})
}

// A released waiter clears a dead heir's ticket, and leaves its address.
func testAddressWithNoTicketIsCleared(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		queue := path + ".queue"
		check(t, os.Mkdir(queue, 0o700))
		check(t, makeStale(queue+"/h.0123abcd"))
		a := impl.start(t, "A")
		a.must(peer.Wait(path, "A"))
		holdsOnly(t, dir, "s", "s.lock")
		a.must(peer.Close())

		// Neither of these is an address.
		check(t, os.Mkdir(queue, 0o700))
		write(t, queue+"/h.0123abcd", "")
		check(t, makeStale(queue+"/h.other"))
		a.must(peer.Wait(path, "A"))
		holdsOnly(t, queue, "h.0123abcd", "h.other")
	})
}
