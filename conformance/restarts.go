package conformance

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

var handovers = flag.Int("handovers", 36, "how many `times` the path changes hands under busy clients")

// traffic is three clients that call without pause. Each owner's name is its number.
type traffic struct {
	latest, served atomic.Int64
	failure        atomic.Pointer[error] // the first
	stop           func()
}

func startTraffic(t *testing.T, path string) *traffic {
	ctx, cancel := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	tr := &traffic{stop: func() { cancel(); clients.Wait() }}
	for range 3 {
		clients.Go(func() {
			for ctx.Err() == nil && tr.err() == nil {
				if err := tr.call(path); err != nil {
					tr.failure.CompareAndSwap(nil, &err)
				}
			}
		})
	}
	return tr
}

var errFailedRequest = errors.New("a request failed")

func (tr *traffic) call(path string) error {
	seen := tr.latest.Load()
	who, err := peer.Who(path)
	if err != nil {
		return fmt.Errorf("%w after owner %d had answered: %w", errFailedRequest, seen, err)
	}
	owner, err := strconv.ParseInt(who, 10, 64)
	if err != nil || owner < seen {
		return fmt.Errorf("two owners: %q accepted a call that was made after %d had answered", who, seen)
	}
	tr.latest.CompareAndSwap(seen, owner)
	tr.served.Add(1)
	return nil
}

func (tr *traffic) err() error {
	if err := tr.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// reaches returns once a client has been answered by owner, or has failed.
func (tr *traffic) reaches(t *testing.T, owner int) {
	t.Helper()
	eventually(t, func() error {
		if tr.latest.Load() < int64(owner) && tr.err() == nil {
			return fmt.Errorf("owner %d has answered no client", owner)
		}
		return nil
	})
}

// rota returns instances in a cycle where each implementation follows each just once.
func rota(t *testing.T, s setting) (cycle []*instance) {
	for i, first := range implementations {
		cycle = append(cycle, first.startIn(t, first.name, s))
		for _, second := range implementations[i+1:] {
			cycle = append(cycle, first.startIn(t, first.name, s), second.startIn(t, second.name, s))
		}
	}
	if len(cycle) == 1 {
		cycle = append(cycle, implementations[0].startIn(t, cycle[0].name, s))
	}
	return cycle
}

// A restart moves the path from the holder to the next instance, which serves as name.
type restart func(holder, next *instance, path, name string, lap int)

// byHandover has the heir wait for a listener in even laps, and for the lock in odd ones.
func byHandover(holder, next *instance, path, name string, lap int) {
	t := next.t
	r := peer.Wait(path, name)
	if lap%2 == 1 {
		r = peer.TakeOver(path)
	}
	h := next.standsBy(r)
	equal(t, "two owners: the heir was answered before the holder closed", h.answered(r.Op), false)
	holder.offers(h, peer.Close())
	holder.call(peer.Unlock()) // refused, or idle, if it has no separate lock
	reply := next.succeeds(r.Op)
	lockIsHeld(t, path)
	if lap%2 == 1 {
		reply = next.must(peer.Listen(name))
	}
	equal(t, "owner "+name+" inherited", reply.Inherited, true)
}

// byTakeover has a standby ready that is no heir.
func byTakeover(holder, next *instance, path, name string, _ int) {
	next.queues(peer.WaitLock(path))
	holder.must(peer.Close())
	holder.call(peer.Unlock())
	next.succeeds("wait-lock")
	next.must(peer.Listen(name))
}

// underTraffic restarts n times, or until a client has something to report.
func underTraffic(t *testing.T, s setting, n int, how restart) error {
	dir, path := scratch(t)
	cycle := rota(t, s)
	var leakChecks []func()
	for _, in := range cycle {
		leakChecks = append(leakChecks, in.watchWaits(dir))
	}
	holder := cycle[0]
	holder.must(peer.Open(path, "0"))
	start, tr, done := time.Now(), startTraffic(t, path), 0
	for ; done < n && tr.err() == nil; done++ {
		next := cycle[(done+1)%len(cycle)]
		how(holder, next, path, strconv.Itoa(done+1), done/len(cycle))
		holder = next
		tr.reaches(t, done+1)
	}
	tr.stop()
	t.Logf("%d restarts in %.1fs, and %d requests served", done, time.Since(start).Seconds(), tr.served.Load())

	holder.must(peer.Close())
	holder.call(peer.Unlock())
	holdsOnly(t, dir, "s.lock")
	for _, noneLeft := range leakChecks {
		noneLeft()
	}
	return tr.err()
}

func testRestartsFailNoRequest(t *testing.T) {
	t.Run("on one host", func(t *testing.T) { check(t, underTraffic(t, setting{}, restartCount(), byHandover)) })
	t.Run("in containers", func(t *testing.T) { check(t, underTraffic(t, container(t, "", ""), restartCount(), byHandover)) })
}

func restartCount() int {
	if testing.Short() {
		return min(*handovers, 9)
	}
	return *handovers
}

// Each instance takes enough turns for a leak of any kind to exceed what a runtime may open.
func testManyHandoversLeaveNothingOpen(t *testing.T) {
	needLinux(t, "/proc")
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		holder, next := impl.start(t, "A"), impl.start(t, "B")
		leakChecks := []func(){holder.watchWaits(dir), next.watchWaits(dir)}
		holder.opens(path)
		for round := range 24 {
			byHandover(holder, next, path, next.name, round/2)
			holder, next = next, holder
		}
		holder.must(peer.Close())
		holder.call(peer.Unlock())
		for _, noneLeft := range leakChecks {
			noneLeft()
		}
		holder.end() // a peer's exit shows a leaked goroutine, thread or timer
		next.end()
	})
}
