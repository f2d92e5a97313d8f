package conformance

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

func TestMain(m *testing.M) {
	flag.Func("released", "a peer from before handover, as `NAME=COMMAND`", addTo(&released))
	defineFlags()
	flag.Parse()
	if len(implementations) == 0 {
		implementations = []implementation{{name: "go", command: "../build/peers/go"}}
	}
	greet()
	status := m.Run()
	if err := endIdlePeers(); err != nil {
		fmt.Println("FAIL:", err)
		status = 1
	}
	os.Exit(status)
}

func TestSuite(t *testing.T) { runCases(t) }

// A peer that dropped a claim would pass by skipping.
func TestPeersClaimEverything(t *testing.T) {
	for _, claim := range peer.Claims {
		if names := unclaimed[claim]; names != nil {
			t.Errorf("%v: not claimed by %s", claim, strings.Join(names, " or "))
		}
	}
}

// Each replacement sends a signal, and the last may come at any point of the holder's exit.
func TestPeersEndWellUnderRepeatedSignals(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		in := impl.start(t, "A")
		for began := time.Now(); in.Signal(syscall.SIGTERM) == nil && time.Since(began) < peer.Patience; {
			time.Sleep(time.Millisecond)
		}
		in.exits()
	})
}

func TestProbeRowsAreNamedAlikeEverywhere(t *testing.T) {
	cases := slices.Sorted(maps.Keys(probeTable))
	for files, pattern := range map[string]string{
		"../spec/protocol.md": "(?m)^\\| `(probe\\w*)` \\|",
		"../spec/*.qnt":       `(?m)^\s*run (probe\w*)Test\b`,
	} {
		names, err := filepath.Glob(files)
		check(t, err)
		rows := map[string]bool{}
		for _, name := range names {
			for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(read(t, name), -1) {
				rows[m[1]] = true
			}
		}
		if got := slices.Sorted(maps.Keys(rows)); !slices.Equal(got, cases) {
			t.Errorf("%s has the rows %v, but the suite has the cases %v", files, got, cases)
		}
	}
}
