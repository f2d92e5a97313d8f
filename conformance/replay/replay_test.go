//go:build linux && (amd64 || arm64)

package replay

import (
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	tracesDir = flag.String("traces", "", "the `directory` that holds Quint's traces")
	seed      = flag.Uint64("seed", 1, "the seed that Quint was given; it also picks each instance's language")
	only      = flag.String("only", "", "replay only the trace of this `name`, as the whole run would")
)

// enoughTraces is how many distinct ones a run must have.
const enoughTraces = 1000

type performance struct {
	trace trace
	cast  cast
}

// program casts each trace at random. A result too rare for chance to give to every
// language has its trace played again, with every instance in the next one.
func program(traces []trace) (performances []performance) {
	planned := coverage{}
	for _, tr := range traces {
		name := fnv.New64()
		_, _ = name.Write([]byte(tr.name))
		dice := rand.New(rand.NewPCG(*seed, name.Sum64()))
		var c cast
		for i := range c {
			c[i] = languages[dice.IntN(len(languages))]
		}
		performances = append(performances, performance{tr, c})
		planned.add(tr, c)
	}
	for _, p := range performances {
		for range len(languages) - 1 {
			if p.cast = p.cast.rotated(); planned.lacks(p) {
				performances = append(performances, p)
				planned.add(p.trace, p.cast)
			}
		}
	}
	return performances
}

func TestReplay(t *testing.T) {
	troupes := make([]*troupe, runtime.NumCPU())
	for i := range troupes {
		troupes[i] = newTroupe(t)
	}
	traces, err := readTraces(*tracesDir, "locked_*", "cleaner_*")
	check(t, err)
	if len(traces) < enoughTraces {
		t.Fatalf("there are %d distinct traces, want at least %d", len(traces), enoughTraces)
	}

	var (
		mu                  sync.Mutex
		played              = coverage{}
		count, mixed, moves int
		failures            atomic.Int32
		workers             sync.WaitGroup
	)
	queue := make(chan performance)
	for _, troupe := range troupes {
		workers.Go(func() {
			for p := range queue {
				if err := play(troupe, p.trace, p.cast, nil); err != nil {
					failures.Add(1)
					t.Errorf("%v\n\nTo repeat it: make -C conformance/replay verify SEED=%d TRACE=%s", err, *seed, p.trace.name)
					continue
				}
				mu.Lock()
				played.add(p.trace, p.cast)
				count++
				moves += len(p.trace.states) - 1
				if p.cast[0] != p.cast[1] || p.cast[1] != p.cast[2] {
					mixed++
				}
				mu.Unlock()
			}
		})
	}
	for _, p := range program(traces) {
		// One fault shows in hundreds of traces, and three tables are enough to read.
		if failures.Load() < 3 && (*only == "" || *only == p.trace.name) {
			queue <- p
		}
	}
	close(queue)
	workers.Wait()

	switch {
	case t.Failed():
	case count == 0:
		t.Errorf("there is no trace %q", *only)
	case *only == "":
		fmt.Printf("seed %d: %d distinct traces, %d replays (%d in mixed languages), %d moves, no divergence\n\n%s\n",
			*seed, len(traces), count, mixed, moves, played)
		if holes := played.holes(); len(holes) > 0 {
			t.Errorf("never played: %q", holes)
		}
	}
}

func (c cast) rotated() cast {
	for i, language := range c {
		c[i] = languages[(slices.Index(languages, language)+1)%len(languages)]
	}
	return c
}

// lacks reports whether p would fill a hole in cov.
func (cov coverage) lacks(p performance) bool {
	brings := coverage{}
	brings.add(p.trace, p.cast)
	for row, columns := range brings {
		for column := range columns {
			if cov[row][column] == 0 {
				return true
			}
		}
	}
	return false
}
