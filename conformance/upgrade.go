package conformance

import (
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// In these cases a daemon greets its clients with its version.

// replacingOlder is the request of a daemon that replaces only an older one.
func replacingOlder(path, version string) peer.Request {
	return below(peer.Wait(path, version).WithVersion(version).WithReplace(), version)
}

func below(r peer.Request, version string) peer.Request {
	r.Below = version
	return r
}

// upgrading is the request of a client of this version, whose daemon first takes these steps.
func (s *site) upgrading(impl implementation, version string, steps ...string) peer.Request {
	return below(s.starting(append(steps, impl.serving(replacingOlder(s.path, version)))...), version)
}

func (in *instance) upgrades(r peer.Request, greeting, outcome string) {
	in.t.Helper()
	equal(in.t, in.name+"'s outcome", in.isGreeted(r, greeting).Outcome, outcome)
}

// holder returns an instance that serves path with a version.
func (impl implementation) holder(t *testing.T, path, version string) *instance {
	t.Helper()
	in := impl.start(t, version)
	in.must(peer.Open(path, version).WithVersion(version))
	return in
}

func testUpgradeStartsFindsAndReplaces(t *testing.T) {
	needStopping(t)
	pairs(t, func(t *testing.T, first, second implementation) {
		s, older, newer := newSite(t), first.start(t, "old"), second.start(t, "new")
		older.upgrades(s.upgrading(first, "1"), "1", "started")
		older.upgrades(s.upgrading(first, "1"), "1", "found")
		s.hasStarted(1)
		newer.upgrades(s.upgrading(second, "2"), "2", "replaced")
		hasEnded(t, s.starts()[0])
		newer.upgrades(s.upgrading(second, "2"), "2", "found")
		older.upgrades(s.upgrading(first, "1"), "2", "found")
		s.hasStarted(2)
		lockIsFree(t, s.path+".start")
	})
}

func testHolderWithNoVersionIsOutdated(t *testing.T) {
	needStopping(t)
	each(t, func(t *testing.T, impl implementation) {
		s, a, c := newSite(t), impl.other().start(t, "A"), impl.start(t, "C")
		a.opens(s.path)
		c.upgrades(s.upgrading(impl, "1"), "1", "replaced")
		a.exits()
		s.hasStarted(1)
	})
}

func testRecordOfADeadDaemonIsNotReplaced(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		for _, version := range []string{"1", "3"} {
			s := newSite(t)
			impl.other().holder(t, s.path, version).kill()
			impl.start(t, "C").upgrades(s.upgrading(impl, "2"), "2", "started")
		}
	})
}

func testDaemonThatIsOutdatedItselfEndsTheUpgrade(t *testing.T) {
	needStopping(t)
	each(t, func(t *testing.T, impl implementation) {
		s, c := newSite(t), impl.start(t, "C")
		for i, version := range []string{"1", "2"} { // the first finds nobody, and the second replaces it
			c.failsWith(below(s.upgrading(impl.other(), version), "3"),
				"the daemon that was started for "+s.path+` has version "`+version+`", which is outdated too`)
			s.hasStarted(i + 1)
		}
	})
}

func testFailedUpgradeLeavesTheOldDaemonServing(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		s, c := newSite(t), impl.start(t, "C")
		a := impl.other().holder(t, s.path, "1")
		exited := "the daemon for " + s.path + " exited before it served: exit status 1; it wrote: "
		c.failsWith(s.upgrading(impl, "2", "echo bad config; exit 1"), exited+"bad config")
		c.failsWith(below(s.startingPeer(impl), "2"), exited+lockedBy(s.path, a).message)
		s.hasStarted(2)
		c.waitsInVain(s.upgrading(impl, "2", atGate), a.asHolder()+" is outdated and has not been replaced")
		a.serves(s.path)
	})
}

func testUpgradeMakesNoConnectionToAnOutdatedServer(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		s := newSite(t)
		server := listening(t, s.path)
		impl.start(t, "C").waitsInVain(s.upgrading(impl, "2", atGate), "another instance is outdated and has not been replaced")
		server.undisturbed(t)
	})
}

// C finds version 1 and starts its daemon; version 3 replaces 1; C's daemon gets going.
func testSlowUpgradeDoesNotUndoANewerOne(t *testing.T) {
	needStopping(t)
	each(t, func(t *testing.T, impl implementation) {
		s, c, newest := newSite(t), impl.start(t, "C"), impl.other().start(t, "3")
		a := impl.holder(t, s.path, "1")
		c.send(s.upgrading(impl, "2", atGate))
		daemon := s.awaitStart(1)
		newest.must(replacingOlder(s.path, "3"))
		a.exits()
		c.getsGreeting("3")
		s.openGate()
		hasEnded(t, daemon)
		newest.serves(s.path)
	})
}

func testConditionalReplacementSparesAHolderThatIsNotOutdated(t *testing.T) {
	pairs(t, func(t *testing.T, first, second implementation) {
		dir, path := scratch(t)
		a, r := first.holder(t, path, "2"), second.start(t, "R")
		a.isSparedBy(func() {
			for _, version := range []string{"1", "2"} {
				wait := replacingOlder(path, version)
				equal(t, "the holder's version", ownerOf(r.refuses(wait, lockedBy(path, a))).Version, "2")
				wait.Op = "take-over"
				r.refuses(wait, lockedBy(path, a))
			}
		})
		a.serves(path)
		holdsOnly(t, dir, "s", "s.lock")
	})
}

// A is stopped until all three have found it outdated. The losers leave, and spare the winner.
func testLosersOfAConditionalReplacementDoNotStandBy(t *testing.T) {
	needStopping(t)
	teams(t, 4, func(t *testing.T, team []*instance) {
		dir, path := scratch(t)
		a, rivals := team[0], team[1:]
		a.must(peer.Open(path, "1").WithVersion("1"))
		a.meanwhile(func() {
			for _, r := range rivals {
				r.standsBy(replacingOlder(path, "2"))
			}
		})
		a.exits()
		var winners []*instance
		var refusals []peer.Reply
		for _, r := range rivals {
			if reply := r.await("wait"); reply.OK {
				winners = append(winners, r)
			} else {
				refusals = append(refusals, reply)
			}
		}
		equal(t, "winners", len(winners), 1)
		for _, reply := range refusals {
			lockedBy(path, winners[0]).match(t, "a loser", reply)
		}
		winners[0].isGreeted(dialling(path), "2")
		holdsOnly(t, dir, "s", "s.lock")
	})
}

// A has version 2 in its record but no socket, so it may be leaving.
func testConditionalReplacementWaitsForAHolderWithNoSocket(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		a, r := impl.other().start(t, "A"), impl.start(t, "1")
		a.must(peer.Lock(path))
		a.must(peer.Listen("A").WithVersion("2"))
		a.must(peer.Close())
		a.isSparedBy(func() { r.standsBy(replacingOlder(path, "1")) })
		a.must(peer.Unlock())
		r.succeeds("wait")
		r.serves(path)
	})
}
