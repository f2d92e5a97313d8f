//go:build linux && (amd64 || arm64)

package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// The modest peer words its errors in its own way, keeps no record, and exits if it is asked
// what it did not claim. The Python one shares no code with the suite.
func TestWhatIsNotClaimedIsNoFailure(t *testing.T) {
	t.Parallel()
	for claims, line := range map[string]string{
		"queue,guard": built("peers/modest") + " -claims=queue,guard",
		"":            shellLine([]string{python(t), root + "/examples/python/peer.py"}),
	} {
		t.Run("claims="+claims, func(t *testing.T) {
			t.Parallel()
			s := newSession(t, "--peer", line).ends(exitHeld)
			for _, level := range append([]peer.Claim{peer.Base}, peer.Claims...) {
				want := "not claimed"
				if level == peer.Base || slices.Contains(strings.Split(claims, ","), string(level)) {
					want = "held in"
				}
				if !regexp.MustCompile(`(?m)^` + string(level) + `: .*  ` + want).MatchString(s.output.String()) {
					t.Errorf("%s should be %q", level, want)
				}
			}
		})
	}
}

func TestPeerWithNoLockBreaksItsLevel(t *testing.T) {
	t.Parallel()
	s := newSession(t, "--only", "HolderWhoseSocketIsDeletedStillExcludes", "--peer", built("peers/lockfree")).
		ends(exitBroken, "BROKEN in 1 case", "got success", "repeat: solosock-verdict --only HolderWhoseSocketIsDeletedStillExcludes --peer")
	if suites := s.report().Suites; len(suites) != 1 || suites[0].Failures != 1 {
		t.Errorf("got %+v, want one failure", suites)
	}
}

// sed stands between the peer and the suite, and changes a word of every refusal.
func TestWordingCountsOnlyUnderCodes(t *testing.T) {
	t.Parallel()
	for claims, status := range map[string]int{"codes": exitBroken, "": exitHeld} {
		line := built("peers/modest") + " -claims=" + claims + " | sed -u 's/in use/taken/'"
		newSession(t, "--only", "HolderWhoseLockFileIsDeletedStillExcludes", "--peer", "sh -c "+quote(line)).ends(status, "in 1 case")
	}
}

// In this case the built-in peer is the daemon, and the other one is held to repeating its words.
func TestBuiltInPeerServesAsADaemon(t *testing.T) {
	t.Parallel()
	newSession(t, "--only", "ClientSaysWhyTheDaemonFailed", "--peer", built("peers/go")).ends(exitHeld, "held in 1 case")
}
