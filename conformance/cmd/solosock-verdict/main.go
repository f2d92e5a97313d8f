//go:build linux && (amd64 || arm64)

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/solosock/solosock/conformance/internal/core"
	"github.com/solosock/solosock/conformance/internal/family"
	"github.com/solosock/solosock/conformance/internal/trap"
	"github.com/solosock/solosock/internal/terminal"
)

func main() {
	family.Main()
	trap.Main()
	playRole()

	opts, err := parse(os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		fmt.Print(usage)
		return
	} else if err != nil {
		say(os.Stderr, "solosock-verdict: %v\nTry solosock-verdict --help.", err)
		os.Exit(exitCouldNotRun)
	}
	os.Exit(run(opts))
}

func run(opts options) int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	v, err := judge(ctx, opts)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if err != nil {
		say(os.Stderr, "solosock-verdict: could not run: %v", err)
		v = verdict{rows: []row{{title: "solosock-verdict", outcomes: []outcome{{name: "run", mark: couldNotRun, seen: err.Error()}}}}}
	} else {
		v.show(os.Stdout, opts)
	}
	if opts.junit != "" {
		if err := v.writeJUnit(opts); err != nil {
			say(os.Stderr, "solosock-verdict: could not write the JUnit report: %v", err)
			return exitCouldNotRun
		}
	}
	return v.status()
}

func judge(ctx context.Context, opts options) (v verdict, err error) {
	self, err := os.Executable()
	if err != nil {
		return v, err
	}
	dir, err := makeScratch()
	if err != nil {
		return v, err
	}
	defer os.RemoveAll(dir)

	// The peer goes first, since one that does not work shows it at once.
	var levels []row
	if opts.peer != "" && (opts.only == "" || opts.onlyPeer()) {
		if levels, err = runLevels(ctx, opts, self, dir); err != nil {
			return v, err
		}
	}
	if opts.command != nil && !opts.onlyPeer() {
		plan := core.Plan{Command: opts.resolved, Only: opts.only, Timeout: opts.timeout, Dir: dir}
		if opts.mixed {
			plan.Rival = []string{self, peerRole, `{"op":"open","name":"solosock","path":"` + core.Placeholder + `"}`}
		}
		result, err := core.Run(ctx, plan)
		if err != nil {
			return v, err
		}
		if opts.only != "" && len(result.Tries) == 0 {
			return v, fmt.Errorf("this daemon has no trial %s", opts.only)
		}
		v = verdict{rows: guaranteeRows(result.Tries), limits: result.Limits}
	}
	v.rows = append(v.rows, levels...)
	return v, nil
}

// maxScratch leaves room in a socket's address for a trial's directory, and for an heir's address in that.
const maxScratch = 50

// makeScratch makes the one directory that everything works in, the daemon's temporary files included.
func makeScratch() (string, error) {
	dir, err := os.MkdirTemp("", "verdict")
	if err != nil {
		return "", fmt.Errorf("making a scratch directory: %w", err)
	}
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"
	if len(dir) > maxScratch || dir[0] != '/' || strings.Trim(dir, plain) != "" {
		_ = os.Remove(dir)
		return "", fmt.Errorf("TMPDIR is %q; sockets, and a path inside a command line, need one that is short, absolute and plain, such as /tmp", os.TempDir())
	}
	// Some of a peer's cases run as nobody.
	return dir, errors.Join(os.Chmod(dir, 0o755), os.Setenv("TMPDIR", dir))
}

// say prints lines, with whatever in them could act on a terminal escaped.
func say(w io.Writer, format string, args ...any) {
	for line := range strings.Lines(fmt.Sprintf(format, args...) + "\n") {
		_, _ = io.WriteString(terminal.Lines(w), line)
	}
}
