//go:build linux && (amd64 || arm64)

package main

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/solosock/solosock/internal/testenv"
)

func TestRepeatLineRepeats(t *testing.T) {
	t.Parallel()
	const odd = "-it's $(touch pwned)\n\x1b[2J "
	first := newSession(t, "--only", "file", "sh", "-c", `printf %s "$2" >given; exec "$0" "$1"`, built("recipes/remove"), "{}", odd).ends(exitBroken)
	line := regexp.MustCompile(`(?s)repeat: (.*)\n\n"held"`).FindStringSubmatch(first.output.String())
	if line == nil || strings.Contains(line[1], "\x1b") {
		t.Fatal("want a line to repeat, with no control character")
	}
	again := newSession(t)
	again.Path, again.Args = "/bin/sh", []string{"sh", "-c", line[1]}
	again.ends(exitBroken, "the regular file was removed", "BROKEN in 1 try")
	testenv.WantFiles(t, again.Dir, "given")
	if given, _ := os.ReadFile(again.Dir + "/given"); string(given) != odd {
		t.Errorf("the daemon was given %q, want %q", given, odd)
	}
}

func TestCouldNotRunSaysWhy(t *testing.T) {
	t.Parallel()
	for phrase, args := range map[string][]string{
		"give the daemon's command":       {},
		"no argument of the command has":  {"sleep", "1"},
		"executable file not found":       {"no-such-daemon", "{}"},
		"give more than 0":                {"--timeout", "0s", "true", "{}"},
		`no check is named "x"`:           {"--only", "x", "true", "{}"},
		"has no trial second:2":           {"--only", "second:2", built("recipes/flock"), "{}"},
		"needs --peer":                    {"--only", "queue", "true", "{}"},
		"still running after 300ms":       {"--timeout", "300ms", "sh", "-c", "setsid sleep 600 & sleep 600", "{}"},
		"exited with status 3":            {"sh", "-c", "exit 3", "{}"},
		`"\x1b[2Jheld\r\xff"`:             {"sh", "-c", `printf '\033[2Jheld\r\377'`, "{}"},
		"beside a copy on another path":   {"sh", "-c", `mkdir only-one && exec "$0" "$1"`, built("recipes/flock"), "{}"},
		`ended with no reply to "hello"`:  {"--peer", "true"},
		`it claims "qeue", which is none`: {"--peer", built("peers/modest") + " -claims qeue"},
	} {
		t.Run(phrase, func(t *testing.T) { newSession(t, args...).ends(exitCouldNotRun, phrase) })
	}
}

func TestCouldNotRunIsAnErrorInJUnit(t *testing.T) {
	t.Parallel()
	suites := newSession(t, "false", "{}").ends(exitCouldNotRun).report().Suites
	if len(suites) != 1 || suites[0].Errors != 1 || suites[0].Failures != 0 {
		t.Errorf("got %+v, want one error", suites)
	}
}

// stubborn never listens, ignores the polite signals, and has a child in another session.
const stubborn = `trap '' INT TERM HUP; setsid sleep 600 & touch started; sleep 600`

func startStubborn(t *testing.T, args ...string) *session {
	s := newSession(t, args...)
	s.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	testenv.Must(t, s.Start())
	testenv.Until(t, "the daemon has started", func() bool {
		_, err := os.Stat(s.Dir + "/started")
		return err == nil
	})
	if s.processes() == nil {
		t.Fatal("the test cannot see the daemon")
	}
	return s
}

func TestCtrlCLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"sh", "-c", stubborn, "{}"}, {"--peer", "sh -c " + quote(stubborn)}} {
		s := startStubborn(t, args...)
		testenv.Must(t, syscall.Kill(-s.Process.Pid, syscall.SIGINT))
		s.ends(exitCouldNotRun, "interrupted")
	}
}

func TestSIGKILLLeavesNoProcess(t *testing.T) {
	t.Parallel()
	s := startStubborn(t, "sh", "-c", stubborn, "{}")
	testenv.Must(t, s.Process.Kill())
	_ = s.Wait()
	testenv.Until(t, "every process has ended", func() bool { return s.processes() == nil })
}

// The wrapper refuses for good once a start has not been followed by a close, as a careless pid file does.
func TestDaemonThatNeverRestartsBreaksGuarantee3(t *testing.T) {
	t.Parallel()
	newSession(t, "--only", "crash", "--timeout", "10s", "sh", "-c", `mkdir "$1.pid" && exec "$0" "$1"`, built("recipes/flock"), "{}").
		ends(exitBroken, "no start listened within 10s", "A is killed with SIGKILL")
}

// The wrapper removes its lock file at exit, so that a starter can lock one that is gone.
func TestRemovedLockFileIsCaught(t *testing.T) {
	t.Parallel()
	needTrap(t)
	testenv.Program(t, "flock")
	const wrapper = `exec 9>"$1.lock"; flock -n 9 || exit; trap : TERM; "$0" "$1"; rm "$1.lock"`
	newSession(t, "--only", "race-restart", "sh", "-c", wrapper, built("recipes/remove"), "{}").
		ends(exitBroken, "is held before", "both listen")
}
