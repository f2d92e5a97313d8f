package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/testenv"
)

// needStop skips where the kernel vouches for no holder.
func needStop(t *testing.T) {
	t.Helper()
	sock := testenv.Dir(t) + "/s"
	lock, err := solosock.TryLock(sock)
	must(t, err)
	defer lock.Close()
	pidfd, err := unix.PidfdOpen(os.Getpid(), 0)
	if st, _ := solosock.Inspect(sock); err != nil || st.Lock != solosock.LockHeld {
		testenv.Skip(t, "needs pidfds and /proc/locks")
	}
	must(t, unix.Close(pidfd))
}

// wantStop runs cmd, and checks its exit code and that it says text.
func (s *scene) wantStop(cmd *exec.Cmd, code int, text string) {
	s.Helper()
	if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || !strings.Contains(string(out), text) {
		s.Fatalf("it said %q (%v), want %q and exit code %d", out, err, text, code)
	}
}

// inContainer has cmd run as pid 1 of a PID namespace, with a /proc of its own.
func inContainer(t *testing.T, cmd *exec.Cmd) *exec.Cmd {
	t.Helper()
	unshare := []string{testenv.Program(t, "unshare"), "--pid", "--kill-child", "--mount-proc"}
	if err := exec.Command(unshare[0], append(unshare[1:], "true")...).Run(); err != nil {
		testenv.Skip(t, "needs a PID namespace: "+err.Error())
	}
	cmd.Path, cmd.Args = unshare[0], append(unshare, cmd.Args...)
	return cmd
}

// freeze stops a child, and returns once all its threads have stopped.
func freeze(t *testing.T, child *exec.Cmd) {
	t.Helper()
	must(t, child.Process.Signal(syscall.SIGSTOP))
	testenv.Until(t, "it has stopped", func() bool {
		var status unix.WaitStatus
		pid, _ := unix.Wait4(child.Process.Pid, &status, unix.WUNTRACED|unix.WNOHANG, nil)
		return pid > 0 && status.Stopped()
	})
}

// wantUnsignalled checks that a frozen child has no signal pending.
func wantUnsignalled(t *testing.T, child *exec.Cmd) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", child.Process.Pid))
	if text := string(status); !strings.Contains(text, "ShdPnd:\t0000000000000000") || !strings.Contains(text, "T (stopped)") {
		t.Errorf("it was signalled (%v):\n%s", err, text)
	}
}

func TestStopWithNoHolder(t *testing.T) {
	sock := sockPath(t)
	expect(t, 0, "", "stop", sock)
	expect(t, 0, "", "stop", sock+"/missing/s")
	expect(t, 0, "", "stop", sock+strings.Repeat("x", 120))
	testenv.LeaveStale(t, sock)
	expect(t, 0, "", "stop", "--kill", sock)
	wantNothingBeside(t, sock)
	expect(t, exitUsage, "missing PATH", "stop", "--kill")
	expect(t, exitUsage, "such as 30s", "stop", "--timeout", "5", sock)
	expect(t, exitUsage, "abstract socket", "stop", "@x")
	must(t, os.Mkdir(sock+".lock", 0o700))
	expect(t, exitFailure, "not a regular file (directory)", "stop", sock)
}

func TestStopAsStatusSuggests(t *testing.T) {
	needStop(t)
	s := newScene(t, running)
	_, suggested, _ := strings.Cut(s.status().Next, "run: ")
	s.follow(suggested)
	if st, _ := solosock.Inspect(s.sock); st.Lock == solosock.LockHeld {
		t.Errorf("%q left the lock held", suggested)
	}
}

func TestStopEndsTheProgramOfRun(t *testing.T) {
	sock := sockPath(t)
	needStop(t)
	wrapper, _ := runScript(t, "echo; read line", sock)
	expect(t, 0, "", "stop", "--timeout", "60s", sock)
	if _, err := os.Lstat(sock); err == nil {
		t.Error("stop returned before the socket was removed")
	}
	wantExit(t, wrapper, 128+15)

	wrapper, _ = runScript(t, "trap '' TERM; echo; read line", sock)
	expect(t, exitTimeout, fmt.Sprintf("pid %d has not let go", wrapper.Process.Pid), "stop", "--timeout", "50ms", sock)
	expect(t, 0, "", "stop", "--timeout", "50ms", "--kill", sock)
	wantExit(t, wrapper, 128+9)
}

func TestStopKillsAStoppedHolderOnlyIfAsked(t *testing.T) {
	needStop(t)
	s := newScene(t)
	holder := s.self("daemon", s.sock)
	s.serve(holder)
	freeze(t, holder)
	expect(t, exitTimeout, "gave up stopping", "stop", "--timeout", "50ms", s.sock)
	expect(t, exitInUse, "another instance", "run", s.sock, "--", "true")
	expect(t, 0, "", "stop", "--timeout", "50ms", "--kill", s.sock)
	wantExit(t, holder, 128+9)
}

func TestStopReachesAContainerOnlyFromTheHost(t *testing.T) {
	needStop(t)
	s := newScene(t)
	holder := inContainer(t, command("run", s.sock, "--", "sh", "-c", "echo; read line"))
	s.serve(holder)
	// The sibling's own pid is 1, as is the one in the record.
	s.wantStop(inContainer(t, command("stop", "--kill", s.sock)), exitFailure, "its process cannot be seen from here")
	expect(t, exitInUse, "another instance", "run", s.sock, "--", "true")
	expect(t, 0, "", "stop", "--timeout", "60s", s.sock)
	wantExit(t, holder, 128+15)
	s.wantStop(inContainer(t, command("stop", s.sock)), 0, "")
}

func TestStopRefusesAnotherUsersHolder(t *testing.T) {
	needStop(t)
	if os.Geteuid() != 0 {
		testenv.Skip(t, "needs root")
	}
	s := newScene(t)
	holder := testenv.Self("daemon", s.sock)
	s.serve(holder)
	freeze(t, holder)
	s.wantStop(s.self("solosock", "stop", "--kill", s.sock), exitFailure, fmt.Sprintf("pid %d cannot be examined: permission denied", holder.Process.Pid))
	wantUnsignalled(t, holder)
}

func TestStopRefusesAForeignServer(t *testing.T) {
	s := newScene(t, liveSocket)
	expect(t, exitFailure, "a process that does not hold the lock serves it", "stop", "--kill", s.sock)
	expect(t, exitFailure, "a process that does not hold the lock serves it", "run", "--replace", s.sock, "--", "true")
	if _, err := os.Lstat(s.sock + ".lock"); !testenv.Listening(s.sock) || !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the path was touched (%v)", err)
	}
}

func TestStopRefusesALockThatOnlyAChildHolds(t *testing.T) {
	needStop(t)
	s := newScene(t, orphanedLock)
	expect(t, exitFailure, "took the lock but does not hold it", "stop", "--kill", s.sock)
}
