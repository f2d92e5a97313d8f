//go:build linux && (amd64 || arm64)

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/solosock/solosock/conformance"
	"github.com/solosock/solosock/conformance/internal/family"
	"github.com/solosock/solosock/conformance/internal/gopeer"
	"github.com/solosock/solosock/conformance/internal/peer"
)

// These first arguments make this executable one of its own children.
const (
	peerRole  = "-role.peer"  // our Go peer
	suiteRole = "-role.suite" // the conformance suite, given a peer, ours, and test flags
)

// playRole returns only if no role was asked for.
func playRole() {
	switch args := os.Args[1:]; {
	case len(args) >= 1 && args[0] == peerRole:
		log.SetFlags(0) // a client repeats what its daemon wrote
		if err := gopeer.Run(args[1:]); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	case len(args) >= 3 && args[0] == suiteRole:
		_ = os.Unsetenv("SOLOSOCK_NO_SKIP") // what this machine lacks is no fault of the peer's
		conformance.Main(args[3:], args[1], args[2])
	}
}

var levelTitles = map[peer.Claim]string{
	peer.Base:      "opening and closing",
	peer.Access:    "mode and group",
	peer.LockAlone: "the lock alone",
	peer.Record:    "owner record and inspection",
	peer.Codes:     "error codes and wording",
	peer.Queue:     "waiting in turn",
	peer.Guarding:  "repairing deleted files",
	peer.Handover:  "handover, draining and stopping",
	peer.OnDemand:  "starting a daemon on demand",
}

// runLevels runs the suite on the peer, as a family, so that no peer outlives it.
func runLevels(ctx context.Context, opts options, self, dir string) (rows []row, err error) {
	cases := slices.DeleteFunc(conformance.Cases(), func(c conformance.Case) bool { return !opts.selects(c) })
	var names []string
	for _, c := range cases {
		names = append(names, c.Name)
	}
	var output strings.Builder
	suite, err := family.Start([]string{
		self, suiteRole, opts.peer, quote(self) + " " + peerRole,
		"-scratch=" + dir, "-test.v=test2json", "-test.run=/^(" + strings.Join(names, "|") + ")$",
	}, &output)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, suite.Kill)()
	status, results := suite.Status(), parseTests(output.String())
	if len(results) == 0 {
		return nil, errors.New(strings.ReplaceAll(clip(strings.TrimSpace(output.String())), "\n", "\n    "))
	}

	for i, c := range cases {
		if i == 0 || c.Level != cases[i-1].Level {
			rows = append(rows, row{title: fmt.Sprintf("%s: %s", c.Level, levelTitles[c.Level])})
		}
		r := &rows[len(rows)-1]
		r.outcomes = append(r.outcomes, results.outcome(c))
	}
	if status != 0 && (verdict{rows: rows}).status() == exitHeld { // a peer failed as it ended, outside any case
		rows[0].outcomes = append(rows[0].outcomes, outcome{name: string(cases[0].Level), mark: broken, seen: results.logOf("TestSuite")})
	}
	for i, r := range rows {
		if r.worst().mark >= held {
			rows[i].extent = "in " + r.share("case", "cases")
		}
		if r.worst().mark <= held && slices.ContainsFunc(r.outcomes, func(o outcome) bool { return o.mark == skipped }) {
			rows[i].extent = strings.TrimSpace(rows[i].extent + " (the rest need more claims, or more of this machine)")
		}
	}
	return rows, nil
}

// tests holds how each test ended, and what it logged, in the order in which they began.
type tests []*test

type test struct{ name, end, log string }

// With -test.v=test2json, the lines that name a test start with ^V.
var (
	framing  = regexp.MustCompile(`^\x16(?:=== \w+|--- (\w+):) +(\S*)`)
	position = regexp.MustCompile(`^\w+\.go:\d+: `)
)

func parseTests(output string) (all tests) {
	current := new(test)
	for line := range strings.Lines(output) {
		m := framing.FindStringSubmatch(line)
		if m == nil {
			if line[0] != '\x16' {
				current.log += position.ReplaceAllString(strings.TrimLeft(line, " "), "")
			}
			continue
		}
		if current = all.find(m[2]); current.name == "" && m[2] != "" {
			current.name = m[2]
			all = append(all, current)
		}
		if m[1] != "" {
			current.end = m[1]
		}
	}
	return all
}

// find returns a test, or a blank one.
func (all tests) find(name string) *test {
	if i := slices.IndexFunc(all, func(t *test) bool { return t.name == name }); i >= 0 {
		return all[i]
	}
	return new(test)
}

func (all tests) logOf(name string) string { return strings.TrimSpace(all.find(name).log) }

// outcome judges a case by its innermost subtests, since a test passes even if all of those skip.
func (all tests) outcome(c conformance.Case) outcome {
	name := "TestSuite/" + c.Name
	o := outcome{name: c.Name, mark: skipped}
	if all.find(name).end == "" {
		return outcome{name: c.Name, mark: couldNotRun, seen: "the suite ended before this case did\n" + all.logOf(name)}
	}
	for _, t := range all {
		within, inside := strings.CutPrefix(t.name+"/", name+"/")
		if !inside {
			continue
		}
		isLeaf := !slices.ContainsFunc(all, func(sub *test) bool { return strings.HasPrefix(sub.name, t.name+"/") })
		switch log := strings.TrimSpace(t.log); {
		case t.end == "FAIL" && (isLeaf || log != ""):
			return outcome{name: c.Name, mark: broken, steps: []string{strings.TrimSuffix(c.Name+"/"+within, "/")}, seen: log}
		case t.end == "PASS" && isLeaf:
			o.mark, o.seen = held, ""
		case t.end == "SKIP" && o.mark != held:
			if o.seen = log; log == conformance.NotClaimed+string(c.Level) {
				o.mark = notClaimed
			}
		}
	}
	return o
}
