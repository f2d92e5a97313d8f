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

// These tests show that the suite can fail.

// The stampede, unchanged, runs on the lock-free peer, with a gate that fixes the order:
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
	out, err := exec.Command(self, "-test.run=^TestSuite$/^Stampede$", "-scratch="+*scratchRoot,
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

func TestSuiteCatchesARestartWithNoHandover(t *testing.T) {
	err := underTraffic(t, setting{}, 1000, byTakeover)
	if !errors.Is(err, errFailedRequest) {
		t.Fatalf("got %v, want a failed request", err)
	}
	t.Log(err)
}

// The first daemon deletes the turn's lock file, and waits for a second to be started.
func TestSuiteCatchesAHerdThatTakesNoTurns(t *testing.T) {
	s := newSite(t)
	starts, _ := s.rush(newHerd(t, 3, implementations...), "1",
		"rm -f "+quoted(s.path+".start.lock"), `until [ $(wc -l <"$site/starts") -gt 1 ]; do sleep 0.05; done`)
	if starts < 2 {
		t.Fatalf("counted %d starts, want more than one", starts)
	}
}

func TestSuiteCatchesADaemonThatUndoesAnUpgrade(t *testing.T) {
	needStopping(t)
	w, c := &witness{site: newSite(t)}, newHerd(t, 1, implementations...)[0]
	w.request(c, 2)
	check(t, w.err)
	c.impl.start(t, "R").must(peer.Wait(w.path, numbered(1)).WithVersion(numbered(1)).WithReplace())
	if w.request(c, 1); !errors.Is(w.err, errWentBack) {
		t.Fatalf("got %v, want a version that went back", w.err)
	}
}
