// Package graph reads the state graph of a Quint model, and plans walks that take
// every one of its steps.
package graph

import (
	"encoding/json"
	"fmt"
	"os"
)

// A Graph is what chart, in spec/explore.qnt, found. S mirrors the model's state.
type Graph[S any] struct {
	Starts int // the first so many states are initial
	States []S
	Steps  []Step
	Exits  [][]int // for each state, the steps that leave it
}

// A Move is who made which call, and what came of it.
type Move struct{ Who, Name, Result string }

// A Step is a move from one state to another.
type Step struct {
	Move
	From, To int
}

// Read reads a file that `make -C spec graph-MODEL` wrote.
func Read[S any](file string) (*Graph[S], error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	type number struct {
		Value int `json:"#bigint,string"`
	}
	var itf struct {
		States []struct {
			Graph struct {
				Starts number
				Nodes  []struct {
					State S
					Steps []struct {
						Move
						Target number
					}
				}
			}
		}
	}
	if err := json.Unmarshal(data, &itf); err != nil {
		return nil, fmt.Errorf("reading %s: %w", file, err)
	}
	if len(itf.States) != 1 || itf.States[0].Graph.Starts.Value == 0 {
		return nil, fmt.Errorf("%s holds no graph", file)
	}
	chart := itf.States[0].Graph
	g := &Graph[S]{Starts: chart.Starts.Value, Exits: make([][]int, len(chart.Nodes))}
	for from, node := range chart.Nodes {
		g.States = append(g.States, node.State)
		for _, s := range node.Steps {
			if s.Target.Value >= len(chart.Nodes) {
				return nil, fmt.Errorf("%s is incomplete: a step leads to state %d of %d", file, s.Target.Value, len(chart.Nodes))
			}
			g.Exits[from] = append(g.Exits[from], len(g.Steps))
			g.Steps = append(g.Steps, Step{s.Move, from, s.Target.Value})
		}
	}
	return g, nil
}
