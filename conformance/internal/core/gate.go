//go:build linux && (amd64 || arm64)

package core

import (
	"sync"

	"github.com/solosock/solosock/conformance/internal/trap"
)

// A gate counts an instance's steps, and can hold it before one of them.
type gate struct {
	mu      sync.Mutex
	repeats map[string]int
	news    int // steps and other calls, leaving out those that keep coming back
	steps   int
	holdAt  int
	before  string       // the step that is held
	held    []*trap.Call // that step, and any that other threads have reached since
}

// maxRepeats is how often the same step counts. Beyond that, the instance is polling.
const maxRepeats = 4

// arm has the gate hold the nth step from now, or none if n is 0.
func (g *gate) arm(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.repeats, g.steps, g.holdAt = map[string]int{}, 0, n
}

func (g *gate) isNews(call string) bool {
	if g.repeats[call]++; g.repeats[call] > maxRepeats {
		return false
	}
	g.news++
	return true
}

// note takes a call that is no step, but may show that a runtime is still loading.
func (g *gate) note(c *trap.Call) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.isNews(c.Name + "(" + c.Path + ")")
}

func (g *gate) pass(step string, c *trap.Call) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.isNews(step) {
		if g.steps++; g.steps == g.holdAt {
			g.before = step
		}
	}
	if g.before != "" {
		g.held = append(g.held, c)
	} else {
		_ = c.Continue()
	}
}

func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, c := range g.held {
		_ = c.Continue()
	}
	g.before, g.held = "", nil
}

func (g *gate) holding() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.before
}

func (g *gate) progress() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.news
}
