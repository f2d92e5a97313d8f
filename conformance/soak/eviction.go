package main

import (
	"fmt"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// A way is how one player ends another's tenure.
type way int

const (
	stopping way = iota + 1
	replacing
)

// An eviction is a job that a holder gives to a resting player. The holder keeps the path
// until it is signalled, so it is known who must end. Any other peer that ends fails the run.
type eviction struct {
	way    way
	tenure *tenure
}

// seekEviction reports whether the plan has an eviction, and a player has taken it on.
func (t *turn) seekEviction() bool {
	if t.plan.evictedBy == 0 {
		return false
	}
	select {
	case t.evictions <- &eviction{t.plan.evictedBy, t.tenure}:
		return true
	case <-time.After(100 * time.Millisecond):
		return false
	}
}

func (t *turn) awaitEviction() error {
	select {
	case <-t.process.Done():
		return nil
	case <-time.After(peer.Patience):
		return violation(fmt.Sprintf("%s was still running %v after it was to be stopped", t.tenure.name, peer.Patience))
	}
}

// evict does the turn's job. No signal strikes it, since the holder depends on it.
func (t *turn) evict() error {
	t.observer.end(t.job.tenure)
	if t.plan.stampede {
		t.call(len(t.players))
	}
	if t.job.way == replacing {
		t.replacements.Add(1)
		t.plan.signal, t.plan.patience = 0, peer.Patience/2
		return t.contend()
	}
	t.stops.Add(1)
	_, err := t.must(peer.Stop(t.path).WithTimeout(peer.Patience / 2))
	t.call(1)
	return err
}
