//go:build linux && (amd64 || arm64)

package replay

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"

	"github.com/solosock/solosock/conformance/replay/internal/graph"
)

// The size of the listener model. A smaller one would be fully covered by a smaller tour,
// so whoever changes the model has to change these too.
const listenerStates, listenerSteps = 3380, 29356

// besideCleaner lists results that only a cleaner brings about, and that its traces must reach.
var besideCleaner = []move{
	{"cleaner", "deleteSocket", "ok"}, {"cleaner", "deleteLock", "ok"},
	{"A", "checkLock", "replaced"}, {"A", "checkSocket", "other"},
}

var readListener = sync.OnceValues(func() (*graph.Graph[world], error) {
	return graph.Read[world](filepath.Join(*graphsDir, "listenerGraph.itf.json"))
})

// listenerTour returns the model, and traces that together take each of its steps.
func listenerTour(t *testing.T) (model *graph.Graph[world], traces []trace) {
	t.Helper()
	model, err := readListener()
	check(t, err)
	if len(model.States) != listenerStates || len(model.Steps) != listenerSteps {
		t.Fatalf("the model has %d states and %d steps, want %d and %d", len(model.States), len(model.Steps), listenerStates, listenerSteps)
	}
	// A table of this length can still be read. A crash costs a new process.
	const length, crashCost = 100, 30
	for n, walk := range model.Tour(length, func(s graph.Step) int {
		if s.Name == "crash" {
			return crashCost
		}
		return 1
	}) {
		first := state{move{Name: "init", Result: "ok"}, model.States[model.Steps[walk[0]].From]}
		tr := trace{name: fmt.Sprint("tour_", n), states: []state{first}, walk: walk}
		for _, step := range walk {
			s := model.Steps[step]
			tr.states = append(tr.states, state{move(s.Move), model.States[s.To]})
		}
		traces = append(traces, tr)
	}
	return model, traces
}

// byTest stands for the language of a move that no instance makes.
const byTest = "the test"

// A coverage is what was played, and in which language.
type coverage struct {
	steps        map[stepIn]bool
	results      map[string]bool
	moves, kills int
}

type stepIn struct {
	step     int // of the model's graph
	language string
}

func newCoverage() *coverage { return &coverage{steps: map[stepIn]bool{}, results: map[string]bool{}} }

func resultIn(m move, language string) string { return m.String() + " (" + language + ")" }

// add credits each move to the language of the instance that makes it, and to no other.
func (cov *coverage) add(performances ...performance) {
	for _, p := range performances {
		for n, s := range p.trace.states[1:] {
			language := byTest
			if i := s.last.instance(); i >= 0 {
				language = p.cast[i]
			}
			if p.trace.walk != nil {
				cov.steps[stepIn{p.trace.walk[n], language}] = true
			}
			cov.results[resultIn(s.last, language)] = true
			cov.moves++
			if s.last.Name == "crash" {
				cov.kills++
			}
		}
	}
}

// owedBy returns the languages in which m has to be played.
func (m move) owedBy(languages []string) []string {
	if m.instance() < 0 {
		return []string{byTest}
	}
	return languages
}

func (cov *coverage) missedSteps(model *graph.Graph[world], languages []string) (missed []string) {
	for n, s := range model.Steps {
		for _, language := range move(s.Move).owedBy(languages) {
			if !cov.steps[stepIn{n, language}] {
				missed = append(missed, fmt.Sprintf("%s by %s in state %d", resultIn(move(s.Move), language), s.Who, s.From))
			}
		}
	}
	return missed
}

// missedResults asks for every result in the model, and for a failure of every call.
func (cov *coverage) missedResults(model *graph.Graph[world], languages []string) (missed []string) {
	owed := slices.Clone(besideCleaner)
	for _, c := range calls {
		owed = append(owed, move{"A", c.name, "fault"})
	}
	for _, s := range model.Steps {
		owed = append(owed, move(s.Move))
	}
	for _, m := range owed {
		for _, language := range m.owedBy(languages) {
			if result := resultIn(m, language); !cov.results[result] && !slices.Contains(missed, result) {
				missed = append(missed, result)
			}
		}
	}
	return missed
}

// table gives, for each language, how many of the model's steps were played.
func (cov *coverage) table(model *graph.Graph[world], languages []string) string {
	played, owed := map[string]int{}, map[string]int{}
	for n, s := range model.Steps {
		for _, language := range move(s.Move).owedBy(languages) {
			owed[language]++
			if cov.steps[stepIn{n, language}] {
				played[language]++
			}
		}
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, language := range append(slices.Clone(languages), byTest) {
		fmt.Fprintf(table, "  steps by %s\t%d of %d\t%d%%\n", language, played[language], owed[language], 100*played[language]/owed[language])
	}
	_ = table.Flush() // a Builder takes everything
	return text.String()
}
