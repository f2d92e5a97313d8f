//go:build linux && (amd64 || arm64)

package main

import (
	"fmt"
	"slices"

	"github.com/solosock/solosock/conformance/internal/core"
)

// A verdict is what the screen and the JUnit report both tell.
type verdict struct {
	rows   []row
	limits []string
}

// A row is a guarantee, or a level of a peer.
type row struct {
	title    string
	extent   string // how much was tried
	outcomes []outcome
}

// An outcome is what one trial or case says of a row.
type outcome struct {
	name  string // as --only takes it
	mark  mark
	steps []string
	seen  string // what broke it, or why it did not run
}

// Marks are in rising order of weight.
type mark int

const (
	notClaimed mark = iota
	skipped
	held
	couldNotRun
	broken
)

func (m mark) String() string {
	return [...]string{"not claimed", "not run", "held", "COULD NOT RUN", "BROKEN"}[m]
}

// worst returns the first outcome with the weightiest mark.
func (r row) worst() outcome {
	return slices.MaxFunc(r.outcomes, func(a, b outcome) int { return int(a.mark - b.mark) })
}

func (v verdict) status() int {
	worst := notClaimed
	for _, r := range v.rows {
		worst = max(worst, r.worst().mark)
	}
	switch worst {
	case broken:
		return exitBroken
	case couldNotRun:
		return exitCouldNotRun
	}
	return exitHeld
}

var titles = [...]string{
	core.OneHolder:     "1. At most one instance holds the path",
	core.SparesSockets: "2. No bound socket is removed",
	core.Recovers:      "3. A start succeeds after any crash",
	core.OwnerKeeps:    "4. A live owner keeps the path",
	core.SparesFiles:   "5. No other kind of file is removed",
	core.FinalAccess:   "6. Nobody connects before the mode is final",
	core.Mixed:         "It and solosock exclude each other",
}

// guaranteeRows sorts tries by the guarantees that they test.
func guaranteeRows(tries []core.Try) (rows []row) {
	for g := core.OneHolder; g <= core.Mixed; g++ {
		r, staged, note := row{title: titles[g]}, 0, ""
		for _, try := range tries {
			if !slices.Contains(try.Tests, g) {
				continue
			}
			o := outcome{name: try.Name(), mark: held, steps: try.Steps}
			if seen := try.Broke[g]; seen != "" {
				o.mark, o.seen = broken, seen
			} else if try.Err != nil {
				o.mark, o.seen = couldNotRun, try.Err.Error()
			}
			if try.Staged {
				staged++
			}
			if try.Note != "" {
				note = "; " + try.Note
			}
			r.outcomes = append(r.outcomes, o)
		}
		if r.outcomes == nil {
			continue
		}
		if r.extent = "in " + r.share("try", "tries"); staged > 0 && r.worst().mark == held {
			r.extent += fmt.Sprintf(", %d staged", staged)
		}
		r.extent += note
		rows = append(rows, r)
	}
	return rows
}

// share counts the outcomes that gave the row its mark, as in "12 tries" or "2 of 12 tries".
func (r row) share(one, many string) string {
	mark, n := r.worst().mark, 0
	for _, o := range r.outcomes {
		if o.mark == mark {
			n++
		}
	}
	switch all := len(r.outcomes); {
	case all == 1:
		return "1 " + one
	case n == all && mark == held:
		return fmt.Sprint(n, " ", many)
	default:
		return fmt.Sprintf("%d of %d %s", n, all, many)
	}
}
