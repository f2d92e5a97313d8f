package solosock

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/solosock/solosock/internal/testenv"
)

// These drive tickets by hand, one step at a time. None needs a socket.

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

func TestDistanceFollowsTheFront(t *testing.T) {
	q := steadyQueue(t)
	var line []*ticket
	for range 10 {
		line = append(line, mustEnter(t, q))
	}
	own := line[9]
	own.blocker()
	for i, ahead := range line[:9] {
		if got := own.distance(); got != 9-i {
			t.Errorf("with %d gone, the distance is %d", i, got)
		}
		ahead.leave()
	}
	own.leave()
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

// needPromptDeletion skips where a deleted file keeps its name while it is open.
func needPromptDeletion(t *testing.T) {
	name := sockPath(t)
	f, err := createEntry(name)
	must(t, errors.Join(err, unlink(name)))
	_, err = lstat(name)
	must(t, f.close())
	if !errors.Is(err, os.ErrNotExist) {
		testenv.Skip(t, "needs deletion of open files, which Wine puts off")
	}
}

func TestHungWaiterIsPassedAndNotices(t *testing.T) {
	needPromptDeletion(t)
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
	needPromptDeletion(t)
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
