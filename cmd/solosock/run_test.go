//go:build linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/testenv"
)

// runScript starts a shell script under run, and waits for its first line. The script
// can block by reading descriptor 0, which stays open until finish or the test's end.
// It must use read: busybox's cat splices, and dies of SIGPIPE once stdout has no reader.
func runScript(t *testing.T, script string, args ...string) (wrapper *exec.Cmd, finish func()) {
	t.Helper()
	stdin, hold, err := os.Pipe()
	must(t, err)
	defer stdin.Close()
	finish = func() { _ = hold.Close() }
	t.Cleanup(finish)
	wrapper = command(append(append([]string{"run"}, args...), "--", "sh", "-c", script)...)
	wrapper.Stdin, wrapper.Stderr = stdin, os.Stderr
	out, err := wrapper.StdoutPipe()
	must(t, err)
	testenv.Start(t, wrapper)
	_, err = bufio.NewReader(out).ReadString('\n')
	must(t, err)
	return wrapper, finish
}

// wantExit checks how cmd ends, as a shell shows it: 128+N for signal N.
func wantExit(t *testing.T, cmd *exec.Cmd, code int) {
	t.Helper()
	err := cmd.Wait()
	got := cmd.ProcessState.ExitCode()
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		got = 128 + int(status.Signal())
	}
	if got != code {
		t.Errorf("ended with %v, want status %d", err, code)
	}
}

func TestRunPassesTheSocketAndTheStatus(t *testing.T) {
	sock := sockPath(t)
	testenv.LeaveStale(t, sock)
	script := `[ $LISTEN_PID = $$ ] && [ -S /proc/$$/fd/3 ] && echo $LISTEN_FDS $(stat -c %a "$1") "$2"; exit 7`
	expect(t, 7, "1 640 --wait\n", "run", "--mode", "640", sock, "--", "sh", "-c", script, "sh", sock, "--wait")
	if _, err := os.Lstat(sock); err == nil {
		t.Error("the socket was left behind")
	}
	expect(t, 128+9, "", "run", sock, "--", "sh", "-c", "kill -9 $$")
	testenv.WantFiles(t, filepath.Dir(sock), "s.lock")
	expect(t, 0, "[]", "run", "--no-bind", sock, "--", "sh", "-c", `[ ! -e "$0" ] && echo "[$LISTEN_FDS]"`, sock)
}

func TestRunWaitsItsTurn(t *testing.T) {
	sock := sockPath(t)
	holder, finish := runScript(t, "echo; read line", sock)
	expect(t, exitInUse, fmt.Sprint("pid ", holder.Process.Pid), "run", sock, "--", "true")

	interrupted := testenv.Start(t, command("run", "--wait", "10m", sock, "--", "true"))
	testenv.AwaitTicket(t, sock)
	must(t, interrupted.Process.Signal(syscall.SIGTERM))
	wantExit(t, interrupted, 128+15)
	if _, err := os.Lstat(sock + ".queue"); err == nil {
		t.Error("the interrupted waiter left its ticket")
	}
	expect(t, exitInUse, "gave up waiting", "run", "--wait", "1ms", sock, "--", "true")

	standby := testenv.Start(t, command("run", "--wait", "10m", sock, "--", "sh", "-c", "exit 5"))
	testenv.AwaitTicket(t, sock)
	finish()
	wantExit(t, standby, 5)
}

// The program forks a worker, and neither has bound yet.
// The wrapper is killed, which takes the program with it but not the worker.
// A second copy must be refused for as long as the worker lives.
func TestKilledWrapperLetsNoSecondCopyIn(t *testing.T) {
	sock := sockPath(t)
	wrapper, finish := runScript(t, "exec 5<&0; read line <&5 & echo; wait", "--no-bind", sock)
	must(t, wrapper.Process.Kill())
	_ = wrapper.Wait()
	expect(t, exitInUse, "in use by another instance", "run", "--no-bind", sock, "--", "true")
	finish()
	expect(t, 0, "", "run", "--wait", "60s", sock, "--", "true")
}

func TestSocketIsSparedForAProgramsSurvivingChild(t *testing.T) {
	sock := sockPath(t)
	wrapper, _ := runScript(t, "exec 5<&0; read line <&5 & echo", sock)
	wantExit(t, wrapper, 0)
	expect(t, exitInUse, "in use by another process", "run", sock, "--", "true")
}

func TestGunicornServesUnderRun(t *testing.T) {
	sock := sockPathAlone(t)
	// If it missed the socket, it would bind the second path, and not a TCP port.
	wrapper := testenv.Start(t, command("run", sock, "--", testenv.Program(t, "gunicorn"),
		"--bind", "unix:"+sock+".unused", "--timeout", "0", "wsgiref.simple_server:demo_app"))
	if got := testenv.Curl(t, sock); !strings.HasPrefix(got, "Hello world!") {
		t.Errorf("curl got %q", got)
	}
	must(t, wrapper.Process.Signal(syscall.SIGTERM))
	wantExit(t, wrapper, 0)
}

func TestSocatRestartsAfterAKill(t *testing.T) {
	sock := sockPath(t)
	socat := testenv.Program(t, "socat")
	for _, victim := range []string{"wrapper", "socat", "wrapper"} {
		// The shell notes socat's pid, and becomes it.
		wrapper, _ := runScript(t, fmt.Sprintf(`echo $$ >%s.pid; echo; exec %s UNIX-LISTEN:%[1]s,fork PIPE`, sock, socat),
			"--wait", "60s", "--no-bind", sock)
		testenv.Until(t, "socat listens", func() bool { return testenv.Listening(sock) })
		conn, err := net.Dial("unix", sock)
		must(t, err)
		_, err = io.WriteString(conn, "ping\n")
		must(t, err)
		if echo, err := bufio.NewReader(conn).ReadString('\n'); echo != "ping\n" {
			t.Fatalf("got %q (%v)", echo, err)
		}
		must(t, conn.Close())

		pid := wrapper.Process.Pid
		if victim == "socat" {
			text, err := os.ReadFile(sock + ".pid")
			must(t, err)
			pid, err = strconv.Atoi(strings.TrimSpace(string(text)))
			must(t, err)
		}
		must(t, syscall.Kill(pid, syscall.SIGKILL))
		_ = wrapper.Wait()
	}
	testenv.Until(t, "only a stale socket is left", func() bool {
		st, _ := solosock.Inspect(sock)
		return st.Socket == solosock.SocketStale
	})
}
