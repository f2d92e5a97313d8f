package conformance

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// A waiter whose ticket goes untouched for hungAfter loses its place. On a starved
// machine that can happen to any waiter, the suite's own included, so a case excuses a
// lost place if, and only if, there was time for it.
const (
	hungAfter = 2 * time.Second
	pollLimit = 50 * time.Millisecond
	outlast   = 2500 * time.Millisecond // longer than any of the protocol's intervals
	brief     = 300 * time.Millisecond  // the budget of a wait that is meant to run out
)

// The suite's own files have the lowest token, so they win a tie between equal orders.
var doorwayName = "c." + strings.Repeat("0", 32)

func ticketName(order int64) string { return fmt.Sprintf("t.%d-1-%032d", order, 0) }

// A planted file is a doorway or ticket of which the suite is the live owner.
type planted struct {
	release func() // unlocks it, as its owner's death would; it is still touched, so it never looks hung

	mu      sync.Mutex
	name    string
	touched time.Time
	starved bool
}

func plant(t *testing.T, path, name string) *planted {
	t.Helper()
	check(t, os.MkdirAll(path+".queue", 0o700))
	p := &planted{name: path + ".queue/" + name, touched: time.Now()}
	var err error
	p.release, err = tryFlock(p.name)
	check(t, err)
	var heartbeat sync.WaitGroup
	heartbeat.Go(func() {
		for {
			select {
			case <-t.Context().Done():
				return
			case <-time.After(200 * time.Millisecond):
				p.touch()
			}
		}
	})
	t.Cleanup(func() {
		heartbeat.Wait()
		p.release()
	})
	return p
}

// touch sets the file's time to now, and reports whether the suite was ever so late
// in doing so that a waiter may have taken the file for hung.
func (p *planted) touch() (starved bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	_ = os.Chtimes(p.name, now, now) // it may have been removed
	// The margin is for a waiter that is held up between its stat and its clock.
	p.starved = p.starved || time.Since(p.touched) > hungAfter/2
	p.touched = now
	return p.starved
}

// survives requires that the file is still there, unless the suite was starved. It
// reports false in that case, since a waiter was then right to pass it.
func (p *planted) survives(t *testing.T) bool {
	t.Helper()
	if exists(p.name) {
		return true
	}
	if !p.touch() {
		t.Fatalf("%s was removed, though its owner is alive and touches it", p.name)
	}
	t.Logf("starved: %s missed its heartbeat and was removed", p.name)
	return false
}

func (p *planted) rename(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if name = filepath.Dir(p.name) + "/" + name; os.Rename(p.name, name) == nil {
		p.name = name
	}
}

func (p *planted) withdraw() {
	_ = os.Remove(p.name)
	p.release()
}

// A place is the first ticket that a waiter was seen to have.
type place struct {
	ticket string
	order  int64
	asked  time.Time
}

var ticketPattern = regexp.MustCompile(`^t\.(\d{1,15})-(\d{1,10})-[0-9a-f]{32}$`)

// queues sends a request to wait, and returns once the instance has a ticket.
func (in *instance) queues(r peer.Request) place {
	in.t.Helper()
	asked := time.Now()
	in.send(r)
	p := in.placeAfter(r, place{})
	p.asked = asked
	return p
}

// placeAfter waits for a ticket other than old's. The place has none if r is
// answered first.
func (in *instance) placeAfter(r peer.Request, old place) (p place) {
	in.t.Helper()
	queue := *r.Path + ".queue/"
	eventually(in.t, func() error {
		entries, _ := os.ReadDir(queue)
		for _, e := range entries {
			m := ticketPattern.FindStringSubmatch(e.Name())
			if m != nil && m[2] == strconv.Itoa(in.PID) && queue+e.Name() != old.ticket {
				p.ticket = queue + e.Name()
				p.order, _ = strconv.ParseInt(m[1], 10, 64)
				return nil
			}
		}
		if in.answered(r.Op) {
			return nil
		}
		return fmt.Errorf("%s has no new ticket among %v", in.name, entries)
	})
	return p
}

// goesRound returns once the waiter has touched its ticket twice, and so has had a
// look at the queue or the lock in between, or once the ticket is gone.
func (p place) goesRound(t *testing.T) {
	t.Helper()
	for range 2 {
		before, _ := os.Lstat(p.ticket)
		eventually(t, func() error {
			if after, _ := os.Lstat(p.ticket); before != nil && after != nil && !after.ModTime().After(before.ModTime()) {
				return errors.New("nobody touches " + p.ticket)
			}
			return nil
		})
	}
}

// forfeited reports whether the waiter may have lost its place for being starved.
func (p place) forfeited() bool { return !exists(p.ticket) && time.Since(p.asked) > hungAfter }

// firstServed returns the waiter that is answered next.
func firstServed(t *testing.T, waiters []*instance) (served *instance) {
	t.Helper()
	eventually(t, func() error {
		for _, served = range waiters {
			if served.answered("wait") {
				return nil
			}
		}
		return errors.New("no waiter was served")
	})
	return served
}

// A report is what a waiter says when it gives up.
type report struct {
	waited          time.Duration
	attempts, ahead int
}

var reportPattern = regexp.MustCompile(`^gave up waiting for (.*) after (\d+\.\ds) \(attempts: (\d+), waiters ahead: (\d+)\): (.*)$`)

// gaveUp requires a time-out. Its report is in the wording, and so is zero unless that is claimed.
func gaveUp(t *testing.T, reply peer.Reply, path string, last refusal) (r report) {
	t.Helper()
	if !claimed(peer.Codes) {
		last.match(t, "the waiter", reply)
		return r
	}
	m := reportPattern.FindStringSubmatch(reply.Message)
	if m == nil || m[1] != path {
		t.Fatalf("got %v, want a time-out that explains itself", reply)
	}
	reply.Message = m[5]
	last.match(t, "the last refusal", reply)
	r.waited, _ = time.ParseDuration(m[2])
	r.attempts, _ = strconv.Atoi(m[3])
	r.ahead, _ = strconv.Atoi(m[4])
	return r
}

// eachAtOnce is each in parallel, for a case that mostly sleeps.
func eachAtOnce(t *testing.T, run func(*testing.T, implementation)) {
	t.Parallel()
	each(t, func(t *testing.T, impl implementation) {
		t.Parallel()
		run(t, impl)
	})
}

func pairsAtOnce(t *testing.T, run func(t *testing.T, first, second implementation)) {
	t.Parallel()
	pairs(t, func(t *testing.T, first, second implementation) {
		t.Parallel()
		run(t, first, second)
	})
}
