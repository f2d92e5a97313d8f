package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// A violation is a broken guarantee, as opposed to trouble in running the soak.
type violation string

func (v violation) Error() string { return string(v) }

// A tenure runs from the reply that gave a peer the path until just before that peer
// is told to close, evicted or killed. It lies within the time for which the peer really
// holds the path, so no delay on our side can make a false alarm.
type tenure struct {
	name string // unique, and what the peer greets its clients with
}

// The observer knows only what the peers replied, and what a client finds.
type observer struct {
	path   string
	goal   int
	finish context.CancelCauseFunc

	mu      sync.Mutex
	current *tenure
	changed time.Time
	changes int
	checks  int
	failure error // the first
}

func newObserver(path string, goal int, finish context.CancelCauseFunc) *observer {
	return &observer{path: path, goal: goal, finish: finish, changed: time.Now()}
}

func (o *observer) fail(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err != nil && o.failure == nil {
		o.failure = err
		o.finish(err)
	}
}

func (o *observer) begin(t *tenure) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.current != nil {
		return violation(fmt.Sprintf("two holders: %s was given the path while %s had it", t.name, o.current.name))
	}
	o.current, o.changed = t, time.Now()
	if o.changes++; o.changes == o.goal {
		o.finish(errEnough)
	}
	return nil
}

func (o *observer) end(t *tenure) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if t != nil && o.current == t {
		o.current = nil
	}
}

func (o *observer) vacant() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.current == nil
}

// check dials the path. The answer counts only if t, which has begun, lasts through it.
func (o *observer) check(t *tenure) error {
	who, err := peer.Who(o.path)
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.current != t:
		return nil
	case err != nil:
		return violation(fmt.Sprintf("orphaned socket: %s has the path but cannot be reached: %v", t.name, err))
	case who != t.name:
		return violation(fmt.Sprintf("orphaned socket: %s has the path but %s answers there", t.name, who))
	}
	o.checks++
	return nil
}

// patrol checks at moments of its own choosing, and notices if nobody gets the path.
func (o *observer) patrol(ctx context.Context) {
	for ctx.Err() == nil {
		pause(ctx, 10*time.Millisecond)
		o.mu.Lock()
		t, idle := o.current, time.Since(o.changed)
		o.mu.Unlock()
		if t != nil {
			o.fail(o.check(t))
		}
		if idle > peer.Patience {
			o.fail(violation(fmt.Sprintf("wedged: the path has not changed hands for %v", peer.Patience)))
		}
	}
}

// pause sleeps for d, or until ctx is done.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
