package conformance

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// In these cases A holds the path and B is its heir.

// B is stopped; A closes; a client connects while nobody holds the lock; B resumes.
func testHandover(t *testing.T) {
	pairs(t, func(t *testing.T, first, second implementation) {
		dir, path := scratch(t)
		a := first.start(t, "A")
		equal(t, "A inherited", a.opens(path).Inherited, false)
		b := second.start(t, "B").standsBy(peer.Wait(path, "B"))
		unchanged := watch(t, path)
		var queued *peer.Client
		b.meanwhile(func() {
			a.offers(b, peer.Close())
			lockIsFree(t, path)
			queued = dial(t, path)
			a.cannotOpen(path, live(path))
		})
		b.inherits(queued)
		check(t, queued.Echo())
		if runtime.GOOS == "linux" && probeIsSilent(t) { // gVisor gives a client its own credentials
			equal(t, "the server's pid", serverPID(t, dial(t, path)), b.HostPID())
		}
		a.must(peer.Close()) // a second close must spare what is B's by now
		unchanged()
		a.cannotOpen(path, lockedBy(path, b.instance))
		holdsOnly(t, dir, "s", "s.lock")

		b.must(peer.Close())
		holdsOnly(t, dir, "s.lock")
	})
}

func testSecondStandbyIsTheNextHeir(t *testing.T) {
	teams(t, 3, func(t *testing.T, team []*instance) {
		dir, path := scratch(t)
		a := team[0]
		a.opens(path)
		b := team[1].standsBy(peer.Wait(path, "B"))
		c := team[2].standsBy(peer.Wait(path, "C"))
		a.findsHeir(path, b.PID)
		a.offers(b, peer.Close())
		b.inherits()
		a.findsHeir(path, c.PID)
		b.offers(c, peer.Close())
		c.inherits()
		a.findsHeir(path, 0)
		holdsOnly(t, dir, "s", "s.lock")
	})
}

// B may be there to keep the daemon down, so the socket must not pass it and go to C.
func testWaiterForTheLockAloneIsNoHeir(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		a, b := impl.start(t, "A"), impl.other().start(t, "B")
		a.opens(path)
		first := heir{instance: b, place: b.queues(peer.WaitLock(path))}
		c := impl.start(t, "C").standsBy(peer.Wait(path, "C"))
		first.goesRound(t)
		c.needPlace()
		equal(t, "the mode of C's address", accessOf(lstat(t, c.address)).mode, 0o600)
		equal(t, "B has an address", exists(addressOf(first.ticket)), false)
		eventually(t, func() error {
			first.needPlace() // or C is rightly the heir
			if pid := a.must(peer.Inspect(path)).Heir; pid != 0 {
				return fmt.Errorf("inspection found the heir %d", pid)
			}
			return nil
		})
		a.offers(first, peer.Close())
		b.succeeds("wait-lock")
		equal(t, "the socket exists", exists(path), false)
		b.must(peer.Unlock())
		c.bindsAfresh()
	})
}

func testHeirsAddressMustFit(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		a, b := impl.other().start(t, "A"), impl.start(t, "B")
		dir, _ := scratch(t)
		path := dir + "/" + strings.Repeat("s", pathLimit-len(dir+"/"+".queue/h.01234567"))
		a.opens(path)
		fits := b.standsBy(peer.Wait(path, "B"))
		a.offers(fits, peer.Close())
		fits.inherits()
		b.must(peer.Close())

		path += "s"
		a.opens(path)
		plain := heir{instance: b, place: b.queues(peer.Wait(path, "B")), op: "wait", path: path}
		plain.keepsWaiting()
		plain.needPlace()
		holdsOnly(t, path+".queue", filepath.Base(plain.ticket))
		a.offers(plain, peer.Close())
		equal(t, "replacedStale", plain.bindsAfresh().ReplacedStale, false)
	})
}

func testHeirKeepsOnlyTheAccessThatItAskedFor(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		own, spare := accessOf(lstat(t, dir)).gid, spareGroup()
		wait := peer.Wait(path, "B")
		for name, c := range map[string]struct {
			had  access
			ask  peer.Request
			want access
		}{
			"the same":               {access{0o660, spare}, access{0o660, spare}.ask(wait), access{0o660, spare}},
			"a wider mode":           {access{0o600, own}, wait.WithMode(0o666), access{0o666, own}},
			"a narrower mode":        {access{0o666, own}, wait, access{0o600, own}},
			"another group":          {access{0o660, own}, access{0o660, spare}.ask(wait), access{0o660, spare}},
			"no group":               {access{0o660, spare}, wait.WithMode(0o660), access{0o660, own}},
			"a group with no rights": {access{0o600, spare}, wait, access{0o600, spare}},
		} {
			t.Run(name, func(t *testing.T) {
				a := impl.other().start(t, "A")
				a.must(c.had.ask(peer.Open(path, "A")))
				b := impl.start(t, "B").standsBy(c.ask)
				var queued *peer.Client
				b.meanwhile(func() {
					a.offers(b, peer.Close())
					queued = dial(t, path)
				})
				if c.want == c.had {
					b.inherits(queued)
				} else {
					b.bindsAfresh()
					isHungUpOn(t, queued) // it was let in under the old rights
				}
				equal(t, "socket", accessOf(lstat(t, path)), c.want)
			})
		}
	})
}

// Both are pid 1, and each has the directory under a name that means nothing to the other.
func testHandoverBetweenContainers(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		contain := func(impl implementation, name string) (*instance, string) {
			volume, itsPath := scratch(t)
			inside := container(t, "", "")
			inside.fresh = true
			inside.prelude += " mount --bind '" + dir + "' '" + volume + "' &&"
			needNamespaces(t, inside.try())
			return impl.startIn(t, name, inside), itsPath
		}
		holder, holdersPath := contain(impl.other(), "A")
		next, nextPath := contain(impl, "B")
		holder.must(peer.Open(holdersPath, "A"))
		for range 2 {
			h := next.standsByAt(path, peer.Wait(nextPath, next.name))
			var queued *peer.Client
			h.meanwhile(func() {
				holder.offers(h, peer.Close())
				queued = dial(t, path)
			})
			h.inherits(queued)
			holder, holdersPath, next, nextPath = next, nextPath, holder, holdersPath
		}
		holder.must(peer.Close())
		holdsOnly(t, dir, "s.lock")
	})
}
