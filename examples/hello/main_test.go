//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/testenv"
)

var must = testenv.Must

func TestMain(m *testing.M) { testenv.Main(m, main) }

func greeting(cmd *exec.Cmd) string { return fmt.Sprintf("hello from pid %d\n", cmd.Process.Pid) }

// The README's tour: start, curl, start a second, kill -9 the first, start again.
func TestTour(t *testing.T) {
	dir := testenv.Dir(t)
	t.Setenv("XDG_RUNTIME_DIR", dir)
	sock := dir + "/hello/hello.sock"
	first := testenv.Start(t, testenv.Self("hello"))
	if got := testenv.Curl(t, sock); got != greeting(first) {
		t.Errorf("curl got %q", got)
	}
	out, err := testenv.Self("hello").CombinedOutput()
	if want := fmt.Sprintf("held): pid %d on ", first.Process.Pid); err == nil || !strings.Contains(string(out), want) {
		t.Errorf("a second one said %q (%v)", out, err)
	}
	if exec.Command(testenv.Program(t, "flock"), "-n", sock+".lock", "true").Run() == nil {
		t.Error("flock(1) got the lock")
	}

	must(t, first.Process.Kill())
	_ = first.Wait()
	var said strings.Builder
	second := testenv.Self("hello")
	second.Stdout = &said
	testenv.Start(t, second)
	if got := testenv.Curl(t, sock); got != greeting(second) {
		t.Errorf("curl got %q", got)
	}
	must(t, second.Process.Signal(syscall.SIGTERM))
	must(t, second.Wait())
	if !strings.Contains(said.String(), "replaced a stale socket") || !strings.Contains(said.String(), "curl --unix-socket '"+sock) {
		t.Errorf("it said %q", &said)
	}
}

func TestFlagErrorsAreEscaped(t *testing.T) {
	out, _ := testenv.Self("hello", "-\x1b[2J").CombinedOutput()
	if !strings.Contains(string(out), `not defined: -\x1b[2J`) {
		t.Errorf("it said %q", out)
	}
}

func TestSuggestedCommandWorksInAShell(t *testing.T) {
	testenv.Program(t, "curl")
	daemon := testenv.Self("hello", "--", "-it's a $x \x9b\u202e")
	daemon.Dir = testenv.Dir(t)
	out, err := daemon.StdoutPipe()
	must(t, err)
	testenv.Start(t, daemon)
	lines := bufio.NewScanner(out)
	lines.Scan()
	lines.Scan()
	if strings.Contains(lines.Text(), "\x9b") || strings.Contains(lines.Text(), "\u202e") {
		t.Errorf("%q is not escaped", lines.Text())
	}
	sh := exec.Command("sh", "-c", lines.Text())
	sh.Dir, sh.Env = daemon.Dir, append(os.Environ(), "no_proxy=*")
	if got, err := sh.Output(); string(got) != greeting(daemon) {
		t.Errorf("%q got %q (%v)", lines.Text(), got, err)
	}
}

func TestSystemdSocketActivate(t *testing.T) {
	sock := testenv.Dir(t) + "/s"
	self := testenv.Self("hello", sock)
	cmd := exec.Command(testenv.Program(t, "systemd-socket-activate"), append([]string{"-l", sock, "-E", "SOLOSOCK_TEST_ROLE", "-E", "GORACE"}, self.Args...)...)
	cmd.Env = self.Env
	testenv.Start(t, cmd)
	if got := testenv.Curl(t, sock); got != greeting(cmd) {
		t.Errorf("curl got %q", got)
	}
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	must(t, cmd.Wait())
	if _, err := os.Lstat(sock); err != nil {
		t.Errorf("the manager's socket was removed: %v", err)
	}
}

// get returns the pid that answers one request.
func get(sock string) (pid int, err error) {
	conn, err := net.Dial("unix", sock)
	if err != nil {
		return 0, err
	}
	return request(conn)
}

func request(conn net.Conn) (pid int, err error) {
	defer conn.Close()
	if _, err := io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n"); err != nil {
		return 0, err
	}
	reply, err := io.ReadAll(conn)
	if err != nil {
		return 0, err
	}
	_, body, _ := strings.Cut(string(reply), "\r\n\r\n")
	_, err = fmt.Sscanf(body, "hello from pid %d", &pid)
	return pid, err
}

// managedSocket is not Listener.File, whose result exec would set to blocking each time.
func managedSocket(t *testing.T, sock string) *os.File {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(t, errors.Join(err, syscall.Bind(fd, &syscall.SockaddrUnix{Name: sock}), syscall.Listen(fd, 128)))
	socket := os.NewFile(uintptr(fd), sock)
	t.Cleanup(func() { _ = socket.Close() })
	return socket
}

// halfRequest returns once the daemon has accepted a connection that it cannot answer
// yet, which a later request's answer proves.
func halfRequest(t *testing.T, sock string) (finish func()) {
	conn, err := net.Dial("unix", sock)
	must(t, err)
	_, err = get(sock)
	must(t, err)
	return func() {
		_, err := request(conn)
		must(t, err)
	}
}

// A client is connected, and has sent nothing.
// The daemon is told to stop, and removes its socket.
// It is told again, as by a second replacement.
// It must still hold the lock, and must still answer that client.
func TestLockIsKeptThroughTheDrain(t *testing.T) {
	sock := testenv.Dir(t) + "/s"
	daemon := testenv.Start(t, testenv.Self("hello", sock))
	testenv.Until(t, "it listens", func() bool { return testenv.Listening(sock) })
	finish := halfRequest(t, sock)
	must(t, daemon.Process.Signal(syscall.SIGTERM))
	testenv.Until(t, "the socket is gone", func() bool { _, err := os.Lstat(sock); return err != nil })
	must(t, daemon.Process.Signal(syscall.SIGTERM))
	if _, err := solosock.TryLock(sock); !errors.Is(err, solosock.ErrInUse) {
		t.Errorf("a successor got %v", err)
	}
	finish()
	must(t, daemon.Wait())
}

func TestClientsAreToldNotToKeepAConnection(t *testing.T) {
	sock := testenv.Dir(t) + "/s"
	testenv.Start(t, testenv.Self("hello", sock))
	testenv.Until(t, "it listens", func() bool { return testenv.Listening(sock) })
	conn, err := net.Dial("unix", sock)
	must(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
	must(t, err)
	if reply, err := io.ReadAll(conn); !strings.Contains(string(reply), "Connection: close") {
		t.Errorf("got %q (%v)", reply, err)
	}
}

// The test is the manager. Each successor is started, with the socket, while its
// predecessor still serves; only the lock keeps it from accepting. A client that
// hears from an instance which has not been let in, or from one that has been
// succeeded, has seen two at once.
func TestHundredRestartsUnderActivation(t *testing.T) {
	sock := testenv.Dir(t) + "/s"
	socket := managedSocket(t, sock)

	var generation sync.Map // of each pid that has been let in
	var requests atomic.Int64
	var stop atomic.Bool
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop.Store(true)
	client := func() {
		for newest := 0; !stop.Load(); requests.Add(1) {
			pid, err := get(sock)
			n, ok := generation.Load(pid)
			if err != nil || !ok || n.(int) < newest {
				t.Errorf("after generation %d, pid %d of generation %v answered (%v)", newest, pid, n, err)
				return
			}
			newest = n.(int)
		}
	}

	var current *exec.Cmd
	for n := range 1 + testenv.Rounds(100, 5) {
		next := testenv.Activate(testenv.Self("hello", "-wait", "60s", sock), socket)
		next.Stderr = os.Stderr
		out, err := next.StdoutPipe()
		must(t, err)
		testenv.Start(t, next)
		if n == 0 {
			generation.Store(next.Process.Pid, n)
			clients.Go(client)
			clients.Go(client)
		} else {
			testenv.AwaitTicket(t, sock)
			// The predecessor cannot exit before finish, so nobody is let in until then.
			finish := halfRequest(t, sock)
			must(t, current.Process.Signal(syscall.SIGTERM))
			if st, _ := solosock.Inspect(sock); st.Owner == nil || st.Owner.PID != current.Process.Pid {
				t.Fatalf("while pid %d drains, the owner is %+v", current.Process.Pid, st.Owner)
			}
			generation.Store(next.Process.Pid, n)
			finish()
			must(t, current.Wait())
		}
		_, err = bufio.NewReader(out).ReadString('\n')
		must(t, err)
		current = next
	}
	if pid, err := get(sock); pid != current.Process.Pid {
		t.Errorf("at the end, pid %d answered (%v)", pid, err)
	}
	t.Logf("%d requests", requests.Load())
}
