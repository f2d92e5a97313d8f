//go:build linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/internal/testenv"
)

// called returns a shell that runs setup and then becomes program, under run if there
// are arguments for it.
func called(setup string, runArgs []string, program ...string) *exec.Cmd {
	self := command()
	if runArgs != nil {
		program = slices.Concat([]string{self.Path, "run"}, runArgs, []string{"--"}, program)
	}
	cmd := exec.Command("sh", append([]string{"-c", setup + "\nexec \"$@\"", "sh"}, program...)...)
	cmd.Env = self.Env
	// In a group of its own it is not orphaned, so it can be stopped.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// withDefaultSignals undoes for children what the test's own caller ignored, as nohup
// does: a signal that a process catches is at its default after an exec.
func withDefaultSignals(t *testing.T) {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, unix.SIGHUP, unix.SIGINT, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU)
	t.Cleanup(func() { signal.Stop(caught) })
}

// converse starts cmd, and returns a function that sends it a line and reads one back.
func converse(t *testing.T, cmd *exec.Cmd) (ping func()) {
	t.Helper()
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	testenv.Start(t, cmd)
	watchdog := time.AfterFunc(testenv.Patience, func() { _ = cmd.Process.Kill() })
	t.Cleanup(func() { watchdog.Stop() })
	lines := bufio.NewReader(out)
	return func() {
		t.Helper()
		_, err := io.WriteString(in, "\n")
		must(t, err)
		_, err = lines.ReadString('\n')
		must(t, err)
	}
}

// What a signal does, as the caller sees it.
const unmoved, handled, stopped, killed = "nothing", "the handler runs", "it stops", "it dies"

// react sends sig to a program, and returns what that did. If nothing is expected, a
// fatal signal follows, to give the caller something to wait for.
func react(t *testing.T, runArgs []string, sig syscall.Signal, ignore, handle bool, expected string) string {
	t.Helper()
	setup, program := "ulimit -c 0", []string{"cat"}
	if ignore {
		setup += fmt.Sprintf("; trap '' %d", sig)
	}
	if handle { // by perl, since a shell cannot handle what its caller ignored
		name := strings.TrimPrefix(unix.SignalName(sig), "SIG")
		program = []string{testenv.Program(t, "perl"), "-e", fmt.Sprintf(`$SIG{$_} = sub { exit 42 } for "%s" || (%d == 34 ? "RTMIN" : %[2]d == 64 ? "RTMAX" : "NUM%[2]d");
			<STDIN>; syswrite STDOUT, "\n"; select undef, undef, undef, 0.01 while 1`, name, sig)}
	}
	cmd := called(setup, runArgs, program...)
	ping := converse(t, cmd)
	ping()
	last := syscall.Signal(64)
	if sig == last {
		last--
	}
	must(t, cmd.Process.Signal(sig))
	if expected == unmoved {
		must(t, cmd.Process.Signal(last))
	}
	var status syscall.WaitStatus
	_, err := syscall.Wait4(cmd.Process.Pid, &status, syscall.WUNTRACED, nil)
	must(t, err)
	fatal := status.Signal()
	if runArgs != nil && status.ExitStatus() > 128 {
		fatal = syscall.Signal(status.ExitStatus() - 128)
	}
	switch {
	case status.StopSignal() == sig:
		must(t, cmd.Process.Signal(syscall.SIGCONT))
		ping()
		return stopped
	case fatal == sig:
		return killed
	case fatal == last:
		return unmoved
	case status.ExitStatus() == 42:
		return handled
	}
	return fmt.Sprintf("wait status %#x", status)
}

// effect is what sig does to a program, by signal(7).
func effect(sig syscall.Signal, ignore, handle bool) string {
	switch {
	case handle:
		return handled
	case ignore, sig == unix.SIGCHLD, sig == unix.SIGCONT, sig == unix.SIGURG, sig == unix.SIGWINCH:
		return unmoved
	case sig == unix.SIGTSTP, sig == unix.SIGTTIN, sig == unix.SIGTTOU:
		return stopped
	}
	return killed
}

// effectUnderRun is effect, but for the limits that docs/run.md states.
func effectUnderRun(sig syscall.Signal, ignore, handle bool) string {
	switch sig {
	case unix.SIGCHLD, unix.SIGURG, unix.SIGPROF: // not passed on
		return unmoved
	case 34: // acts on run itself
		return effect(sig, ignore, false)
	case unix.SIGHUP, unix.SIGINT, unix.SIGCONT, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU:
		return effect(sig, ignore, handle)
	}
	return effect(sig, false, handle) // Go hides that the caller ignored it
}

func TestEverySignalWrappedBesideUnwrapped(t *testing.T) {
	t.Parallel()
	withDefaultSignals(t)
	for sig := syscall.Signal(1); sig <= syscall.Signal(testenv.Rounds(64, 20)); sig++ {
		if sig == unix.SIGKILL || sig == unix.SIGSTOP || sig == 32 || sig == 33 { // the last two are libc's
			continue
		}
		for name, c := range map[string]struct{ ignore, handle bool }{
			"default": {}, "handled": {handle: true}, "ignored": {ignore: true}, "ignored then handled": {true, true},
		} {
			if sig == unix.SIGPIPE && c.ignore {
				continue // the Go runtime drops it or not, by what its thread is doing
			}
			t.Run(fmt.Sprintf("%d%s/%s", sig, unix.SignalName(sig), name), func(t *testing.T) {
				t.Parallel()
				bare := react(t, nil, sig, c.ignore, c.handle, effect(sig, c.ignore, c.handle))
				want := effectUnderRun(sig, c.ignore, c.handle)
				wrapped := react(t, []string{testenv.Dir(t) + "/s"}, sig, c.ignore, c.handle, want)
				if bare != effect(sig, c.ignore, c.handle) || wrapped != want {
					t.Errorf("unwrapped: %s; wrapped: %s, want: %s", bare, wrapped, want)
				}
			})
		}
	}
}

// The socket appears, run starts its child, and the child execs the program.
// The signal comes at a different point of that each time, and is never lost.
func TestSignalBeforeTheExecIsDelivered(t *testing.T) {
	base := sockPath(t)
	for i := range 16 {
		sock, sig := fmt.Sprint(base, i), []syscall.Signal{unix.SIGUSR1, unix.SIGTERM}[i%2]
		wrapper := command("run", sock, "--", "cat")
		converse(t, wrapper)
		testenv.Until(t, "the socket is bound", func() bool { return unix.Access(sock, unix.F_OK) == nil })
		time.Sleep(time.Duration(i) * 200 * time.Microsecond)
		must(t, wrapper.Process.Signal(sig))
		if wantExit(t, wrapper, 128+int(sig)); t.Failed() {
			return
		}
	}
}

func TestInterruptEndsAShellLoop(t *testing.T) {
	sock := sockPath(t)
	withDefaultSignals(t)
	loop := called("", nil, testenv.Program(t, "bash"), "-c", `for _ in 1; do "$@"; done; exit 0`, "bash", command().Path, "run", sock, "--", "cat")
	converse(t, loop)()
	must(t, unix.Kill(-loop.Process.Pid, unix.SIGINT))
	wantExit(t, loop, 128+2)
	if unix.Access(sock, unix.F_OK) == nil {
		t.Error("the socket was left behind")
	}
}

func TestStandbyStopsAndKeepsItsPlace(t *testing.T) {
	sock := sockPath(t)
	withDefaultSignals(t)
	_, finish := runScript(t, "echo; read line", sock)
	standby := testenv.Start(t, called("trap '' HUP", []string{"--wait", "10m", sock}, "true"))
	testenv.AwaitTicket(t, sock)
	for _, sig := range []syscall.Signal{unix.SIGHUP, unix.SIGWINCH, unix.SIGTSTP} {
		must(t, standby.Process.Signal(sig))
	}
	var status syscall.WaitStatus
	_, err := syscall.Wait4(standby.Process.Pid, &status, syscall.WUNTRACED, nil)
	if status.StopSignal() != unix.SIGTSTP {
		t.Fatalf("wait status %#x (%v), want a stop", status, err)
	}
	must(t, standby.Process.Signal(unix.SIGCONT))
	finish()
	wantExit(t, standby, 0)
}

func TestPid1ReapsOrphans(t *testing.T) {
	// An orphan can be signalled until it is reaped.
	cmd := command("run", sockPath(t), "--", "sh", "-c", `orphan=$(true & echo $!)
		while kill -0 $orphan 2>/dev/null; do sleep 0.01; done; kill -TERM $$`)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	if err := cmd.Start(); err != nil {
		testenv.Skip(t, "needs user and pid namespaces: "+err.Error())
	}
	defer time.AfterFunc(testenv.Patience, func() { _ = cmd.Process.Kill() }).Stop()
	wantExit(t, cmd, 128+15)
}

func TestProgramInheritsWhatTheCallerSet(t *testing.T) {
	sock := sockPath(t)
	const report = `ulimit -n; ulimit -f; umask; grep SigBlk /proc/self/status; for fd in 4 7 9; do readlink /proc/$$/fd/$fd; done; exit 200`
	for _, setup := range []string{"ulimit -n 20", "ulimit -S -n 64", "ulimit -f 0", "umask 027", "exec 4</dev/zero 7</dev/null 9</"} {
		observe := func(runArgs ...string) string {
			cmd := called(setup, runArgs, "sh", "-c", report)
			out, err := cmd.CombinedOutput()
			return fmt.Sprint(string(out), err)
		}
		bare := observe()
		for _, args := range [][]string{{sock}, {"--no-bind", sock}} {
			if wrapped := observe(args...); wrapped != bare {
				t.Errorf("%s, run %q: got %q, want %q", setup, args, wrapped, bare)
			}
		}
	}
}
