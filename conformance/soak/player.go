package main

import (
	"context"
	"math/rand/v2"
	"path/filepath"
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
	lockFirst  bool // a wait is for the lock, as an heir, and the listener comes after
	evictedBy  way  // how another player ends the tenure; 0 is to close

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
	next.lockFirst = oneIn(4) && next.patience > 0 && !p.plain
	switch {
	case oneIn(400): // rare, since starting a runtime costs as much as hundreds of turns
		next.signal = syscall.SIGKILL
	case oneIn(20000): // for long enough that a waiter is taken for hung
		next.signal, next.stoppedFor, next.patience = syscall.SIGSTOP, 2500*time.Millisecond, 10*time.Second
	case oneIn(100):
		next.signal, next.stoppedFor = syscall.SIGSTOP, upTo(10*time.Millisecond)
	case oneIn(150) && !p.plain: // this too ends a runtime
		next.evictedBy = []way{stopping, replacing}[p.random.IntN(2)]
	}
	return next
}

func (p *player) play(ctx context.Context) error {
	for ctx.Err() == nil {
		process, err := p.program.start()
		if err != nil {
			return err
		}
		killed, err := p.playWith(ctx, process)
		p.observer.fail(err) // before the kill has consequences that would hide it
		if err != nil || killed {
			process.Kill()
		} else if err := process.End(); err != nil {
			return err
		}
	}
	return nil
}

// playWith plays until the process is gone, or the run is over.
func (p *player) playWith(ctx context.Context, process *peer.Peer) (killed bool, err error) {
	before := process.Descriptors()
	var job *eviction
	for ctx.Err() == nil || job != nil {
		p.turns++
		t := &turn{player: p, plan: p.plan(), process: process, job: job}
		if killed, err = t.run(); err != nil || killed || t.evicted {
			return killed, err
		}
		if t.tenure != nil && p.observer.vacant() {
			p.call(1)
		}
		if job != nil || p.turns%32 == 0 {
			if err := p.checkDescriptors(process, before); err != nil {
				return false, err
			}
		}
		job = p.rest(ctx)
	}
	return false, p.checkDescriptors(process, before)
}

// rest waits until the player is called, or given a job. Otherwise the losers would use up the CPU.
func (p *player) rest(ctx context.Context) (job *eviction) {
	select {
	case job = <-p.evictions:
	case <-p.calls:
	case <-ctx.Done():
	case <-time.After(50 * time.Millisecond):
	}
	return job
}

// checkDescriptors requires that a process between turns has nothing more open than when it started.
func (p *player) checkDescriptors(process *peer.Peer, before map[string]string) error {
	if len(before) == 0 {
		return nil // there is no /proc
	}
	p.leakChecks.Add(1)
	// A runtime may close a connection some time after its reply.
	for deadline := time.Now().Add(peer.Patience / 2); ; time.Sleep(5 * time.Millisecond) {
		err := process.Leaked(before, filepath.Dir(p.path))
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return violation("leak: " + err.Error())
		}
	}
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
