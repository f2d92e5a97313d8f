//go:build linux && (amd64 || arm64)

package replay

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/solosock/solosock/conformance/replay/internal/graph"
)

// The tests in this file show that the replays of the queue, Guard and the handover can fail.

// A lie falsifies the last move of a script, or the state after it.
type lie[S any] struct {
	want    string // in the divergence
	falsify func(*graph.Move, *S)
}

// exposes follows the moves, which are spelled as a divergence lists them. That must pass as
// it is, and diverge at the last move under each lie.
func (md model[S]) exposes(t *testing.T, moves string, lies ...lie[S]) {
	t.Parallel()
	troupe, g := newTroupe(t), md.read(t, md.graphs[0])
	s, here := script[S]{name: t.Name(), states: []S{g.States[0]}}, 0
	for kind := range strings.SplitSeq(moves, ", ") {
		n := slices.IndexFunc(g.Exits[here], func(step int) bool {
			return strings.TrimSuffix(kindOf(g.Steps[step].Move), ": ok") == kind
		})
		if n < 0 {
			t.Fatalf("the model has no %q after %v", kind, s.moves)
		}
		step := g.Steps[g.Exits[here][n]]
		s.moves, s.states, here = append(s.moves, step.Move), append(s.states, g.States[step.To]), step.To
	}
	goOnly := cast{"go", "go", "go"}
	check(t, md.perform(troupe, s, goOnly))

	last := len(s.moves)
	move := s.moves[last-1]
	for _, l := range append(lies, lie[S]{"unknown action", func(m *graph.Move, _ *S) { m.Name = "fsync" }}) {
		s.moves[last-1], s.states[last] = move, deepCopy(t, g.States[here])
		l.falsify(&s.moves[last-1], &s.states[last])
		err := fmt.Sprint(md.perform(troupe, s, goOnly))
		if !strings.Contains(err, fmt.Sprintf("diverges at move %d\n", last)) || !strings.Contains(err, l.want) {
			t.Errorf("replay ended with %s\nwant a divergence about %q at move %d", err, l.want, last)
		}
	}
}

func deepCopy[S any](t *testing.T, s S) (twin S) {
	data, err := json.Marshal(s)
	check(t, err)
	check(t, json.Unmarshal(data, &twin))
	return twin
}

func TestModelQueueFalsified(t *testing.T) {
	type l = lie[queueState]
	queueModel.exposes(t, "A arrive, A try: refused, A mkdir, A create, A lockDoorway, A draw, A rename, A seeDoorways, "+
		"B arrive, B mkdir, B create, B lockDoorway, B draw, B rename, B seeDoorways, B scan: behind, "+
		"outsider close, A scan: first, A try: won",
		l{"the queue exists", func(_ *graph.Move, q *queueState) { q.Directory = false }},
		l{"B's files", func(_ *graph.Move, q *queueState) { q.Waiters[1].Order.Value = 1 }},
		l{"A's files", func(_ *graph.Move, q *queueState) { q.Waiters[0].File = "doorway" }},
		l{"B's next call", func(_ *graph.Move, q *queueState) { q.Waiters[1].Pc.Tag = "Try" }},
		l{"B has locked its file", func(_ *graph.Move, q *queueState) { q.Waiters[1].Health = "dead" }},
		l{"A holds the lock", func(_ *graph.Move, q *queueState) { q.Lock = "B" }},
		l{"A was told", func(_ *graph.Move, q *queueState) { q.Waiters[0].Pc.Tag = "Holding" }},
		l{"in the model it is make queue", func(m *graph.Move, _ *queueState) { m.Name = "mkdir" }})
}

func TestModelGuardFalsified(t *testing.T) {
	type l = lie[guarded]
	guardModel.exposes(t, "A openLock, A flock, A checkLock, A lstat: absent, A bind, A checkBound, A chown, A chmod, A listen, "+
		"cleaner deleteSocket, cleaner deleteLock, guard checkSocket: absent, guard checkLock: other, "+
		"guard openLock, guard flock, guard checkLock, guard bind",
		l{"the path\n", func(_ *graph.Move, g *guarded) { g.World.Path.Mode = "0660" }},
		l{"the lock file exists", func(_ *graph.Move, g *guarded) { g.World.LockFile = false }},
		l{"a bound socket", func(_ *graph.Move, g *guarded) { g.World.Instances[repairer].AtPath = false }},
		l{"A has open", func(_ *graph.Move, g *guarded) { g.World.Instances[daemon].LockFd = "deleted" }},
		l{"B has open", func(_ *graph.Move, g *guarded) { g.World.Instances[starter].LockFd = "current" }},
		l{"A's next call", func(_ *graph.Move, g *guarded) { g.Phase.Tag = "Asleep" }},
		l{"that it is lost", func(_ *graph.Move, g *guarded) { g.Phase.Tag = "Lost" }})
}

func TestModelHandoverFalsified(t *testing.T) {
	type l = lie[handoverState]
	handoverModel.exposes(t, "B enter, A findHeir: found, A offer, A closeSocket, A unlock, "+
		"B openLock, B flock, B checkLock, B receive, B checkOffer: ours, B listen, B checkSpare: ours",
		l{"that it inherited", func(_ *graph.Move, h *handoverState) { h.Inherited = false }},
		l{"B has open", func(_ *graph.Move, h *handoverState) { h.World.Instances[theHeir].Socket = "bound" }},
		l{"a bound socket", func(_ *graph.Move, h *handoverState) { h.World.Instances[theHeir].AtPath = false }},
		l{"B's next call", func(_ *graph.Move, h *handoverState) { h.Heir.Tag = "Discarding" }},
		l{"A has open", func(_ *graph.Move, h *handoverState) { h.World.Instances[theHolder].Locked = true }},
		l{"A's next call", func(_ *graph.Move, h *handoverState) { h.Holder.Tag = "Offering" }},
		l{"C's next call", func(_ *graph.Move, h *handoverState) { h.World.Instances[theRival].Pc.Tag = "Flock" }})
}

func TestModelCoverageFindsHoles(t *testing.T) {
	g := &graph.Graph[int]{States: []int{0}, Steps: []graph.Step{
		{Move: graph.Move{Who: "A", Name: "try", Result: "won"}},
		{Move: graph.Move{Who: "A", Name: "try", Result: "refused"}},
	}}
	if _, holes := coverageOf(g, map[int]bool{0: true}, nil); !slices.Equal(holes, []string{"A try: refused"}) {
		t.Errorf("the holes are %q, want the refused try alone", holes)
	}
}
