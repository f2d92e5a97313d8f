package graph

import "slices"

// A Walk is a list of indices of [Graph.Steps]. It begins in an initial state, and each
// step begins where the one before it ended.
type Walk []int

// Tour returns walks that together take every step. Each goes on to the nearest step
// that none has taken, until it has length steps or can reach no more. The cost of
// repeating a step is positive, and says what is near.
func (g *Graph[S]) Tour(length int, cost func(Step) int) []Walk {
	left := make([][]int, len(g.Exits)) // for each state, the exits that no walk has taken
	for state, exits := range g.Exits {
		left[state] = slices.Clone(exits)
	}
	starts := make([]int, g.Starts)
	for i := range starts {
		starts[i] = i
	}
	var tour []Walk
	for {
		var walk Walk
		for from := starts; len(walk) < length; {
			way, here, found := g.nearest(from, cost, func(state int) bool { return len(left[state]) > 0 })
			if !found {
				break
			}
			// Going where the most is left puts off the next detour.
			next := slices.MaxFunc(left[here], func(a, b int) int { return len(left[g.Steps[a].To]) - len(left[g.Steps[b].To]) })
			left[here] = slices.DeleteFunc(left[here], func(step int) bool { return step == next })
			walk = append(append(walk, way...), next)
			from = []int{g.Steps[next].To}
		}
		if walk == nil {
			return tour
		}
		tour = append(tour, walk)
	}
}

// nearest returns the cheapest way from any of the given states to one that is wanted.
// It is Dijkstra's search, with a bucket for each distance.
func (g *Graph[S]) nearest(from []int, cost func(Step) int, wanted func(state int) bool) (way []int, end int, found bool) {
	type arrival struct{ state, step int }
	const none = -1
	buckets := make([][]arrival, 1)
	for _, state := range from {
		buckets[0] = append(buckets[0], arrival{state, none})
	}
	settled := make([]bool, len(g.States))
	via := make([]int32, len(g.States)) // the step that led to each settled state
	for distance := 0; distance < len(buckets); distance++ {
		for _, a := range buckets[distance] {
			if settled[a.state] {
				continue
			}
			settled[a.state], via[a.state] = true, int32(a.step)
			if wanted(a.state) {
				for step := a.step; step != none; step = int(via[g.Steps[step].From]) {
					way = append(way, step)
				}
				slices.Reverse(way)
				return way, a.state, true
			}
			for _, step := range g.Exits[a.state] {
				if settled[g.Steps[step].To] {
					continue
				}
				further := distance + cost(g.Steps[step])
				for len(buckets) <= further {
					buckets = append(buckets, nil)
				}
				buckets[further] = append(buckets[further], arrival{g.Steps[step].To, step})
			}
		}
	}
	return nil, 0, false
}
