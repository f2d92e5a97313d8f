package graph

// Restrict returns the graph of the walks that a rule allows, and for each of its steps the
// step of g that it stands for. The rule may depend on the walk so far, through a memory that
// starts as 0, so a state of g appears once for each memory with which it can be reached.
func (g *Graph[S]) Restrict(rule func(memory, step int) (next int, allowed bool)) (restricted *Graph[S], origin []int) {
	type node struct{ state, memory int }
	r := &Graph[S]{Starts: g.Starts}
	var nodes []node
	numbers := map[node]int{}
	number := func(n node) int {
		if _, known := numbers[n]; !known {
			numbers[n] = len(nodes)
			nodes, r.States, r.Exits = append(nodes, n), append(r.States, g.States[n.state]), append(r.Exits, nil)
		}
		return numbers[n]
	}
	for state := range g.Starts {
		number(node{state, 0})
	}
	for from := 0; from < len(nodes); from++ {
		for _, step := range g.Exits[nodes[from].state] {
			if memory, allowed := rule(nodes[from].memory, step); allowed {
				to := number(node{g.Steps[step].To, memory})
				r.Exits[from] = append(r.Exits[from], len(r.Steps))
				r.Steps, origin = append(r.Steps, Step{g.Steps[step].Move, from, to}), append(origin, step)
			}
		}
	}
	return r, origin
}
