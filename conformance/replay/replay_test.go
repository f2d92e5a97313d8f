//go:build linux && (amd64 || arm64)

package replay

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	graphsDir = flag.String("graphs", "", "the `directory` that holds the models' state graphs")
	tracesDir = flag.String("traces", "", "the `directory` that holds the traces which Quint sampled")
	seed      = flag.Uint64("seed", 1, "the seed that Quint was given; it also picks the share")
	share     = flag.Int("share", 100, "the `percentage` of the listener's tour to replay")
	only      = flag.String("only", "", "replay only the trace of this `name`, in every cast")
)

type performance struct {
	trace trace
	cast  cast
}

// inEveryCast gives each instance of each trace every language in turn. Where there are
// several languages, the instances of one performance have different ones.
func inEveryCast(traces []trace, languages []string) (performances []performance) {
	for _, tr := range traces {
		for turn := range languages {
			var c cast
			for i := range c {
				c[i] = languages[(turn+i)%len(languages)]
			}
			performances = append(performances, performance{tr, c})
		}
	}
	return performances
}

// pick returns a seeded percentage of all. It adds those that bring a language a result
// which it would not otherwise meet, since some are too rare to leave to chance.
func pick(all []performance, percent int) (picked []performance) {
	all = slices.Clone(all)
	rand.New(rand.NewPCG(*seed, 0)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	planned := newCoverage()
	for n, p := range all {
		before := len(planned.results)
		if planned.add(p); n*100 < len(all)*percent || len(planned.results) > before {
			picked = append(picked, p)
		}
	}
	return picked
}

func TestReplay(t *testing.T) {
	// A peer often waits for us and we for it, so one trace does not keep a core busy.
	troupes := make([]*troupe, 2*runtime.NumCPU())
	for i := range troupes {
		troupes[i] = newTroupe(t)
	}
	if *share < 1 || *share > 100 {
		t.Fatalf("the share is %d, want a percentage from 1 to 100", *share)
	}
	languages, repeat := languages, fmt.Sprintf("SEED=%d", *seed)
	if *outsidePeer != "" {
		languages, repeat = []string{outsideLanguage}, repeat+` PEER="$PEER"`
	}
	model, traces := listenerTour(t)
	cleaner, err := readTraces(*tracesDir, "cleaner_*")
	check(t, err)
	tour, sampled := inEveryCast(traces, languages), inEveryCast(cleaner, languages)

	whole := newCoverage()
	whole.add(tour...)
	if missed := whole.missedSteps(model, languages); len(missed) > 0 {
		t.Fatalf("the whole tour misses %d steps, such as %s", len(missed), missed[0])
	}
	// The cleaner's traces are few, so a share has about one cast of each.
	program := slices.Concat(pick(tour, *share), pick(sampled, max(*share, 100/len(languages))))
	if *only != "" {
		program = slices.DeleteFunc(slices.Concat(tour, sampled), func(p performance) bool { return p.trace.name != *only })
		if len(program) == 0 {
			t.Fatalf("there is no trace %q", *only)
		}
	}

	played := perform(t, troupes, program, repeat)
	if t.Failed() || *only != "" {
		return
	}
	if missed := played.missedResults(model, languages); len(missed) > 0 {
		t.Errorf("never played: %q", missed)
	}
	if missed := played.missedSteps(model, languages); *share == 100 && len(missed) > 0 {
		t.Errorf("%d steps were never played, such as %s", len(missed), missed[0])
	}
	figure(t, "the listener model has %d states and %d steps, and its tour of %d traces takes them all\n"+
		"seed %d, %d%% of the tour and %d traces beside a cleaner: %d replays, %d moves, %d kills, no divergence\n%s",
		len(model.States), len(model.Steps), len(traces), *seed, *share, len(cleaner),
		len(program), played.moves, played.kills, played.table(model, languages))
}

// perform plays the program, each troupe taking the next performance, and returns what they played.
func perform(t *testing.T, troupes []*troupe, program []performance, repeat string) *coverage {
	var (
		mu       sync.Mutex
		played   = newCoverage()
		failures atomic.Int32
		workers  sync.WaitGroup
	)
	queue := make(chan performance)
	for _, troupe := range troupes {
		workers.Go(func() {
			for p := range queue {
				if err := play(troupe, p.trace, p.cast, nil); err != nil {
					failures.Add(1)
					t.Errorf("%v\n\nTo repeat it: make -C conformance/replay verify %s TRACE=%s", err, repeat, p.trace.name)
					continue
				}
				mu.Lock()
				played.add(p)
				mu.Unlock()
			}
		})
	}
	for _, p := range program {
		// One fault shows in hundreds of traces, and a few tables are enough to read.
		if failures.Load() == 0 {
			queue <- p
		}
	}
	close(queue)
	workers.Wait()
	return played
}
