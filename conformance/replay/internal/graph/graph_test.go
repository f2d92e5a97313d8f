package graph

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// read makes a graph as Quint would write it. Each list holds the targets of one state's steps.
func read(t *testing.T, starts int, targets ...[]int) (*Graph[string], error) {
	t.Helper()
	var nodes []string
	for from, list := range targets {
		var steps []string
		for _, to := range list {
			steps = append(steps, fmt.Sprintf(`{"who":"A","name":"%d-%d","result":"ok","target":{"#bigint":"%[2]d"}}`, from, to))
		}
		nodes = append(nodes, fmt.Sprintf(`{"state":"s%d","steps":[%s]}`, from, strings.Join(steps, ",")))
	}
	file := filepath.Join(t.TempDir(), "graph.itf.json")
	text := fmt.Sprintf(`{"states":[{"graph":{"starts":{"#bigint":"%d"},"nodes":[%s]}}]}`, starts, strings.Join(nodes, ","))
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read[string](file)
}

func TestBadGraphIsRefused(t *testing.T) {
	if _, err := read(t, 1, []int{1}); err == nil {
		t.Error("a step to a state that is not there is accepted")
	}
	if _, err := read(t, 0); err == nil {
		t.Error("an empty graph is accepted")
	}
}

// State 1 is a second start that nothing leads to, and nothing leaves state 4.
func TestTourTakesEveryStep(t *testing.T) {
	g, err := read(t, 2, []int{0, 2, 4}, []int{3}, []int{3, 0, 4}, []int{2, 3, 4}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, length := range []int{1, 3, 100} {
		taken := map[int]bool{}
		for _, walk := range g.Tour(length, func(Step) int { return 1 }) {
			for i, step := range walk {
				if from := g.Steps[step].From; i == 0 && from >= g.Starts || i > 0 && from != g.Steps[walk[i-1]].To {
					t.Errorf("walk %v jumps to state %d", walk, from)
				}
				taken[step] = true
			}
		}
		if len(taken) != 10 {
			t.Errorf("walks of length %d take %d steps of 10", length, len(taken))
		}
	}
}

// State 2 has three exits that end a walk. The short way to it is dear, so it is taken only once.
func TestTourRepeatsCheapSteps(t *testing.T) {
	g, err := read(t, 1, []int{2, 1}, []int{2}, []int{3, 3, 3}, nil)
	if err != nil {
		t.Fatal(err)
	}
	steps := slices.Concat(g.Tour(100, func(s Step) int {
		if s.Name == "0-2" {
			return 10
		}
		return 1
	})...)
	if dear := slices.DeleteFunc(steps, func(step int) bool { return g.Steps[step].Name != "0-2" }); len(dear) != 1 {
		t.Errorf("the dear step is taken %d times", len(dear))
	}
}
