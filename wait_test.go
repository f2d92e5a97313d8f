package solosock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/solosock/solosock/internal/testenv"
)

// Most of these drive tickets by hand, one step at a time. None needs a socket.

func testPath(t *testing.T) *path {
	p, err := newPath(realSystem(), sockPath(t))
	must(t, err)
	return p
}

func mustEnter(t *testing.T, q queue) *ticket {
	t.Helper()
	entered := q.enter()
	if entered == nil {
		t.Fatal("got no ticket")
	}
	return entered
}

func token(digit string) string { return strings.Repeat(digit, 32) }

// plant makes a queue file as another waiter would. Its owner lives until release.
func plant(t *testing.T, q queue, name string) (release func()) {
	t.Helper()
	must(t, os.MkdirAll(q.dir, 0o700))
	f, err := createEntry(q.join(name))
	must(t, err)
	must(t, f.lock())
	release = sync.OnceFunc(func() { must(t, errors.Join(f.unlock(), f.close())) })
	t.Cleanup(release)
	return release
}

// steadyQueue is a queue whose files never look hung, however slowly the test runs.
func steadyQueue(t *testing.T) queue {
	q := testPath(t).queue()
	q.sys.lstat = func(name string) (fileInfo, error) {
		info, err := lstat(name)
		info.modTime = time.Now()
		return info, err
	}
	return q
}

func wantBlocker(t *testing.T, of *ticket, name string) {
	t.Helper()
	if name != "" {
		name = of.queue.join(name)
	}
	if got := of.blocker(); got != name {
		t.Fatalf("waiting for %q, want %q", got, name)
	}
}

func TestTicketsAreServedByOrderThenToken(t *testing.T) {
	q := steadyQueue(t)
	names := []string{"t.10-1-" + token("b"), "t.10-2-" + token("a"), "t.9-3-" + token("f")} // last served first
	var releases []func()
	for _, name := range names {
		releases = append(releases, plant(t, q, name))
	}
	own := mustEnter(t, q)
	if own.entry.order != 11 {
		t.Errorf("drew order %d", own.entry.order)
	}
	for i, name := range names {
		wantBlocker(t, own, name)
		releases[i]()
	}
	wantBlocker(t, own, "")
	own.leave()
	wantFiles(t, filepath.Dir(q.dir))
}

// A is in its doorway, and has chosen order 1.
// B takes order 1 too.
// A's ticket appears, and wins the tie.
func TestDoorwayHoldsLaterWaitersBack(t *testing.T) {
	q := steadyQueue(t)
	doorway, ticket := "c."+token("0"), "t.1-1-"+token("0")
	release := plant(t, q, doorway)
	b := mustEnter(t, q)
	wantBlocker(t, b, doorway)
	must(t, rename(q.join(doorway), q.join(ticket)))
	wantBlocker(t, b, ticket)
	release()
	wantBlocker(t, b, "")
	b.leave()
}

func TestHungWaiterIsPassedAndNotices(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		q := testPath(t).queue()
		hung := mustEnter(t, q)
		must(t, os.Chtimes(hung.name(), time.Time{}, time.Now().Add(skew)))
		hung.touched = time.Now().Add(time.Hour) // no heartbeat is due
		next := mustEnter(t, q)
		wantBlocker(t, next, "")
		if hung.renew() {
			t.Error("the hung waiter still has its place")
		}
		hung.leave()
		next.leave()
	}
}

func TestHeartbeatTouchesTheTicket(t *testing.T) {
	own := mustEnter(t, testPath(t).queue())
	defer own.leave()
	must(t, os.Chtimes(own.name(), time.Time{}, longAgo))
	own.touched = longAgo
	own.renew()
	wantTouched(t, own)
}

func wantTouched(t *testing.T, own *ticket) {
	t.Helper()
	if info, err := lstat(own.name()); err != nil || info.modTime.Year() == longAgo.Year() {
		t.Errorf("the ticket is dated %v (%v)", info.modTime, err)
	}
}

// A creates its doorway.
// B finds it unlocked, takes it for dead and removes it.
// A locks it, and must start over. Its next doorway ages before the rename.
func TestSlowStarterIsNotLost(t *testing.T) {
	q := testPath(t).queue()
	rounds := 0
	q.sys.flock = func(f file) error {
		rounds++
		for e := range q.scan() {
			if rounds == 1 {
				q.test(e, true)
			} else {
				must(t, os.Chtimes(q.join(e.name), time.Time{}, longAgo))
			}
		}
		return f.lock()
	}
	own := mustEnter(t, q)
	defer own.leave()
	if rounds != 2 {
		t.Errorf("took %d rounds", rounds)
	}
	wantTouched(t, own)
}

func TestQueueSparesOtherFiles(t *testing.T) {
	q := testPath(t).queue()
	dir, data := "c."+token("1"), "t.999999999999999-1-"+token("2")
	must(t, os.MkdirAll(q.join(dir), 0o700))
	must(t, os.WriteFile(q.join(data), []byte("data"), 0o600))
	must(t, os.WriteFile(q.join("t.1-1-short"), nil, 0o600))
	own := mustEnter(t, q)
	wantBlocker(t, own, "")
	own.leave()
	wantFiles(t, q.dir, dir, "t.1-1-short", data)
}

// waitInBackground returns once a waiter for the lock has been refused twice.
func waitInBackground(ctx context.Context, p *path) (result func() (*Lock, error)) {
	tries := make(chan struct{}, 2)
	p.sys.flock = func(f file) error {
		err := f.lock()
		if errors.Is(err, errBusy) && len(tries) < cap(tries) {
			tries <- struct{}{}
		}
		return err
	}
	var lock *Lock
	var err error
	var wg sync.WaitGroup
	wg.Go(func() { lock, err = (&waiter{path: p}).wait(ctx) })
	<-tries
	<-tries
	return func() (*Lock, error) {
		wg.Wait()
		return lock, err
	}
}

func TestWaiterTakesOverFromAKilledHolder(t *testing.T) {
	for _, queueUsable := range []bool{true, false} {
		p := testPath(t)
		left := []string{"s.sock.lock"}
		if !queueUsable {
			must(t, os.WriteFile(p.queue().dir, nil, 0o600))
			left = append(left, "s.sock.queue")
		}
		holder := spawn(t, "lock", p.given)
		ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
		result := waitInBackground(ctx, p)
		holder.kill()
		lock, err := result()
		cancel()
		must(t, err)
		_, err = TryLock(p.given)
		wantRefusal(t, err, CodeLocked, p.given, lockedBy(os.Getpid()))
		must(t, lock.Close())
		wantFiles(t, filepath.Dir(p.given), left...)
	}
}

// An expiring context has its deadline pass when the test says so.
type expiring struct{ context.Context }

func (c expiring) Err() error {
	if c.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

func TestTimeoutExplainsItself(t *testing.T) {
	p := testPath(t)
	holder := spawn(t, "lock", p.given)
	ctx, expire := context.WithCancel(t.Context())
	result := waitInBackground(expiring{ctx}, p)
	expire()
	_, err := result()
	var refusal *Error
	if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, ErrInUse) || !errors.As(err, &refusal) {
		t.Fatalf("got %#v", err)
	}
	wantRefusal(t, refusal, CodeLocked, p.given, lockedBy(holder.Process.Pid))
	want := fmt.Sprintf(`^gave up waiting for %s after \d+\.\ds \(attempts: ([2-9]|\d\d+), waiters ahead: 0\): %s$`,
		regexp.QuoteMeta(p.given), regexp.QuoteMeta(refusal.Error()))
	if !regexp.MustCompile(want).MatchString(err.Error()) {
		t.Errorf("got %s", err)
	}
}

// The wait is cancelled at its first lstat, then at its second, and so on, which
// covers every stage from the first try to the sleeps.
func TestCancellingAtAnyMomentLeavesNothing(t *testing.T) {
	p := testPath(t)
	mustLock(t, p.given)
	defer checkDescriptors(t)()
	for moment := range 12 {
		ctx, cancel := context.WithCancel(t.Context())
		if moment == 0 {
			cancel()
		}
		calls := 0
		p.sys.lstat = func(name string) (fileInfo, error) {
			if calls++; calls == moment {
				cancel()
			}
			return lstat(name)
		}
		if _, err := (&waiter{path: p}).wait(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("moment %d: got %v", moment, err)
		}
		cancel()
		wantFiles(t, filepath.Dir(p.given), "s.sock.lock")
	}
}
