package conformance

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

var sideBySide = flag.Duration("side-by-side", 2*time.Second, "for how `long` old and new clients run together")

// A member of a herd is a client whose daemon is in its own language.
type member struct {
	*instance
	impl implementation
}

func newHerd(t *testing.T, n int, from ...implementation) []member {
	herd := make([]member, n)
	for i := range herd {
		impl := from[i%len(from)]
		herd[i] = member{impl.start(t, fmt.Sprint(impl.name, i)), impl}
	}
	return herd
}

// rush has the whole herd ask for a version at once, and requires that it serves them all.
// It returns how many daemons that started, and how many clients had each outcome.
func (s *site) rush(herd []member, version string, steps ...string) (starts int, outcomes map[string]int) {
	s.t.Helper()
	before, outcomes := len(s.starts()), map[string]int{}
	for _, c := range herd {
		c.send(s.upgrading(c.impl, version, steps...))
	}
	for _, c := range herd {
		outcomes[c.getsGreeting(version).Outcome]++
	}
	return len(s.starts()) - before, outcomes
}

func testHerdStartsOneDaemonAndReplacesItOnce(t *testing.T) {
	needStopping(t)
	try := func(name string, n int, from ...implementation) {
		t.Run(name, func(t *testing.T) {
			s, herd := newSite(t), newHerd(t, n, from...)
			for i, outcome := range []string{"started", "replaced"} {
				start := time.Now()
				starts, outcomes := s.rush(herd, strconv.Itoa(i+1))
				t.Logf("%d clients were served in %.2fs: %v; starts: %d", n, time.Since(start).Seconds(), outcomes, starts)
				if starts > 1 {
					excuse(t, start) // whoever had the turn may have looked stopped
				}
				if want := (map[string]int{outcome: 1, "found": n - 1}); starts != 1 || !maps.Equal(outcomes, want) {
					t.Fatalf("got %d starts and %v, want 1 and %v", starts, outcomes, want)
				}
			}
			hasEnded(t, s.starts()[0])
		})
	}
	for _, impl := range subjects() {
		try(impl.name, 8, impl)
	}
	if testing.Short() {
		try("mixed", 12, implementations...)
	} else {
		try("mixed", 48, implementations...)
	}
}

// A witness checks the answers that clients get from one site.
type witness struct {
	*site
	mu             sync.Mutex
	newest, served int
	slowest        time.Duration
	err            error // the first
}

var errWentBack = errors.New("the version went back")

func numbered(version int) string { return fmt.Sprintf("%06d", version) }

func (w *witness) sees() (newest int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.newest, w.err
}

// request makes one as a client of this version. Any goroutine may call it.
func (w *witness) request(c member, version int) {
	seen, _ := w.sees()
	start := time.Now()
	reply, err := c.Call(w.upgrading(c.impl, numbered(version)))
	got, _ := strconv.Atoi(reply.Greeting)
	if err == nil && (!reply.OK || got == 0) {
		err = fmt.Errorf("%w: %s, of version %d, got %v", errFailedRequest, c.name, version, reply)
	} else if err == nil && got < max(seen, version) {
		err = fmt.Errorf("%w: %s, of version %d, was answered by %d after %d", errWentBack, c.name, version, got, seen)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.newest, w.served, w.slowest = max(w.newest, got), w.served+1, max(w.slowest, time.Since(start))
	if w.err == nil {
		w.err = err
	}
}

// Each language has a client that stays at version 1, and one that follows the releases. Those
// come four times a second, once the last has answered, and each language is first in turn.
func testOldAndNewClientsSideBySide(t *testing.T) {
	needClaims(t, peer.Request{Below: "2"}.Needs()...)
	needStopping(t)
	w, n := &witness{site: newSite(t)}, len(implementations)
	older, newer := newHerd(t, n, implementations...), newHerd(t, n, implementations...)
	duration := *sideBySide
	if testing.Short() {
		duration /= 4
	}
	var release atomic.Int64
	var over atomic.Bool
	var clients sync.WaitGroup
	release.Store(1)
	for i := range n {
		clients.Go(func() {
			for !over.Load() {
				w.request(older[i], 1)
			}
		})
		clients.Go(func() {
			for !over.Load() {
				version := int(release.Load())
				if seen, _ := w.sees(); seen < version && version%n != i {
					version = max(seen, 1)
				}
				w.request(newer[i], version)
			}
		})
	}
	stop := func() { over.Store(true); clients.Wait() }
	defer stop()
	start := time.Now()
	for {
		time.Sleep(250 * time.Millisecond)
		newest, err := w.sees()
		if current := int64(newest) == release.Load(); err != nil || current && newest > 1 && time.Since(start) > duration {
			break
		} else if current {
			release.Add(1)
		}
	}
	stop()
	starts := len(w.starts())
	t.Logf("%d requests in %.1fs, the slowest in %.2fs; %d versions, %d starts",
		w.served, time.Since(start).Seconds(), w.slowest.Seconds(), w.newest, starts)
	check(t, w.err)
	if w.slowest < hungAfter { // or else whoever had the turn may have looked stopped
		w.hasStarted(w.newest)
	}
}
