package conformance

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// In these cases S stops, and A holds.

func testStopWithNoHolder(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		s, bystander := impl.start(t, "S"), impl.start(t, "B")
		s.must(peer.Stop(path))
		s.must(peer.Stop(dir + "/" + strings.Repeat("s", 200)))
		holdsOnly(t, dir)
		s.refuses(peer.Stop(""), invalidPath("", "it is empty; give a file path such as /run/app/app.sock"))

		// A holder has crashed, and its number has gone to somebody else.
		check(t, makeStale(path))
		write(t, path+".lock", localRecord(bystander.PID))
		unchanged := watch(t, dir, path, path+".lock")
		bystander.isSparedBy(func() { s.must(peer.Stop(path).WithKillAfter(time.Millisecond)) })
		unchanged()
	})
}

func testStopEndsTheHolder(t *testing.T) {
	needStopping(t)
	pairs(t, func(t *testing.T, first, second implementation) {
		dir, path := scratch(t)
		a, s := first.start(t, "A"), second.start(t, "S")
		noneLeft := s.watchWaits(dir)
		a.opens(path)
		s.must(peer.Stop(path).WithKillAfter(time.Hour))
		lockIsFree(t, path)
		holdsOnly(t, dir, "s.lock")
		a.exits()
		noneLeft()
	})
}

func testStopEndsAHolderOfTheLockAlone(t *testing.T) {
	needLinux(t, "a holder with no socket")
	needStopping(t)
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		a := impl.other().start(t, "A")
		a.must(peer.Lock(path))
		impl.start(t, "S").must(peer.Stop(path))
		lockIsFree(t, path)
		a.exits()
	})
}

var gaveUpStopping = regexp.MustCompile(` after \d+\.\ds: `)

// A is stopped by SIGSTOP, so it cannot let go until it resumes.
func testStopRunsOutOfTimeAndKillsNothing(t *testing.T) {
	needLinux(t, "pending signals")
	needStopping(t)
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a, s := impl.other().start(t, "A"), impl.start(t, "S")
		noneLeft := s.watchWaits(dir)
		a.opens(path)
		a.meanwhile(func() {
			for _, r := range []peer.Request{peer.Stop(path), peer.Stop(path).WithKillAfter(time.Hour)} {
				reply := s.call(r.WithTimeout(brief))
				reply.Message = gaveUpStopping.ReplaceAllString(reply.Message, " after TIME: ")
				refusal{"locked", fmt.Sprintf("gave up stopping %s after TIME: pid %d has not let go", path, a.PID)}.match(t, "S", reply)
				lockIsHeld(t, path)
			}
			noneLeft()
			s.send(peer.Stop(path))
			a.isAskedToEnd()
			s.must(peer.Inspect(path)) // so a stop does not block an event loop
			equal(t, "S was answered while A has the lock", s.answered("stop"), false)
		})
		// S may find A gone, if the earlier signal was enough.
		s.succeeds("stop")
		a.exits()
	})
}

func testStopKillsAfterTheGracePeriod(t *testing.T) {
	needStopping(t)
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a, s := impl.other().start(t, "A"), impl.start(t, "S")
		a.opens(path)
		check(t, a.Stop())
		start := time.Now()
		s.must(peer.Stop(path).WithKillAfter(brief))
		equal(t, "A had its grace period", time.Since(start) > brief-10*time.Millisecond, true)
		lockIsFree(t, path)
		a.goes()
		holdsOnly(t, dir, "s", "s.lock")
	})
}

// S signals A, and is itself stopped; A ends; B takes over; the grace period runs out;
// S resumes, and finds the lock held.
func testStopSparesASuccessor(t *testing.T) {
	needLinux(t, "pending signals")
	needStopping(t)
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		const grace = time.Second
		a, b, s := impl.other().start(t, "A"), impl.other().start(t, "B"), impl.start(t, "S")
		a.opens(path)
		b.queues(peer.Wait(path, "B"))
		check(t, a.Stop())
		s.send(peer.Stop(path).WithKillAfter(grace))
		a.isAskedToEnd()
		check(t, s.Stop())
		_ = a.Continue() // on a starved machine, S has killed it already
		a.goes()
		b.succeeds("wait")
		time.Sleep(grace)
		b.isSparedBy(func() {
			check(t, s.Continue())
			s.succeeds("stop")
		})
		b.serves(path)
	})
}

func testStopRefusesItself(t *testing.T) {
	needStopping(t)
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a := impl.start(t, "A")
		a.opens(path)
		a.refuses(peer.Stop(path), cannotStop(path, itself))
		a.refuses(peer.Wait(path, "A").WithReplace(), cannotStop(path, itself))
		a.serves(path)
		holdsOnly(t, dir, "s", "s.lock")
	})
}

// A serves, but its lock file is gone, so nothing shows that it is the holder.
func testStopRefusesAServerThatHoldsNoLock(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a, s := impl.other().start(t, "A"), impl.start(t, "S")
		a.opens(path)
		remove(t, path+".lock")
		a.isSparedBy(func() {
			s.refuses(peer.Stop(path), cannotStop(path, notHolder))
			s.refuses(peer.Wait(path, "S").WithReplace(), cannotStop(path, notHolder))
			holdsOnly(t, dir, "s")
			write(t, path+".lock", localRecord(a.PID))
			s.refuses(peer.Stop(path), cannotStop(path, notHolder))
		})
		a.serves(path)
	})
}
