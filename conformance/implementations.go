package conformance

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// An implementation is a peer program under test.
type implementation struct {
	name    string
	command string // for sh
	trusted bool   // it is there only as the others' opponent
}

var (
	implementations []implementation
	scratchRoot     = flag.String("scratch", "/tmp", "the `directory` to test in; it needs a short absolute path")
)

// subjects returns the implementations that are tested alone.
func subjects() []implementation {
	return slices.DeleteFunc(slices.Clone(implementations), func(impl implementation) bool { return impl.trusted })
}

// each runs a case for every implementation.
func each(t *testing.T, run func(*testing.T, implementation)) {
	for _, impl := range subjects() {
		t.Run(impl.name, func(t *testing.T) { run(t, impl) })
	}
}

// pairs runs a case for every ordered pair, an implementation with itself included.
func pairs(t *testing.T, run func(t *testing.T, first, second implementation)) {
	for _, first := range implementations {
		for _, second := range implementations {
			if !first.trusted || !second.trusted {
				t.Run(first.name+"-"+second.name, func(t *testing.T) { run(t, first, second) })
			}
		}
	}
}

// teams runs a case with n instances of each implementation, and then of all in turn.
func teams(t *testing.T, n int, run func(*testing.T, []*instance)) {
	try := func(name string, from ...implementation) {
		t.Run(name, func(t *testing.T) {
			team := make([]*instance, n)
			for i := range team {
				team[i] = from[i%len(from)].start(t, string(rune('A'+i)))
			}
			run(t, team)
		})
	}
	for _, impl := range subjects() {
		try(impl.name, impl)
	}
	if len(implementations) > 1 {
		try("mixed", implementations...)
	}
}

// other returns another implementation, if there is one.
func (impl implementation) other() implementation {
	for i, candidate := range implementations {
		if candidate == impl {
			return implementations[(i+1)%len(implementations)]
		}
	}
	return impl
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// eventually polls until condition returns nil.
func eventually(t *testing.T, condition func() error) {
	t.Helper()
	deadline := time.Now().Add(peer.Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 25*time.Millisecond) {
		late := time.Now().After(deadline)
		err := condition()
		if err == nil {
			return
		}
		if late {
			t.Fatalf("after %v: %v", peer.Patience, err)
		}
		time.Sleep(pause)
	}
}
