package conformance

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// An implementation is a peer program under test.
type implementation struct {
	name    string
	command string // for sh
}

var (
	implementations []implementation
	scratchRoot     = flag.String("scratch", "/tmp", "the `directory` to test in; it needs a short absolute path")
)

func TestMain(m *testing.M) {
	flag.Func("peer", "a peer to test, as `NAME=COMMAND`; repeat it to test several together", addTo(&implementations))
	flag.Func("released", "a peer from before handover, as `NAME=COMMAND`", addTo(&released))
	// The parallel cases mostly sleep, so more of them can run than there are cores.
	_ = flag.Set("test.parallel", "32")
	flag.Parse()
	if len(implementations) == 0 {
		implementations = []implementation{{"go", "../build/peers/go"}}
	}
	status := m.Run()
	if err := endIdlePeers(); err != nil {
		fmt.Println("FAIL:", err)
		status = 1
	}
	os.Exit(status)
}

// addTo returns the parser of a flag that names a peer.
func addTo(list *[]implementation) func(string) error {
	return func(value string) error {
		m := regexp.MustCompile(`^([\w-]+)=(.+)$`).FindStringSubmatch(value)
		if m == nil {
			return errors.New("give a name and a command, such as mine='python3 /src/peer.py'")
		}
		*list = append(*list, implementation{m[1], m[2]})
		return nil
	}
}

// each runs a case for every implementation.
func each(t *testing.T, run func(*testing.T, implementation)) {
	for _, impl := range implementations {
		t.Run(impl.name, func(t *testing.T) { run(t, impl) })
	}
}

// pairs runs a case for every ordered pair, an implementation with itself included.
func pairs(t *testing.T, run func(t *testing.T, first, second implementation)) {
	for _, first := range implementations {
		for _, second := range implementations {
			t.Run(first.name+"-"+second.name, func(t *testing.T) { run(t, first, second) })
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
	for _, impl := range implementations {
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
