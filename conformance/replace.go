package conformance

import (
	"slices"
	"testing"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// In these cases R replaces A.

func testReplacementGoesAheadOfAStandby(t *testing.T) {
	needStopping(t)
	pairs(t, func(t *testing.T, first, second implementation) {
		dir, path := scratch(t)
		a, r := first.start(t, "A"), second.start(t, "R")
		a.opens(path)
		b := first.other().start(t, "B").standsBy(peer.Wait(path, "B"))
		start := time.Now()
		reply := r.call(peer.Wait(path, "R").WithReplace().WithTimeout(peer.Patience / 2))
		if !reply.Inherited && reply.OK {
			excuse(t, start)
		}
		if !reply.OK || !reply.Inherited {
			t.Fatalf("R got %v, want the holder's socket; B was answered: %v", reply, b.answered("wait"))
		}
		r.serves(path)
		a.exits()
		equal(t, "B was answered", b.answered("wait"), false)
		r.offers(b, peer.Close())
		b.inherits()
		holdsOnly(t, dir, "s", "s.lock")
	})
}

// The signal comes only once there is an heir to hand over to.
func testReplacementListensBeforeItSignals(t *testing.T) {
	needLinux(t, "pending signals")
	needStopping(t)
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		a, r := impl.other().start(t, "A"), impl.start(t, "R")
		a.opens(path)
		start := time.Now()
		a.meanwhile(func() {
			r.send(peer.TakeOver(path).WithReplace())
			a.isAskedToEnd()
			names, err := listing(path + ".queue")
			check(t, err)
			if len(names) != 2 || !ticketPattern.MatchString(names[1]) || names[1][:4] != "t.0-" {
				t.Fatalf("the queue holds %q, want an address and a ticket of order 0", names)
			}
		})
		a.exits()
		excuse(t, start)
		heir{instance: r, op: "take-over", path: path}.inherits()
	})
}

func testReplacingNobodyIsAnOrdinaryWait(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		check(t, makeStale(path))
		r := impl.start(t, "R")
		equal(t, "replacedStale", r.must(peer.Wait(path, "R").WithReplace()).ReplacedStale, true)
		r.serves(path)
		holdsOnly(t, dir, "s", "s.lock")
	})
}

// A is stopped until all three have found it. None may go on to replace the winner.
func testSeveralReplacementsLeaveOneServing(t *testing.T) {
	needStopping(t)
	t.Parallel()
	teams(t, 4, func(t *testing.T, team []*instance) {
		dir, path := scratch(t)
		a, waiters := team[0], slices.Clone(team[1:])
		a.opens(path)
		heirs := map[*instance]heir{}
		a.meanwhile(func() {
			for _, r := range waiters {
				heirs[r] = r.standsBy(peer.Wait(path, r.name).WithReplace())
			}
		})
		a.exits()
		for round := range waiters {
			winner := firstServed(t, waiters)
			winner.succeeds("wait")
			waiters = slices.DeleteFunc(waiters, func(in *instance) bool { return in == winner })
			if round == 0 {
				winner.isSparedBy(func() {
					for _, r := range waiters {
						heirs[r].keepsWaiting()
					}
				})
			}
			winner.serves(path)
			winner.must(peer.Close())
		}
		holdsOnly(t, dir, "s.lock")
	})
}

// A offers its socket to B and keeps its lock; R goes ahead of B and signals A; A offers
// the socket again, to R. Whichever gets the lock has the socket, and the other is its heir.
func testReplacementOvertakesAnHeirThatHasAnOffer(t *testing.T) {
	needStopping(t)
	each(t, func(t *testing.T, impl implementation) {
		for _, slow := range []string{"B", "R"} {
			dir, path := scratch(t)
			a, b, queued := offered(t, path, impl.other(), impl)
			check(t, a.Stop())
			winner, loser := impl.start(t, "R").standsBy(peer.Wait(path, "R").WithReplace()), b
			if slow == "R" {
				needLinux(t, "pending signals")
				a.isAskedToEnd()
				winner, loser = loser, winner
			}
			loser.meanwhile(func() {
				check(t, a.Continue())
				a.exits()
				excuse(t, b.asked)
				winner.inherits(queued)
			})
			winner.offers(loser, peer.Close())
			winner.call(peer.Unlock()) // refused if it has no separate lock
			loser.inherits()
			holdsOnly(t, dir, "s", "s.lock")
		}
	})
}

func testInvalidReplacementStopsNobody(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a, r := impl.other().start(t, "A"), impl.start(t, "R")
		a.opens(path)
		a.isSparedBy(func() {
			for _, wait := range []peer.Request{peer.Wait(path, "R").WithReplace(), peer.TakeOver(path).WithReplace()} {
				r.refuses(wait.WithMode(0o1777), stickyMode)
				r.refuses(wait.WithVersion(" 1"), invalidVersion(" 1"))
				r.refuses(wait.WithGroup("no-such-group"),
					invalidOption(`invalid group "no-such-group": no such group; give an existing name or a numeric gid`))
			}
			r.refuses(peer.Open(path, "R").WithReplace(), invalidOption("replacing the holder of "+path+" needs a call that waits"))
		})
		a.serves(path)
		holdsOnly(t, dir, "s", "s.lock")
	})
}
