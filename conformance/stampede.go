package conformance

import (
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
)

func testStampede(t *testing.T) {
	teams(t, 8, func(t *testing.T, team []*instance) {
		dir, path := scratch(t)
		for round := range 50 {
			check(t, makeStale(path))
			for i := range team {
				in := team[(round+i)%len(team)] // each gets its turn at the head start
				in.send(peer.Open(path, in.name))
			}
			winner := soleWinner(t, team, path)
			winner.must(peer.Close())
		}
		holdsOnly(t, dir, "s.lock")
	})
}

func soleWinner(t *testing.T, team []*instance, path string) *instance {
	t.Helper()
	var winners []*instance
	replies := map[*instance]peer.Reply{}
	for _, in := range team {
		if replies[in] = in.await("open"); replies[in].OK {
			winners = append(winners, in)
		}
	}
	for _, in := range winners {
		if err := in.reachable(path); err != nil {
			t.Fatalf("orphaned socket: %d instances were given the path, and %v", len(winners), err)
		}
	}
	equal(t, "instances serving", len(winners), 1)
	winner := winners[0]
	for in, reply := range replies {
		switch {
		case in == winner:
			equal(t, "replacedStale", reply.ReplacedStale, true)
		case reply.Owner == nil: // the winner had not written its record yet
			locked(path).match(t, in.name, reply)
		default:
			lockedBy(path, winner).match(t, in.name, reply)
		}
	}
	return winner
}
