package conformance

import (
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// In these cases the lock outlasts the listener, or comes before it, as in a daemon with state.

// offered returns a holder that has closed its listener and kept its lock, the heir that
// it made the offer to, and a client that has connected since.
func offered(t *testing.T, path string, holder, next implementation) (*instance, heir, *peer.Client) {
	t.Helper()
	a := holder.start(t, "A")
	a.locksAndListens(path)
	b := next.start(t, "B").standsBy(peer.TakeOver(path))
	a.offers(b, peer.Close())
	return a, b, dial(t, path)
}

func testTakeOverWaitsForTheUnlock(t *testing.T) {
	pairsAtOnce(t, func(t *testing.T, first, second implementation) {
		dir, path := scratch(t)
		a, b, queued := offered(t, path, first, second)
		b.keepsWaiting()
		b.cannotOpen(path, lockedBy(path, a))
		a.must(peer.Unlock())
		b.inherits(queued)
		holdsOnly(t, dir, "s", "s.lock")
		b.must(peer.Unlock())
		holdsOnly(t, dir, "s.lock")
	})
}

func testHolderListensAgainAfterAnOffer(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		a, b, queued := offered(t, path, impl, impl.other())
		reply := a.must(peer.Listen("A"))
		equal(t, "A inherited its own socket", reply.Inherited, false)
		equal(t, "replacedStale", reply.ReplacedStale, false)
		a.greets(queued)
		a.offers(b, peer.Close())
		queued = dial(t, path)
		a.must(peer.Unlock())
		b.inherits(queued)
	})
}

func testClearStaleRemovesTheSpare(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		t.Run("offered", func(t *testing.T) {
			_, path := scratch(t)
			a, b, queued := offered(t, path, impl, impl.other())
			equal(t, "removed", a.must(peer.ClearStale()).Removed, true)
			equal(t, "the socket exists", exists(path), false)
			a.must(peer.Unlock())
			b.bindsAfresh()
			isHungUpOn(t, queued)
		})
		t.Run("inherited", func(t *testing.T) {
			dir, path := scratch(t)
			a, b, queued := offered(t, path, impl.other(), impl)
			a.must(peer.Unlock())
			b.succeeds("take-over")
			equal(t, "removed", b.must(peer.ClearStale()).Removed, true)
			holdsOnly(t, dir, "s.lock")
			isHungUpOn(t, queued)
			equal(t, "inherited", b.must(peer.Listen("B")).Inherited, false)
			b.serves(path)
		})
	})
}

func testUnlockPassesTheSpareOn(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		a, b, queued := offered(t, path, impl.other(), impl)
		a.must(peer.Unlock())
		b.succeeds("take-over")
		next := a.standsBy(peer.Wait(path, "A"))
		b.offers(next, peer.Unlock())
		next.inherits(queued)
	})
}

func testUnlockRemovesASpareThatHasNoHeir(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		t.Run("inherited", func(t *testing.T) {
			dir, path := scratch(t)
			a, b, queued := offered(t, path, impl.other(), impl)
			a.must(peer.Unlock())
			b.succeeds("take-over")
			b.must(peer.Unlock())
			holdsOnly(t, dir, "s.lock")
			isHungUpOn(t, queued)
		})
		t.Run("the heir gave up", func(t *testing.T) {
			dir, path := scratch(t)
			a, b, queued := offered(t, path, impl, impl.other())
			b.end()
			holdsOnly(t, dir, "s", "s.lock")
			a.must(peer.Unlock())
			holdsOnly(t, dir, "s.lock")
			isHungUpOn(t, queued)
		})
	})
}

// B has an offer, and a live ticket then appears ahead of it. Its owner could only find
// the socket live, so B must not wait for it.
func testHeirWithAnOfferTriesWhateverItsPlace(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		a, b, queued := offered(t, path, impl.other(), impl)
		plant(t, path, ticketName(0))
		a.kill()
		b.inherits(queued)
	})
}
