//go:build linux && (amd64 || arm64)

package replay

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/solosock/solosock/conformance/replay/internal/graph"
)

func (md model[S]) read(t *testing.T, name string) *graph.Graph[S] {
	t.Helper()
	g, err := graph.Read[S](filepath.Join(*graphsDir, name+"Graph.itf.json"))
	check(t, err)
	return g
}

// tour returns scripts that take every step of g that a process can, and the reason for each other step.
func (md model[S]) tour(g *graph.Graph[S], name string) (scripts []script[S], impossible map[int]string) {
	reasons := map[int]string{}
	playable, origin := g.Restrict(func(memory, step int) (next int, allowed bool) {
		if md.possible == nil {
			return 0, true
		}
		next, reasons[step] = md.possible(memory, g.States[g.Steps[step].From], g.Steps[step].Move)
		return next, reasons[step] == ""
	})
	impossible = map[int]string{}
	for step := range g.Steps {
		impossible[step] = cmp.Or(reasons[step], "only such a step leads to it")
	}
	for n, walk := range playable.Tour(md.length, costOf) {
		s := script[S]{name: fmt.Sprint(name, "/", n), states: []S{playable.States[playable.Steps[walk[0]].From]}}
		for _, step := range walk {
			s.states = append(s.states, playable.States[playable.Steps[step].To])
			s.moves, s.steps = append(s.moves, playable.Steps[step].Move), append(s.steps, origin[step])
			delete(impossible, origin[step])
		}
		scripts = append(scripts, s)
	}
	return scripts, impossible
}

// costOf steers a tour away from repeating the moves that start a process, or make a guard sleep.
func costOf(s graph.Step) int {
	if s.Name == "crash" || s.Name == "giveUp" || s.Who == "guard" && s.Name == "checkSocket" {
		return 20
	}
	return 1
}

// shareOf draws -model-share of the scripts, and then one for each kind of move that those lack.
// Of the next few in a seeded order, it takes the one that adds the most steps.
func shareOf[S any](scripts []script[S]) (share []script[S]) {
	if *modelWalk != "" {
		return slices.DeleteFunc(slices.Clone(scripts), func(s script[S]) bool { return s.name != *modelWalk })
	}
	const few = 50
	kinds, steps := map[graph.Move]bool{}, map[int]bool{}
	adds := func(n int) int {
		return len(slices.DeleteFunc(slices.Clone(scripts[n].steps), func(step int) bool { return steps[step] }))
	}
	order := rand.New(rand.NewPCG(*seed, 0)).Perm(len(scripts))
	for k := range order {
		if float64(100*k) < *modelShare*float64(len(order)) {
			next := order[k:min(k+few, len(order))]
			best := slices.Index(next, slices.MaxFunc(next, func(a, b int) int { return adds(a) - adds(b) }))
			next[0], next[best] = next[best], next[0]
		} else if !slices.ContainsFunc(scripts[order[k]].moves, func(m graph.Move) bool { return !kinds[m] }) {
			continue
		}
		s := scripts[order[k]]
		share = append(share, s)
		for n, m := range s.moves {
			kinds[m], steps[s.steps[n]] = true, true
		}
	}
	return share
}

// coverageOf measures the steps that were taken against the model's graph. A hole is a kind
// of move in that graph of which none was.
func coverageOf[S any](g *graph.Graph[S], taken map[int]bool, impossible map[int]string) (report string, holes []string) {
	kinds, states, reasons := map[string]bool{}, map[int]bool{}, map[string]int{}
	for n, step := range g.Steps {
		kind := kindOf(step.Move)
		kinds[kind] = kinds[kind] || taken[n]
		if taken[n] {
			states[step.From], states[step.To] = true, true
		}
		if reason, is := impossible[n]; is {
			reasons[reason]++
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		if !kinds[kind] {
			holes = append(holes, kind)
		}
	}
	report = fmt.Sprintf("    %d of %d states, %d of %d steps, %d of %d kinds of move",
		len(states), len(g.States), len(taken), len(g.Steps), len(kinds)-len(holes), len(kinds))
	for _, reason := range slices.Sorted(maps.Keys(reasons)) {
		report += fmt.Sprintf("\n    %d steps cannot be taken: %s", reasons[reason], reason)
	}
	return report, holes
}
