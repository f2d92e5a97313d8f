//go:build linux && (amd64 || arm64)

package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/solosock/solosock/conformance"
	"github.com/solosock/solosock/conformance/internal/core"
	"github.com/solosock/solosock/internal/terminal"
)

const usage = `usage: solosock-verdict [FLAG...] COMMAND [ARGUMENT...]

Starts, kills, stops and races a daemon in a scratch directory, and says which of
solosock's guarantees it keeps. Write {} where the command takes its socket path:

    solosock-verdict ./mydaemon --listen unix:{}

  --mixed          also race it against solosock, to see if they exclude each other
  --peer 'LINE'    also test what this peer claims; COMMAND may then be left out
  --only NAME      run one check, trial, level or case, as a verdict names it
  --timeout TIME   how long a start, an exit or a recovery may take (default 30s)
  --junit FILE     also write the verdict as JUnit XML

Exit status: 0 if nothing was broken, 1 if something was, 2 if it could not run.
`

const defaultTimeout = 30 * time.Second

type options struct {
	command  []string // as it was given
	resolved []string // with the path of its program
	mixed    bool
	peer     string
	only     string
	timeout  time.Duration
	junit    string
}

func parse(args []string) (opts options, err error) {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&opts.mixed, "mixed", false, "")
	flags.StringVar(&opts.peer, "peer", "", "")
	flags.StringVar(&opts.only, "only", "", "")
	flags.DurationVar(&opts.timeout, "timeout", defaultTimeout, "")
	flags.StringVar(&opts.junit, "junit", "", "")
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	switch {
	case opts.timeout <= 0:
		return opts, fmt.Errorf("--timeout is %v; give more than 0, such as 30s", opts.timeout)
	case opts.onlyPeer() && opts.peer == "":
		return opts, fmt.Errorf("--only %s is about a peer, so it needs --peer", opts.only)
	case flags.NArg() > 0:
	case opts.peer == "" || opts.mixed:
		return opts, errors.New("give the daemon's command, with {} for its socket path")
	case opts.only != "" && !opts.onlyPeer():
		return opts, fmt.Errorf("a peer has no level or case named %q", opts.only)
	default:
		return opts, nil
	}
	opts.command = flags.Args()
	if !strings.Contains(strings.Join(opts.command[1:], " "), core.Placeholder) {
		return opts, errors.New("no argument of the command has {}; write that where the daemon takes its socket path")
	}
	program, err := exec.LookPath(opts.command[0])
	opts.resolved = slices.Concat([]string{program}, opts.command[1:])
	return opts, err
}

// onlyPeer reports whether --only names a level or a case.
func (opts options) onlyPeer() bool {
	return opts.only != "" && slices.ContainsFunc(conformance.Cases(), opts.selects)
}

func (opts options) selects(c conformance.Case) bool {
	return opts.only == "" || opts.only == c.Name || opts.only == string(c.Level)
}

// repeat returns the command line that runs just one trial or case again.
func (opts options) repeat(name string) string {
	words := []string{"solosock-verdict", "--only", name}
	if opts.only = name; opts.onlyPeer() {
		return shellLine(append(words, "--peer", opts.peer))
	}
	if opts.mixed {
		words = append(words, "--mixed")
	}
	if opts.timeout != defaultTimeout {
		words = append(words, "--timeout", opts.timeout.String())
	}
	if strings.HasPrefix(opts.command[0], "-") {
		words = append(words, "--")
	}
	return shellLine(append(words, opts.command...))
}

var plainWord = regexp.MustCompile(`^[\w./:@+-][\w./:@+=-]*$`)

// shellLine quotes words for a POSIX shell.
func shellLine(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = quote(word)
		}
	}
	return strings.Join(quoted, " ")
}

// quote is terminal.QuotePath for any word: one that starts with a dash, or has newlines.
func quote(word string) string {
	var lines []string
	for line := range strings.SplitSeq(word, "\n") {
		lines = append(lines, "'"+strings.TrimPrefix(terminal.QuotePath("/"+line), "'/"))
	}
	return strings.Join(lines, "'\n'")
}
