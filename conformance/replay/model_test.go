//go:build linux && (amd64 || arm64)

package replay

import (
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/solosock/solosock/conformance/replay/internal/graph"
)

var (
	modelShare = flag.Float64("model-share", 1, "the `percentage` of the tours of the queue, Guard and the handover to replay")
	modelWalk  = flag.String("model-walk", "", "replay only this `walk`, as a failure names it")
)

// A model says how real processes follow a Quint model whose state S mirrors.
type model[S any] struct {
	graphs  []string
	length  int // of a walk
	workers int // for each cast
	// setUp stages the first state of a walk with these moves.
	setUp func(c *company, first S, moves []graph.Move) (performer[S], error)
	// possible, unless it is nil, says why no process makes a move. What it needs to know of
	// the walk so far it keeps in memory, which starts as 0.
	possible func(memory int, before S, m graph.Move) (next int, whyNot string)
}

type performer[S any] interface {
	move(m graph.Move, before, after S) error
	compare(d *differences, s S)
}

// A script is a walk spelled out. Move n leads from state n to state n+1.
type script[S any] struct {
	name   string
	states []S
	moves  []graph.Move
	steps  []int // of the model's graph
}

// casts give each language each part once.
var casts = []cast{{"go", "node", "rust"}, {"node", "rust", "go"}, {"rust", "go", "node"}}

// perform follows s and compares after every move. Its error lists the moves up to the one that diverged.
func (md model[S]) perform(tr *troupe, s script[S], who cast) error {
	path, err := newPath()
	if err != nil {
		return err
	}
	c := &company{troupe: tr, cast: who, path: path, files: map[string]uint64{}, directories: []string{filepath.Dir(path)}}
	p, err := md.setUp(c, s.states[0], s.moves)
	for n, state := range s.states {
		if n > 0 {
			err = p.move(s.moves[n-1], s.states[n-1], state)
		}
		if err == nil {
			var d differences
			p.compare(&d, state)
			err = errors.Join(d...)
		}
		if err != nil {
			var moves strings.Builder
			for k, m := range s.moves[:n] {
				fmt.Fprintf(&moves, "%3d  %s\n", k+1, kindOf(m))
			}
			err = fmt.Errorf("walk %s, with %s as A, B and C, diverges at move %d\n\n%s\n%w", s.name, who, n, &moves, err)
			return errors.Join(err, c.clear(false))
		}
	}
	return c.clear(true)
}

func kindOf(m graph.Move) string { return m.Who + " " + m.Name + ": " + m.Result }

func (md model[S]) replay(t *testing.T) {
	t.Parallel()
	troupes := make([]*troupe, len(casts)*md.workers)
	for i := range troupes {
		troupes[i] = newTroupe(t)
	}
	for _, name := range md.graphs {
		if *modelWalk == "" || strings.HasPrefix(*modelWalk, name+"/") {
			md.replayGraph(t, name, troupes)
		}
	}
}

// replayGraph has each cast perform a share of the tour, and reports what that covers of the graph.
func (md model[S]) replayGraph(t *testing.T, name string, troupes []*troupe) {
	g := md.read(t, name)
	scripts, impossible := md.tour(g, name)
	share := shareOf(scripts)
	if len(share) == 0 {
		t.Fatalf("there is no walk of %s to replay", name)
	}
	var (
		failures atomic.Int32
		workers  sync.WaitGroup
	)
	for k, who := range casts {
		var next atomic.Int32
		for _, tr := range troupes[k*md.workers:][:md.workers] {
			workers.Go(func() {
				// One fault shows in hundreds of walks, and three are enough to read.
				for n := int(next.Add(1)); n <= len(share) && failures.Load() < 3; n = int(next.Add(1)) {
					if err := md.perform(tr, share[n-1], who); err != nil && failures.Add(1) <= 3 {
						t.Errorf("%v\n\nTo repeat it: make -C conformance/replay verify WALK=%s", err, share[n-1].name)
					}
				}
			})
		}
	}
	workers.Wait()
	if *modelWalk != "" {
		return
	}
	taken := map[int]bool{}
	for _, s := range share {
		for _, step := range s.steps {
			taken[step] = true
		}
	}
	report, holes := coverageOf(g, taken, impossible)
	if len(holes) > 0 {
		t.Errorf("never replayed from %s: %q", name, holes)
	}
	figure(t, "%s, seed %d: %d of %d walks in each language, no divergence\n%s", name, *seed, len(share), len(scripts), report)
}
