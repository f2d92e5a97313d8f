//go:build linux && (amd64 || arm64)

package main

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/solosock/solosock/conformance/internal/core"
	"github.com/solosock/solosock/internal/testenv"
)

// weaknesses names, for each broken guarantee, the checks that broke it.
type weaknesses map[core.Guarantee]string

// judged requires a whole verdict with just these weaknesses.
func judged(t *testing.T, want weaknesses, args ...string) *session {
	t.Helper()
	return judgedApartFrom(t, "", want, args...)
}

// judgedApartFrom is judged, except that the check named unsure may go either way.
func judgedApartFrom(t *testing.T, unsure string, want weaknesses, args ...string) *session {
	t.Helper()
	needTrap(t)
	status := exitHeld
	if want != nil {
		status = exitBroken
	}
	s := newSession(t, slices.Concat([]string{"--timeout", testenv.Patience.String()}, args)...).ends(status)
	suites := s.report().Suites
	if rows := 6 + len(slices.DeleteFunc(args, func(arg string) bool { return arg != "--mixed" })); len(suites) != rows {
		t.Fatalf("the report has %d rows", len(suites))
	}
	got := weaknesses{}
	for i, suite := range suites {
		var names []string
		for _, c := range suite.Cases {
			check, _, _ := strings.Cut(c.Name, ":")
			if c.Error != nil {
				t.Errorf("%s could not run: %s", c.Name, c.Error.Text)
			}
			// Whether a stampede hits is chance, so it may only repeat what another check found.
			if c.Failure != nil && check != unsure && (check != "stampede" || names == nil) {
				names = append(names, check)
			}
		}
		if names != nil {
			got[core.Guarantee(i+1)] = strings.Join(slices.Compact(names), " ")
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("broken:\n got %v\nwant %v", got, want)
	}
	return s
}

// With no lock and no probe, every later starter steals. net.UnixListener's Close unlinks whatever is there.
var unlinksBlindly = weaknesses{
	core.OneHolder:     "second race-start stopped race-restart",
	core.SparesSockets: "second race-start stopped race-close race-restart foreign foreign-close",
	core.OwnerKeeps:    "second stopped",
	core.SparesFiles:   "file file-close",
}

func TestRemoveAndListen(t *testing.T) {
	t.Parallel()
	want := maps.Clone(unlinksBlindly)
	want[core.FinalAccess] = "early-client" // net.Listen comes before the chmod
	want[core.Mixed] = "yours-second yours-held ours-held ours-stopped"
	judged(t, want, "--mixed", built("recipes/remove"), "{}")
}

func TestGoConnections(t *testing.T) {
	t.Parallel()
	judged(t, unlinksBlindly, built("recipes/connections"), "{}")
}

// The lock is sound. But a dial is also refused by a file, and by a socket that does not listen yet.
func TestFlockProbeAndUnlink(t *testing.T) {
	t.Parallel()
	judged(t, weaknesses{
		core.SparesSockets: "foreign foreign-close",
		core.SparesFiles:   "file file-close",
		core.FinalAccess:   "early-client",
	}, "--mixed", built("recipes/flock"), "{}")
}

// The lock goes by age, so a stopped owner loses it, and two starters can each remove a stale one.
// Node unlinks whatever is at the path when it closes. On a machine so slow that a start outlasts
// the lock's 10 s, an owner that is held in its close loses the lock too, and no restart has to wait.
func TestProperLockfile(t *testing.T) {
	t.Parallel()
	s := judgedApartFrom(t, "race-close", weaknesses{
		core.OneHolder:     "race-start stopped",
		core.SparesSockets: "race-start stopped foreign foreign-close",
		core.OwnerKeeps:    "stopped",
		core.SparesFiles:   "file file-close",
	}, "node", root+"/conformance/recipes/lockfile/daemon.mjs", "{}")
	for _, phrase := range []string{"is held before: rmdir PATH.lock", "also broken by: file-close"} {
		if !strings.Contains(s.output.String(), phrase) {
			t.Errorf("the verdict lacks %q", phrase)
		}
	}
}

// The wrapper refuses every second start, so the first one after the crash fails however late it comes.
func TestRestartThatHadToWaitIsNoted(t *testing.T) {
	t.Parallel()
	needTrap(t)
	newSession(t, "--only", "crash", "--timeout", testenv.Patience.String(),
		"sh", "-c", `rmdir "$2.up" && exit 1; mkdir "$2.up"; exec "$0" "$1"`,
		built("peers/go"), `{"op":"open","name":"A","path":"{}"}`, "{}").ends(exitHeld, "held in 1 try; a restart had to wait")
}

func TestOursHoldEveryGuarantee(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"go", "node", "rust"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			judged(t, nil, built("peers/"+name), `{"op":"open","name":"A","mode":432,"path":"{}"}`)
		})
	}
}

func TestPythonExampleHoldsEveryGuaranteeAndExcludesOurs(t *testing.T) {
	t.Parallel()
	judged(t, nil, "--mixed", python(t), root+"/examples/python/daemon.py", "{}")
}

// The daemon is in a session of its own, and its wrapper has exited.
func TestDetachedDaemonThatWaitsIsJudgedFairly(t *testing.T) {
	t.Parallel()
	needTrap(t)
	for _, check := range []string{"second", "stopped:1", "crash", "race-start:4", "race-close:2"} {
		newSession(t, "--only", check, "--timeout", time.Minute.String(), "sh", "-c", `setsid "$0" "$1" &`,
			built("peers/go"), `{"op":"wait","name":"A","path":"{}"}`).ends(exitHeld, "held in 1 try")
	}
}
