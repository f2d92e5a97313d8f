package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// A turn is one try for the path, and what follows from it.
type turn struct {
	*player
	plan    plan
	process *peer.Peer
	signals sync.WaitGroup
	job     *eviction // to carry out, if any
	evicted bool

	mu     sync.Mutex // orders the kill against the start of the tenure
	tenure *tenure
	killed bool
}

func (t *turn) run() (killed bool, err error) {
	if t.job != nil {
		return false, t.evict()
	}
	err = t.contend()
	t.signals.Wait()
	if t.killed && !errors.As(err, new(violation)) {
		return true, nil
	}
	return t.killed, err
}

func (t *turn) name() string { return fmt.Sprintf("%s-%d.%d", t.program.name, t.seat, t.turns) }

// must makes a request that nothing can excuse refusing.
func (t *turn) must(r peer.Request) (peer.Reply, error) {
	reply, err := t.process.Call(r)
	if err == nil && !reply.OK {
		err = t.wrongly(reply)
	}
	return reply, err
}

// listen asks again after `live`, since another player can link the stale socket at the path
// between the probe and the bind. A socket that is really live refuses every time.
func (t *turn) listen(name string) (peer.Reply, error) {
	for range 2 {
		if reply, err := t.process.Call(peer.Listen(name)); err != nil || reply.OK {
			return reply, err
		} else if reply.Code != "live" {
			return reply, t.wrongly(reply)
		}
		t.refusals.Add(1)
	}
	return t.must(peer.Listen(name))
}

// wrongly describes a refusal that should not have been.
func (t *turn) wrongly(reply peer.Reply) error {
	if reply.Code == "peer" {
		return fmt.Errorf("%s cannot %s: %s", t.name(), reply.Op, reply.Message)
	}
	return violation(fmt.Sprintf("%s was refused its %s with %s: %s", t.name(), reply.Op, reply.Code, reply.Message))
}

func (t *turn) contend() error {
	name := t.name()
	request, wins := peer.Open(t.path, name), &t.opened
	if t.plan.lockFirst {
		request, wins = peer.TakeOver(t.path).WithTimeout(t.plan.patience), &t.waited
	} else if t.plan.patience > 0 {
		request, wins = peer.Wait(t.path, name).WithTimeout(t.plan.patience), &t.waited
	}
	request.Replace = t.job != nil
	if !t.plan.onceHeld {
		t.signals.Go(t.strike)
	}
	reply, err := t.process.Call(request)
	if err != nil {
		return err
	}
	if !reply.OK {
		return t.refused(reply)
	}
	if t.plan.lockFirst {
		if reply, err = t.listen(name); err != nil {
			return err
		}
	}
	if err := t.begin(name); err != nil || t.tenure == nil {
		return err
	}
	if *wins++; reply.ReplacedStale {
		t.replaced.Add(1)
	}
	if reply.Inherited {
		t.handovers.Add(1)
	}
	if t.plan.onceHeld {
		t.signals.Go(t.strike)
	}
	return t.hold()
}

func (t *turn) refused(reply peer.Reply) error {
	switch {
	case t.job != nil:
		return t.wrongly(reply)
	case t.plan.patience > 0 && timedOut(reply):
		t.timeouts.Add(1)
	case reply.Code == "locked" || reply.Code == "live":
		t.refusals.Add(1)
	default:
		return t.wrongly(reply)
	}
	return nil
}

func timedOut(reply peer.Reply) bool { return strings.HasPrefix(reply.Message, "gave up waiting") }

func (t *turn) begin(name string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.killed {
		return nil // the reply is from before the kill, and the path may have moved on
	}
	t.tenure = &tenure{name}
	return t.observer.begin(t.tenure)
}

func (t *turn) hold() error {
	time.Sleep(t.plan.hold)
	if err := t.observer.check(t.tenure); err != nil {
		return err
	}
	if t.evicted = t.seekEviction(); t.evicted {
		return t.awaitEviction()
	}
	t.observer.end(t.tenure)
	if err := t.process.Send(peer.Close()); err != nil {
		return err
	}
	if t.plan.stampede {
		t.call(len(t.players))
	}
	reply, err := t.process.Await("close")
	if err != nil {
		return err
	}
	if !reply.OK {
		return t.wrongly(reply)
	}
	if t.plan.lockFirst {
		if _, err := t.must(peer.Unlock()); err != nil {
			return err
		}
	}
	if t.plan.leaveStale {
		// This leaves what a crash would, at far less cost, unless the path is taken.
		_ = os.Link(t.stale, t.path)
	}
	return nil
}

// strike sends the turn's signal, at whatever the peer is doing by then.
func (t *turn) strike() {
	if t.plan.signal == 0 {
		return
	}
	// A sleep is too coarse to land between two system calls.
	for start := time.Now(); time.Since(start) < t.plan.delay; {
		runtime.Gosched()
	}
	if t.plan.signal == syscall.SIGSTOP {
		t.pauses.Add(1)
		_ = t.process.Signal(syscall.SIGSTOP) // if it has ended, its next reply says so
		time.Sleep(t.plan.stoppedFor)
		_ = t.process.Continue()
		return
	}
	t.kills.Add(1)
	t.mu.Lock()
	t.killed = true
	t.observer.end(t.tenure)
	t.mu.Unlock()
	_ = t.process.Signal(syscall.SIGKILL)
	t.call(len(t.players))
	<-t.process.Done()
}
