package conformance

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// B has the turn for longer than hungAfter, since its daemon is slow. C must not take it.
func testClientKeepsItsTurnWhileItRuns(t *testing.T) {
	pairsAtOnce(t, func(t *testing.T, first, second implementation) {
		s, b, c := newSite(t), first.start(t, "B"), second.start(t, "C")
		b.send(s.startingPeer(first, atGate))
		s.awaitStart(1)
		lockIsHeld(t, s.path+".start")
		stillest := watchHeartbeat(t, s.path+".start.lock")
		what := c.runsOut(s.startingPeer(second, atGate), outlast+brief)
		if still, beats := stillest(); beats == 0 {
			t.Fatal("B never touched the lock file")
		} else if len(s.starts()) > 1 && still > hungAfter*3/4 && beats > 1 {
			t.Skipf("starved: B missed its heartbeat for %v", still)
		}
		isReason(t, what, "another client is starting the daemon")
		c.send(s.startingPeer(second))
		s.openGate()
		b.getsGreeting("D")
		c.getsGreeting("D")
		s.hasStarted(1)
	})
}

// watchHeartbeat returns a function that ends the watch. That gives the longest time for which
// the file was not seen to be touched, and how often it was.
func watchHeartbeat(t *testing.T, name string) func() (still time.Duration, beats int) {
	var still time.Duration
	var beats int
	stop, done, seen := make(chan struct{}), make(chan struct{}), lstat(t, name)
	last := time.Unix(seen.Mtim.Unix())
	go func() {
		defer close(done)
		for t.Context().Err() == nil {
			select {
			case <-stop:
				return
			case <-time.After(pollLimit):
			}
			still = max(still, time.Since(last))
			if info, err := os.Stat(name); err == nil && !info.ModTime().Equal(last) {
				last, beats = info.ModTime(), beats+1
			}
		}
	}()
	return func() (time.Duration, int) {
		close(stop)
		<-done
		return still, beats
	}
}

// B takes the turn and waits for A; B is stopped; A lets go; C starts the daemon; B goes on.
func testStoppedClientHoldsNobodyUp(t *testing.T) {
	pairsAtOnce(t, func(t *testing.T, first, second implementation) {
		s, a, b, c := newSite(t), first.start(t, "A"), first.start(t, "B"), second.start(t, "C")
		a.must(peer.Lock(s.path))
		b.send(s.startingPeer(first))
		eventually(t, func() error {
			if !exists(s.path + ".start.lock") {
				return fmt.Errorf("%s has not asked for the turn", b.name)
			}
			release, err := tryFlock(s.path + ".start.lock")
			if err != nil {
				return nil
			}
			release()
			return fmt.Errorf("%s has not taken the turn", b.name)
		})
		b.meanwhile(func() {
			a.must(peer.Unlock())
			c.isGreeted(s.startingPeer(second), "D")
			s.hasStarted(1)
			lockIsHeld(t, s.path+".start")
		})
		b.getsGreeting("D")
	})
}

func testClientWithNoTurnToTakeStartsNothing(t *testing.T) {
	needLocalRecords(t)
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		s, a, c := newSite(t), impl.other().start(t, "A"), impl.start(t, "C")
		makeDir(t, s.path+".start.lock", 0o700)
		want := a.call(peer.Lock(s.path + ".start"))
		c.failsWith(s.startingPeer(impl), "starting the daemon for "+s.path+": "+want.Message)

		a.must(peer.Lock(s.path))
		c.waitsInVain(s.startingPeer(impl), a.asHolder()+" holds the lock but does not accept")
		s.hasStarted(0)
	})
}
