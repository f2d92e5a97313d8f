package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// A player keeps one seat filled with a peer, and plays turn after turn with it.
type player struct {
	*soak
	program program
	seat    int
	random  *rand.Rand

	turns, opened, waited int
}

// A plan is all of a turn's choices. They are drawn together, so that a seed gives a
// seat the same plans however its turns come out.
type plan struct {
	patience   time.Duration // how long to wait for the path; 0 is to open
	hold       time.Duration
	leaveStale bool
	stampede   bool // set every resting player off during the close

	signal     syscall.Signal // 0 for none
	onceHeld   bool           // delay counts from getting the path, not from asking
	delay      time.Duration
	stoppedFor time.Duration
}

func (p *player) plan() plan {
	oneIn := func(n int) bool { return p.random.IntN(n) == 0 }
	upTo := func(d time.Duration) time.Duration { return time.Duration(p.random.Int64N(int64(d))) }
	next := plan{stampede: oneIn(8), leaveStale: oneIn(4), onceHeld: oneIn(2), delay: upTo(time.Millisecond)}
	if oneIn(4) {
		next.patience = time.Millisecond + upTo(50*time.Millisecond)
	}
	if oneIn(20) {
		next.hold = upTo(3 * time.Millisecond)
	}
	switch {
	case oneIn(400): // rare, since starting a runtime costs as much as hundreds of turns
		next.signal = syscall.SIGKILL
	case oneIn(20000): // for long enough that a waiter is taken for hung
		next.signal, next.stoppedFor, next.patience = syscall.SIGSTOP, 2500*time.Millisecond, 10*time.Second
	case oneIn(100):
		next.signal, next.stoppedFor = syscall.SIGSTOP, upTo(10*time.Millisecond)
	}
	return next
}

func (p *player) play(ctx context.Context) error {
	for ctx.Err() == nil {
		process, err := p.program.start()
		if err != nil {
			return err
		}
		killed := false
		for !killed && ctx.Err() == nil {
			p.turns++
			t := &turn{player: p, plan: p.plan(), process: process}
			if killed, err = t.run(); err != nil {
				break
			}
			// Players rest until called, or the losers would use up the CPU.
			if t.tenure != nil && p.observer.vacant() {
				p.call(1)
			}
			pause(ctx, 50*time.Millisecond, p.calls)
		}
		if err != nil {
			p.observer.fail(err) // before the kill has consequences that would hide it
		}
		if err != nil || killed {
			process.Kill()
		} else if err := process.End(); err != nil {
			return err
		}
	}
	return nil
}

// A turn is one try for the path, and what follows from it.
type turn struct {
	*player
	plan    plan
	process *peer.Peer
	signals sync.WaitGroup

	mu     sync.Mutex // orders the kill against the start of the tenure
	tenure *tenure
	killed bool
}

func (t *turn) run() (killed bool, err error) {
	err = t.contend()
	t.signals.Wait()
	if t.killed && !errors.As(err, new(violation)) {
		return true, nil
	}
	return t.killed, err
}

func (t *turn) contend() error {
	name := fmt.Sprintf("%s-%d.%d", t.program.name, t.seat, t.turns)
	request, wins := peer.Open(t.path, name), &t.opened
	if t.plan.patience > 0 {
		request, wins = peer.Wait(t.path, name).WithTimeout(t.plan.patience), &t.waited
	}
	if !t.plan.onceHeld {
		t.signals.Go(t.strike)
	}
	reply, err := t.process.Call(request)
	if err != nil {
		return err
	}
	if !reply.OK {
		return t.refused(name, reply)
	}
	if err := t.begin(name); err != nil || t.tenure == nil {
		return err
	}
	if *wins++; reply.ReplacedStale {
		t.replaced.Add(1)
	}
	if t.plan.onceHeld {
		t.signals.Go(t.strike)
	}
	return t.hold(name)
}

func (t *turn) refused(name string, reply peer.Reply) error {
	switch {
	case t.plan.patience > 0 && timedOut(reply):
		t.timeouts.Add(1)
	case reply.Code == "locked" || reply.Code == "live":
		t.refusals.Add(1)
	default:
		return violation(fmt.Sprintf("%s was refused with %s: %s", name, reply.Code, reply.Message))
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

func (t *turn) hold(name string) error {
	time.Sleep(t.plan.hold)
	if err := t.observer.check(t.tenure); err != nil {
		return err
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
		return violation(name + " could not close: " + reply.Message)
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
		t.stops.Add(1)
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

// call wakes up to n resting players.
func (s *soak) call(n int) {
	for range n {
		select {
		case s.calls <- struct{}{}:
		default:
			return
		}
	}
}
