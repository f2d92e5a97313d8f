//go:build unix

package queue

import (
	"os"
	"testing"

	"github.com/solosock/solosock/internal/testenv"
)

// A is first in line, and has looked.
// B enters at the front.
// A's next look must find B.
func TestFirstInLineNoticesAReplacement(t *testing.T) {
	q := steadyQueue(t)
	a := mustEnter(t, q)
	defer a.Leave()
	wantBlocker(t, a, "")
	b := q.EnterFront()
	defer b.Leave()
	wantBlocker(t, b, "")
	wantBlocker(t, a, b.entry.name)
}

// A dead waiter has left a ticket and an address, another only an address, and somebody
// else a plain file with an address's name.
func TestAddressesOfTheDeadAreRemoved(t *testing.T) {
	q := steadyQueue(t)
	plant(t, q, "t.1-1-"+token("1"))()
	testenv.LeaveStale(t, q.join("h.11111111"))
	testenv.LeaveStale(t, q.join("h.22222222"))
	must(t, os.WriteFile(q.join("h.33333333"), nil, 0o600))
	own := mustEnter(t, q)
	wantBlocker(t, own, "")
	wantFiles(t, q.dir, "h.22222222", "h.33333333", own.entry.name)
	own.Leave()
	wantFiles(t, q.dir, "h.33333333")
}

// A leaves, and finds no live owner.
// B enters and listens before A looks for addresses to remove.
func TestAddressOfANewcomerIsSpared(t *testing.T) {
	q := steadyQueue(t)
	b := mustEnter(t, q)
	defer b.Leave()
	testenv.LeaveStale(t, q.join(b.Address()))
	q.removeOrphans()
	wantFiles(t, q.dir, b.Address(), b.entry.name)
}
