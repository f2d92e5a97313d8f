//go:build linux && (amd64 || arm64)

package main

import (
	"encoding/xml"
	"os"
	"slices"
	"strings"
)

type junitReport struct {
	XMLName xml.Name     `xml:"testsuites"`
	Suites  []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string       `xml:"classname,attr"`
	Name    string       `xml:"name,attr"`
	Failure *junitReason `xml:"failure"`
	Error   *junitReason `xml:"error"`
	Skipped *junitReason `xml:"skipped"`
}

type junitReason struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// writeJUnit writes a suite for each row, with a case for each of its outcomes.
func (v verdict) writeJUnit(opts options) error {
	var report junitReport
	for _, r := range v.rows {
		suite := junitSuite{Name: r.title, Tests: len(r.outcomes)}
		for _, o := range r.outcomes {
			c := junitCase{Class: r.title, Name: o.name}
			switch o.mark {
			case held:
			case broken:
				c.Failure = reason(o.seen, slices.Concat(o.steps, []string{o.seen, "repeat: " + opts.repeat(o.name)})...)
				suite.Failures++
			case couldNotRun:
				c.Error = reason(o.seen, slices.Concat(o.steps, []string{o.seen})...)
				suite.Errors++
			case skipped, notClaimed:
				c.Skipped = reason(o.seen)
				suite.Skipped++
			}
			suite.Cases = append(suite.Cases, c)
		}
		report.Suites = append(report.Suites, suite)
	}
	text, err := xml.MarshalIndent(report, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(opts.junit, []byte(xml.Header+string(text)+"\n"), 0o666)
}

// reason escapes as the screen does, since CI systems print these texts.
func reason(seen string, lines ...string) *junitReason {
	var message, text strings.Builder
	say(&message, "%s", seen)
	for _, line := range lines {
		say(&text, "%s", line)
	}
	first, _, _ := strings.Cut(message.String(), "\n")
	return &junitReason{first, text.String()}
}
