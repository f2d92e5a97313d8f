package conformance

import (
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// These cases mix in peers that know nothing of heirs, stopping or versions. compat/run gives them.

var released []implementation

// withReleased runs a case for every released peer beside every implementation.
func withReleased(t *testing.T, run func(t *testing.T, old, impl implementation)) {
	if len(released) == 0 {
		t.Skip("needs a -released peer")
	}
	for _, old := range released {
		for _, impl := range implementations {
			t.Run(old.name+"-"+impl.name, func(t *testing.T) { run(t, old, impl) })
		}
	}
}

func TestHeirTakesOverFromAReleasedHolder(t *testing.T) {
	withReleased(t, func(t *testing.T, old, impl implementation) {
		dir, path := scratch(t)
		a := old.start(t, "A")
		a.opens(path)
		b := impl.start(t, "B").standsBy(peer.Wait(path, "B").WithVersion("2"))
		a.must(peer.Close())
		equal(t, "replacedStale", b.bindsAfresh().ReplacedStale, false)
		a.cannotOpen(path, lockedBy(path, b.instance)) // so it reads a record with a version
		holdsOnly(t, dir, "s", "s.lock")
	})
}

// C, who is released, queues behind the heir B, and A then queues behind C.
func TestReleasedStandbyKeepsItsPlace(t *testing.T) {
	withReleased(t, func(t *testing.T, old, impl implementation) {
		dir, path := scratch(t)
		a, c := impl.start(t, "A"), old.start(t, "C")
		a.opens(path)
		b := impl.other().start(t, "B").standsBy(peer.Wait(path, "B"))
		plain := heir{instance: c, place: c.queues(peer.Wait(path, "C")), op: "wait", path: path}
		a.offers(b, peer.Close())
		b.inherits()
		last := a.standsBy(peer.Wait(path, "A"))
		b.offers(plain, peer.Close())
		equal(t, "replacedStale", plain.bindsAfresh().ReplacedStale, false)
		c.must(peer.Close())
		last.bindsAfresh()
		holdsOnly(t, dir, "s", "s.lock")
	})
}

func TestReleasedStandbyOutlivesAnHeir(t *testing.T) {
	withReleased(t, func(t *testing.T, old, impl implementation) {
		dir, path := scratch(t)
		a, c := impl.start(t, "A"), old.start(t, "C")
		a.opens(path)
		b := impl.start(t, "B").standsBy(peer.Wait(path, "B"))
		c.queues(peer.Wait(path, "C"))
		check(t, b.Stop())
		a.offers(b, peer.Close())
		b.kill()
		equal(t, "replacedStale", c.succeeds("wait").ReplacedStale, true)
		c.serves(path)
		c.must(peer.Close())
		a.must(peer.Wait(path, "A")) // this clears the address that C left
		holdsOnly(t, dir, "s", "s.lock")
	})
}

// A released peer does not catch SIGTERM, so it leaves a stale socket.
func TestReleasedHolderIsStoppedAndReplaced(t *testing.T) {
	needStopping(t)
	withReleased(t, func(t *testing.T, old, impl implementation) {
		dir, path := scratch(t)
		a, b, r := old.start(t, "A"), old.start(t, "B"), impl.start(t, "R")
		a.opens(path)
		r.must(peer.Stop(path))
		lockIsFree(t, path)
		a.goes()

		b.opens(path)
		r.send(peer.Wait(path, "R").WithReplace())
		heir{instance: r, op: "wait", path: path}.bindsAfresh()
		b.goes()
		holdsOnly(t, dir, "s", "s.lock")
	})
}
