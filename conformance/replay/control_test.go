//go:build linux && (amd64 || arm64)

package replay

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

// The tests in this file show that replay can fail.

var lockFree = cast{"lockfree", "lockfree", "lockfree"}

func raceTrace(t *testing.T) trace {
	t.Helper()
	traces, err := readTraces(*tracesDir, "raceWithoutLockTest")
	check(t, err)
	return traces[0]
}

func diverges(t *testing.T, err error, want string) *divergence {
	t.Helper()
	var d *divergence
	if !errors.As(err, &d) || !strings.Contains(d.cause.Error(), want) {
		t.Fatalf("replay ended with %v\nwant a divergence about %q", err, want)
	}
	return d
}

func TestLockFreePeerDiverges(t *testing.T) {
	troupe := newTroupe(t)
	_, traces := listenerTour(t)
	traces = traces[:10]
	for _, tr := range traces {
		t.Log(diverges(t, play(troupe, tr, lockFree, nil), "and in the model it is open lock"))
	}
	figure(t, "the lock-free peer diverged from each of %d traces", len(traces))
}

// A and B both find the socket stale.
// A unlinks it, binds and serves.
// B unlinks A's, binds and serves.
func TestRaceOrphansLockFreePeer(t *testing.T) {
	check(t, play(newTroupe(t), raceTrace(t), lockFree, func(p *player) {
		a, b := p.roles[0], p.roles[1]
		held, _ := a.Descriptors()
		listens := slices.ContainsFunc(held, func(d stage.Descriptor) bool { return d.State == stage.Listening })
		reached, _ := peer.Who(p.path)
		if !a.Reply.OK || !b.Reply.OK || !listens || reached != "B" {
			t.Errorf("A was told %s and has %v; B was told %s; a client reaches %q", a.Reply, held, b.Reply, reached)
			return
		}
		figure(t, "without the lock, the race left A listening where no client can reach it")
	}))
}

// Each case falsifies one thing about the move in which A starts to serve.
func TestEveryPartOfTheStateIsCompared(t *testing.T) {
	troupe := newTroupe(t)
	for _, c := range []struct {
		want    string
		falsify func(*state)
	}{
		{"unknown action", func(s *state) { s.last.Name = "fsync" }},
		{"next call is listen", func(s *state) { s.last.Name = "chmod" }},
		{"A's reply", func(s *state) { s.last.Result = "live" }},
		{"A's message", func(s *state) { s.last.Result = "live" }},
		{"it is not dying", func(s *state) { s.last.Name = "exit" }},
		{"nothing that is locked", func(s *state) { s.last = move{"A", "crash", "socketFirst"} }},
		{"Kind:file", func(s *state) { s.world.Path.Kind = "file" }},
		{"Group:other", func(s *state) { s.world.Path.Group = "other" }},
		{"Mode:0600", func(s *state) { s.world.Path.Mode = "0600" }},
		{"Foreign:bound", func(s *state) { s.world.Path.Foreign = "bound" }},
		{"the lock file exists", func(s *state) { s.world.LockFile = true }},
		{"Tag:Bind", func(s *state) { s.world.Instances[0].Pc.Tag = "Bind" }},
		{"LockFd:current", func(s *state) { s.world.Instances[0].LockFd = "current" }},
		{"Locked:true", func(s *state) { s.world.Instances[0].Locked = true }},
		{"the lock is held", func(s *state) { s.world.Instances[1] = instanceState{LockFd: "current", Locked: true} }},
		{"Socket:bound", func(s *state) { s.world.Instances[0].Socket = "bound" }},
		{"AtPath:true", func(s *state) { s.world.Instances[1].AtPath = true }},
		{"a bound socket", func(s *state) { s.world.Instances[0].AtPath = false }},
	} {
		t.Run(c.want, func(t *testing.T) {
			tr := raceTrace(t)
			n := slices.IndexFunc(tr.states, func(s state) bool { return s.last.Name == "listen" })
			c.falsify(&tr.states[n])
			d := diverges(t, play(troupe, tr, lockFree, nil), c.want)
			if d.move != n {
				t.Errorf("it was noticed at move %d, want %d", d.move, n)
			}
			t.Log(d)
		})
	}
}

func TestReplacedStaleIsCompared(t *testing.T) {
	troupe, tr := newTroupe(t), raceTrace(t)
	tr.states[slices.IndexFunc(tr.states, func(s state) bool { return s.last.Name == "unlink" })].last.Result = "absent"
	t.Log(diverges(t, play(troupe, tr, lockFree, nil), "ReplacedStale:false"))
}

func TestCoverageFindsHoles(t *testing.T) {
	newTroupe(t) // for its skips
	model, traces := listenerTour(t)
	all := inEveryCast(traces, languages)

	// The last trace has a step that no other takes, so each of its casts is needed.
	cov := newCoverage()
	cov.add(all[:len(all)-1]...)
	if len(cov.missedSteps(model, languages)) == 0 {
		t.Error("the tour is complete without its last cast")
	}
	if missed := cov.missedResults(model, languages); !slices.Contains(missed, "checkLock: replaced (node)") {
		t.Errorf("without a cleaner, the only results missed are %q", missed)
	}
	if _, err := readTraces(t.TempDir(), "cleaner_*"); err == nil {
		t.Error("a directory with no traces is accepted")
	}
}
