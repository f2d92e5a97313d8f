package conformance

import (
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
)

func TestStampede(t *testing.T) {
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

// TestStampede, unchanged, runs on the lock-free peer, with a gate that fixes the order:
//
//	A probes: stale
//	B probes: stale
//	A unlinks and binds
//	B unlinks A's socket and binds
func TestSuiteCatchesTheLockFreePeer(t *testing.T) {
	dir, _ := scratch(t)
	gate, err := net.Listen("unix", dir+"/gate")
	check(t, err)
	kept := make(chan struct{})
	go func() {
		defer close(kept)
		keepGate(gate)
	}()
	self, err := os.Executable()
	check(t, err)
	out, err := exec.Command(self, "-test.run=^TestStampede$", "-scratch="+*scratchRoot,
		"-peer=lockfree=../build/peers/lockfree -gate '"+dir+"/gate'").CombinedOutput()
	check(t, gate.Close())
	<-kept

	report := regexp.MustCompile(`orphaned socket: .*`).Find(out)
	if !errors.As(err, new(*exec.ExitError)) || report == nil {
		t.Fatalf("the suite did not report an orphan (%v):\n%s", err, strings.TrimSpace(string(out)))
	}
	t.Logf("%s", report)
}

// keepGate holds the first arrival until there is a second, and then lets them all
// through one at a time.
func keepGate(gate net.Listener) {
	var waiting []net.Conn
	for arrivals := 1; ; arrivals++ {
		conn, err := gate.Accept()
		if err != nil {
			return
		}
		if waiting = append(waiting, conn); arrivals == 1 {
			continue
		}
		for _, conn := range waiting {
			_, _ = conn.Write([]byte{0})
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
		waiting = nil
	}
}
