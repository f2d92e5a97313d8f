package conformance

import (
	"errors"
	"flag"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// A Case is one of the suite's, and the claim that it tests.
type Case struct {
	Name  string
	Level peer.Claim
	run   func(*testing.T)
}

// Cases returns them all, level by level. Each is named as its function is, without "test".
func Cases() (all []Case) {
	for _, level := range slices.Concat([]peer.Claim{peer.Base}, peer.Claims) {
		for _, run := range slices.Concat(cases[level], systemCases[level]) {
			_, name, _ := strings.Cut(runtime.FuncForPC(reflect.ValueOf(run).Pointer()).Name(), "conformance.test")
			all = append(all, Case{name, level, run})
		}
	}
	return all
}

func runCases(t *testing.T) {
	for _, c := range Cases() {
		t.Run(c.Name, func(t *testing.T) {
			needClaims(t, c.Level)
			c.run(t)
		})
	}
}

// Main runs the cases as a test binary would, as subtests of TestSuite, on one peer
// and against a trusted one. It takes a test binary's flags, and exits.
func Main(args []string, subject, trusted string) {
	testing.Init()
	defineFlags()
	_ = flag.CommandLine.Parse(args) // it exits on an error
	implementations = []implementation{{name: "yours", command: subject}, {name: "go", command: trusted, trusted: true}}
	greet()
	testing.Main(regexp.MatchString, []testing.InternalTest{{Name: "TestSuite", F: func(t *testing.T) {
		t.Cleanup(func() { check(t, endIdlePeers()) })
		runCases(t)
	}}}, nil, nil)
}

func defineFlags() {
	flag.Func("peer", "a peer to test, as `NAME=COMMAND`; repeat it to test several together", addTo(&implementations))
	// The parallel cases mostly sleep, so more of them can run than there are cores.
	_ = flag.Set("test.parallel", "32")
}

// addTo returns the parser of a flag that names a peer.
func addTo(list *[]implementation) func(string) error {
	return func(value string) error {
		m := regexp.MustCompile(`^([\w-]+)=(.+)$`).FindStringSubmatch(value)
		if m == nil {
			return errors.New("give a name and a command, such as mine='python3 /src/peer.py'")
		}
		*list = append(*list, implementation{name: m[1], command: m[2]})
		return nil
	}
}
