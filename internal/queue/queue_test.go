package queue

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/solosock/solosock/internal/sys"
	"github.com/solosock/solosock/internal/testenv"
)

// These drive tickets by hand, one step at a time. None needs a socket.

var (
	must      = testenv.Must
	wantFiles = testenv.WantFiles
	longAgo   = time.Unix(1, 0)
)

func newQueue(t *testing.T) Queue { return At(filepath.Join(testenv.Dir(t), "q"), sys.Lstat) }

func mustEnter(t *testing.T, q Queue) *Ticket {
	t.Helper()
	entered := q.Enter()
	if entered == nil {
		t.Fatal("got no ticket")
	}
	return entered
}

func token(digit string) string { return strings.Repeat(digit, 32) }

// plant makes a queue file as another waiter would. Its owner lives until release.
func plant(t *testing.T, q Queue, name string) (release func()) {
	t.Helper()
	must(t, os.MkdirAll(q.dir, 0o700))
	f, err := sys.CreateNew(q.join(name))
	must(t, err)
	must(t, f.Lock())
	release = sync.OnceFunc(func() { must(t, errors.Join(f.Unlock(), f.Close())) })
	t.Cleanup(release)
	return release
}

// steadyQueue is a queue whose files never look hung, however slowly the test runs.
func steadyQueue(t *testing.T) Queue {
	q := newQueue(t)
	q.lstat = func(name string) (sys.FileInfo, error) {
		info, err := sys.Lstat(name)
		info.ModTime = time.Now()
		return info, err
	}
	return q
}

func wantBlocker(t *testing.T, of *Ticket, name string) {
	t.Helper()
	if name != "" {
		name = of.queue.join(name)
	}
	if got, err := of.Blocker(); got != name || err != nil {
		t.Fatalf("waiting for %q (%v), want %q", got, err, name)
	}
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
	must(t, sys.Rename(q.join(doorway), q.join(ticket)))
	wantBlocker(t, b, ticket)
	release()
	wantBlocker(t, b, "")
	b.Leave()
}

// needPromptDeletion skips where a deleted file keeps its name while it is open.
func needPromptDeletion(t *testing.T) {
	name := filepath.Join(testenv.Dir(t), "f")
	f, err := sys.CreateNew(name)
	must(t, errors.Join(err, sys.Unlink(name)))
	_, err = sys.Lstat(name)
	must(t, f.Close())
	if !errors.Is(err, os.ErrNotExist) {
		testenv.Skip(t, "needs deletion of open files, which Wine puts off")
	}
}

func TestHungWaiterIsPassedAndNotices(t *testing.T) {
	needPromptDeletion(t)
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		q := newQueue(t)
		hung := mustEnter(t, q)
		must(t, os.Chtimes(hung.name(), time.Time{}, time.Now().Add(skew)))
		hung.touched = time.Now().Add(time.Hour) // no heartbeat is due
		next := mustEnter(t, q)
		wantBlocker(t, next, "")
		if hung.Renew() {
			t.Error("the hung waiter still has its place")
		}
		hung.Leave()
		next.Leave()
	}
}

func TestHeartbeatTouchesTheTicket(t *testing.T) {
	own := mustEnter(t, newQueue(t))
	defer own.Leave()
	must(t, os.Chtimes(own.name(), time.Time{}, longAgo))
	own.touched = longAgo
	own.Renew()
	if info, err := sys.Lstat(own.name()); err != nil || info.ModTime.Equal(longAgo) {
		t.Errorf("the ticket is dated %v (%v)", info.ModTime, err)
	}
}

func TestQueueSparesOtherFiles(t *testing.T) {
	q := newQueue(t)
	dir, data := "c."+token("1"), "t.999999999999999-1-"+token("2")
	must(t, os.MkdirAll(q.join(dir), 0o700))
	must(t, os.WriteFile(q.join(data), []byte("data"), 0o600))
	must(t, os.WriteFile(q.join("t.1-1-short"), nil, 0o600))
	own := mustEnter(t, q)
	wantBlocker(t, own, "")
	own.Leave()
	wantFiles(t, q.dir, dir, "t.1-1-short", data)
}

// The mkdir gives ENOENT, which from any later step would mean "start over".
func TestFailedMkdirIsNotRepeated(t *testing.T) {
	looks := 0
	q := At(filepath.Join(testenv.Dir(t), "missing", "q"), func(name string) (sys.FileInfo, error) {
		looks++
		return sys.Lstat(name)
	})
	if q.Enter() != nil || looks > 0 {
		t.Errorf("went on after the mkdir, %d times", looks)
	}
}
