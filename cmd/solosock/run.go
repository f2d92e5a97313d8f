package main

import (
	"errors"
	"flag"
	"io/fs"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/solosock/solosock"
)

// becomeArg is the subcommand by which run starts its program: see become.
const becomeArg = "--become"

// A job is what run was asked to do.
type job struct {
	path    string
	wait    time.Duration
	options []solosock.Option
	group   string // also in options
	replace bool
	noBind  bool
	program string // where argv[0] was found
	argv    []string
}

func run(args []string) error {
	var j job
	flags := flag.NewFlagSet("run", flag.ContinueOnError)
	wait := durationFlag(flags, "wait")
	flags.BoolVar(&j.replace, "replace", false, "")
	flags.BoolVar(&j.noBind, "no-bind", false, "")
	flags.Func("mode", "", func(s string) error {
		mode, err := strconv.ParseUint(strings.TrimPrefix(s, "0o"), 8, 32)
		if err != nil {
			return errors.New("give an octal mode such as 0660")
		}
		j.options = append(j.options, solosock.WithMode(fs.FileMode(mode)))
		return nil
	})
	flags.Func("group", "", func(s string) error {
		j.group, j.options = s, append(j.options, solosock.WithGroup(s))
		return nil
	})
	if i := slices.Index(args, "--"); i >= 0 {
		args, j.argv = args[:i], args[i+1:]
	}
	var err error
	j.path, err = parsePath(flags, args)
	switch {
	case err != nil && (len(j.argv) > 0 || !errors.Is(err, errExtraArgument)):
		return err
	case len(j.argv) == 0:
		return usage("run: missing COMMAND; write PATH -- COMMAND")
	case j.noBind && len(j.options) > 0:
		return usage("run: --mode and --group have no effect with --no-bind, where COMMAND binds")
	}
	j.wait = *wait

	// Whatever can be refused is refused before the lock is taken or waited for.
	if err := solosock.Validate(j.path, j.options...); err != nil {
		return err
	}
	if j.program, err = exec.LookPath(j.argv[0]); err != nil {
		return cannotRun(err)
	}
	return j.supervise()
}

func cannotRun(err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exit{exitNotFound, err}
	}
	return exit{exitCannotRun, err}
}
