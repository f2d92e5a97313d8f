package conformance

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// A is stopped; clients queue, and the request waits too; A resumes, and finds both.
func testDrainServesWhoeverIsQueued(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a := impl.start(t, "A")
		noneLeft := a.watchDescriptors(dir)
		a.opens(path)
		queued := make([]*peer.Client, 100)
		a.meanwhile(func() {
			for i := range queued {
				queued[i] = dial(t, path)
			}
			a.send(peer.Drain())
		})
		a.succeeds("drain")
		a.greets(queued...)
		holdsOnly(t, dir, "s.lock")
		lockIsHeld(t, path)
		a.must(peer.Drain())
		lockIsHeld(t, path)
		a.must(peer.Close())
		lockIsFree(t, path)
		noneLeft()
	})
}

// Three clients call without pause while A opens and drains. A call may be refused, but
// one that connects must be served.
func testDrainDropsNoClientThatConnects(t *testing.T) {
	needLinux(t, "a shutdown that refuses a connect in progress")
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		a := impl.start(t, "A")
		for range 25 {
			a.must(peer.Open(path, "A"))
			var started, ended sync.WaitGroup
			failures := make([]error, 3)
			for i := range failures {
				started.Add(1)
				ended.Go(func() { failures[i] = callUntilRefused(path, sync.OnceFunc(started.Done)) })
			}
			started.Wait()
			a.must(peer.Drain())
			a.must(peer.Close())
			ended.Wait()
			check(t, errors.Join(failures...))
		}
	})
}

func callUntilRefused(path string, called func()) error {
	for {
		_, err := peer.Who(path)
		called()
		if errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
			return nil
		} else if err != nil {
			return fmt.Errorf("a client was dropped: %w", err)
		}
	}
}

func testDrainHandsOver(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		a := impl.start(t, "A")
		a.opens(path)
		b := impl.other().start(t, "B").standsBy(peer.Wait(path, "B"))
		a.offers(b, peer.Drain())
		queued := dial(t, path) // a shutdown of the socket would refuse this
		b.cannotOpen(path, lockedBy(path, a))
		a.must(peer.Close())
		b.inherits(queued)
	})
}

func testDrainSparesASuccessor(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		a, b := impl.start(t, "A"), impl.other().start(t, "B")
		a.opens(path)
		remove(t, path, path+".lock")
		b.opens(path)
		a.must(peer.Drain())
		a.must(peer.Close())
		b.serves(path)
	})
}

// A guard that went on would take the missing socket for damage, and bind it again.
func testDrainEndsTheGuard(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a := impl.start(t, "A")
		a.opens(path)
		a.send(peer.Guard())
		a.must(peer.Drain())
		a.succeeds("guard")
		holdsOnly(t, dir, "s.lock")
	})
}
