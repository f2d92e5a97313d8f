// Solosock inspects, waits for and cleans a socket path, stops its holder, and gives any
// program the only listener on one. Run it with --help for the details.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/terminal"
)

const help = `Usage:
  solosock status [--json] PATH
      Show what is at PATH, who holds it, who waits, and what a start would meet.

  solosock run [OPTION]... PATH -- COMMAND...
      Run COMMAND as the only owner of PATH, and exit with its status. It gets the
      listening socket as descriptor 3, by the LISTEN_FDS convention. A program that
      uses the solosock library needs no wrapper, and would find the lock taken.
        --wait DURATION  if PATH is in use, queue for this long (such as 30s)
        --replace        stop the holder of PATH, and take over its socket
        --mode M         the socket's mode, in octal (0600, or 0660 with a group)
        --group G        the socket's group, by name or gid
        --no-bind        only clear a stale socket, and let COMMAND bind

  solosock stop [--timeout DURATION] [--kill] PATH
      Send TERM to the holder of PATH's lock, and return once it has let go.
        --timeout DURATION  how long it may take (10s)
        --kill              kill it when that time is up

  solosock wait [--timeout DURATION] PATH
      Return once PATH accepts a connection.

  solosock clean PATH
      Remove a stale socket at PATH, under its lock, and nothing else.

  solosock --help | --version

Exit codes:
  0    success
  1    any failure not listed here
  2    bad arguments
  75   PATH is in use
  124  wait or stop timed out
  126  COMMAND cannot be run
  127  COMMAND was not found
Once COMMAND has started, run exits with its status, or 128+N if signal N killed it.
If that signal was INT, run dies of it too.
`

const (
	exitFailure   = 1
	exitUsage     = 2
	exitInUse     = 75 // EX_TEMPFAIL
	exitTimeout   = 124
	exitCannotRun = 126
	exitNotFound  = 127
)

// All that the command prints goes through these, a line at a time.
var stdout, stderr = terminal.Lines(os.Stdout), terminal.Lines(os.Stderr)

// printLines writes to stdout, and stops at the first failure.
func printLines(lines ...string) error {
	for _, line := range lines {
		if _, err := fmt.Fprintln(stdout, line); err != nil {
			return err
		}
	}
	return nil
}

// An exit ends the command with a particular code, in silence if err is nil.
type exit struct {
	code int
	err  error
}

func (e exit) Error() string { return fmt.Sprint(e.err) }
func (e exit) Unwrap() error { return e.err }

func usage(format string, args ...any) error {
	return exit{exitUsage, fmt.Errorf(format+" (see solosock --help)", args...)}
}

func main() {
	err := dispatch(os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		err = printLines(strings.Split(strings.TrimSpace(help), "\n")...)
	}
	if err == nil {
		return
	}
	e := classify(err)
	if e.err != nil {
		_, _ = fmt.Fprintln(stderr, "solosock:", e.err)
	}
	os.Exit(e.code)
}

func dispatch(args []string) error {
	if len(args) == 0 {
		return usage("missing subcommand: status, run, stop, wait or clean")
	}
	switch name, args := args[0], args[1:]; name {
	case "status":
		return status(args)
	case "run":
		return run(args)
	case "stop":
		return stop(args)
	case "wait":
		return wait(args)
	case "clean":
		return clean(args)
	case becomeArg:
		return become(args)
	case "help", "-h", "-help", "--help":
		return flag.ErrHelp
	case "-version", "--version":
		return printLines("solosock " + version())
	default:
		return usage("unknown subcommand %q", name)
	}
}

func classify(err error) exit {
	var e exit
	var refusal *solosock.Error
	switch {
	case errors.As(err, &e):
		return e
	case errors.Is(err, solosock.ErrInUse):
		return exit{exitInUse, err}
	case errors.As(err, &refusal) && (refusal.Code == solosock.CodeInvalidPath || refusal.Code == solosock.CodeInvalidOption):
		return exit{exitUsage, err}
	}
	return exit{exitFailure, err}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

var errExtraArgument = errors.New("unexpected argument")

// twoDashes spells a flag in package flag's messages as the help does.
var twoDashes = strings.NewReplacer("defined: -", "defined: --", "argument: -", "argument: --", `" for flag -`, `" for flag --`, `" for -`, `" for --`)

// parsePath parses args, which are one PATH with flags on either side of it.
func parsePath(flags *flag.FlagSet, args []string) (string, error) {
	flags.SetOutput(io.Discard)
	var paths []string
	for {
		if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
			return "", err
		} else if err != nil {
			return "", usage("%s: %s", flags.Name(), twoDashes.Replace(err.Error()))
		}
		if flags.NArg() == 0 {
			break
		}
		paths, args = append(paths, flags.Arg(0)), flags.Args()[1:]
		if len(paths) > 1 {
			return "", usage("%s: %w %q after PATH", flags.Name(), errExtraArgument, paths[1])
		}
	}
	if len(paths) == 0 {
		return "", usage("%s: missing PATH", flags.Name())
	}
	return paths[0], nil
}

// durationFlag defines a flag whose value is 0 unless it is given.
func durationFlag(flags *flag.FlagSet, name string) *time.Duration {
	d := new(time.Duration)
	flags.Func(name, "", func(s string) (err error) {
		if *d, err = time.ParseDuration(s); err != nil || *d <= 0 {
			return errors.New("give a positive duration with a unit, such as 30s")
		}
		return nil
	})
	return d
}
