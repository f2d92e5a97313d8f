//go:build linux || darwin || freebsd || netbsd || openbsd

package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/queue"
	"github.com/solosock/solosock/internal/testenv"
)

var must = testenv.Must

func TestMain(m *testing.M) {
	switch testenv.Role() {
	case "":
		goleak.VerifyTestMain(m)
	case "exit":
		_, _ = io.Copy(io.Discard, os.Stdin)
		code, _ := strconv.Atoi(os.Args[1])
		os.Exit(code)
	case "slow daemon":
		_, _ = io.Copy(io.Discard, os.Stdin)
		serve(os.Args[1])
	case "daemon with state":
		beDaemonWithState(os.Args[1], os.Args[2])
	case "client":
		// It is a real process that starts a daemon when stdin closes. That daemon ends
		// when descriptor 3 does.
		_, _ = io.Copy(io.Discard, os.Stdin)
		conn, err := DialOrStart(context.Background(), os.Args[1], func() (*exec.Cmd, error) {
			fmt.Println("started")
			cmd := testenv.Self("slow daemon", os.Args[1])
			cmd.ExtraFiles = []*os.File{os.NewFile(3, "lifeline")}
			return cmd, nil
		})
		if err != nil {
			panic(err)
		}
		fmt.Println(readPID(conn))
	}
}

// serve tells each client its pid, until descriptor 3 ends.
func serve(sock string) {
	ln, err := solosock.OpenListener(sock)
	if err != nil {
		panic(err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(3, "lifeline"))
		os.Exit(0)
	}()
	for {
		if conn, err := ln.Accept(); err == nil {
			_, _ = fmt.Fprintln(conn, os.Getpid())
			_ = conn.Close()
		}
	}
}

func readPID(conn net.Conn) int {
	defer conn.Close()
	line, _ := bufio.NewReader(conn).ReadString('\n')
	pid, _ := strconv.Atoi(strings.TrimSpace(line))
	return pid
}

// gate returns a file whose readers block until open is called or the test ends.
func gate(t *testing.T) (r *os.File, open func()) {
	r, w, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, func() { must(t, w.Close()) }
}

func setup(t *testing.T) (ctx context.Context, sock string) {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	t.Cleanup(cancel)
	return ctx, testenv.Dir(t) + "/s"
}

func TestFiftyClientsStartOneDaemon(t *testing.T) {
	_, sock := setup(t)
	start, fire := gate(t)
	lifeline, _ := gate(t)
	var outputs [50]strings.Builder
	var clients []*exec.Cmd
	for i := range outputs {
		cmd := testenv.Self("client", sock)
		cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = start, &outputs[i], os.Stderr, []*os.File{lifeline}
		clients = append(clients, testenv.Start(t, cmd))
	}
	fired := time.Now()
	fire()
	said := map[string]int{}
	for i, cmd := range clients {
		must(t, cmd.Wait())
		for _, word := range strings.Fields(outputs[i].String()) {
			said[word]++
		}
	}
	// A starved client can look stopped, and then another rightly takes its turn and starts a daemon too.
	mayRepeat := time.Since(fired) > queue.HungAfter
	conn, err := net.Dial("unix", sock)
	must(t, err)
	pid := readPID(conn)
	if len(said) != 2 || said["started"] != 1 && !mayRepeat || said[strconv.Itoa(pid)] != 50 {
		t.Errorf("the daemon is %d, and the clients said %v", pid, said)
	}
	if session, err := unix.Getsid(pid); session != pid {
		t.Errorf("the daemon %d is in session %d (%v)", pid, session, err)
	}
}

// The path is absent, then stale, then served by a socket whose queue is full, and
// then has room. Each stage begins only once the dialler has failed on the last.
func TestDialWaitsThroughEveryUnservedState(t *testing.T) {
	ctx, sock := setup(t)
	var fd int
	stages := []func(){
		func() { testenv.LeaveStale(t, sock) },
		func() {
			var err error
			fd, err = unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
			must(t, errors.Join(err, os.Remove(sock), unix.Bind(fd, &unix.SockaddrUnix{Name: sock}), unix.Listen(fd, 1)))
			testenv.Until(t, "the queue is full", func() bool { return !testenv.Listening(sock) })
		},
		func() { must(t, unix.Listen(fd, 100)) },
	}
	conn, err := (&call{sockPath: sock}).dial(ctx, func() error {
		stages[0]()
		stages = stages[1:]
		return nil
	})
	must(t, err)
	must(t, errors.Join(conn.Close(), unix.Close(fd)))
	if len(stages) != 0 {
		t.Errorf("connected with %d stages to go", len(stages))
	}
}

func TestDialGivesUpWithTheLastFailure(t *testing.T) {
	ctx, sock := setup(t)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_, err := (&call{sockPath: sock}).dial(ctx, func() error { cancel(); return nil })
	if !errors.Is(err, context.Canceled) || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestDialDoesNotWaitInVain(t *testing.T) {
	ctx, sock := setup(t)
	must(t, os.WriteFile(sock, nil, 0o600))
	must(t, unix.Mkfifo(sock+".fifo", 0o600))
	for path, want := range map[string]string{
		sock + ".fifo":                  "not a socket",
		sock:                            "not a socket",
		sock + "/s":                     "not a directory",
		"unix://" + sock:                "it is a URL",
		sock + strings.Repeat("x", 100): "bytes long",
	} {
		if _, err := Dial(ctx, path); err == nil || ctx.Err() != nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEarlyExitIsReportedWithItsStatus(t *testing.T) {
	for _, code := range []int{3, 0} {
		ctx, sock := setup(t)
		_, err := DialOrStart(ctx, sock, func() (*exec.Cmd, error) { return testenv.Self("exit", strconv.Itoa(code)), nil })
		var exit *exec.ExitError
		if !errors.As(err, &exit) || exit.ExitCode() != code || !strings.Contains(err.Error(), fmt.Sprint(" status ", code)) {
			t.Errorf("got %v, want exit status %d", err, code)
		}
	}
}

func TestFailureToStartIsReported(t *testing.T) {
	ctx, sock := setup(t)
	for want, daemon := range map[string]func() (*exec.Cmd, error){
		"no configuration":   func() (*exec.Cmd, error) { return nil, errors.New("no configuration") },
		"no such file":       func() (*exec.Cmd, error) { return exec.Command(sock + ".missing"), nil },
		"no command":         func() (*exec.Cmd, error) { return nil, nil },
		"no daemon function": nil,
	} {
		if _, err := DialOrStart(ctx, sock, daemon); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// A is draining: it holds the lock, and serves nothing. No start may come yet.
// A finishes, and the client starts B.
// C takes the lock ahead of B, and B exits for that.
// The client must wait for C, and not report B's exit.
func TestStartAndExitBothHeedTheLock(t *testing.T) {
	_, sock := setup(t)
	a, err := solosock.TryLock(sock)
	must(t, err)
	var c *solosock.Lock
	s := &call{sockPath: sock, command: func() (*exec.Cmd, error) {
		c, err = solosock.TryLock(sock)
		return testenv.Self("exit", "1"), err
	}}
	defer s.end()
	if err := s.step(); err != nil || s.daemon != nil {
		t.Fatalf("did not wait for the lock: %v", err)
	}
	must(t, a.Close())
	testenv.Until(t, "the exit is noticed", func() bool { must(t, s.step()); return !s.daemon.running() })
	must(t, s.step())
	must(t, c.Close())
	if err := s.step(); !errors.Is(err, s.daemon.exit) {
		t.Errorf("with the path free again, got %v", err)
	}
}

func TestClientWithNoStartLockStillWaitsForAHolder(t *testing.T) {
	_, sock := setup(t)
	must(t, os.Mkdir(sock+".start.lock", 0o700))
	holder, err := solosock.TryLock(sock)
	must(t, err)
	s := &call{sockPath: sock}
	must(t, s.step())
	must(t, holder.Close())
	if err := s.step(); err == nil || !strings.Contains(err.Error(), "s.start.lock") {
		t.Errorf("with nobody to wait for, got %v", err)
	}
}

// The daemon is started under the caller's context, and held before it opens.
// That context ends.
// The daemon is let go, and must still be there to serve.
func TestSlowDaemonIsNeverKilled(t *testing.T) {
	ctx, sock := setup(t)
	hold, release := gate(t)
	lifeline, _ := gate(t)
	short, cancel := context.WithCancel(ctx)
	var canceller sync.WaitGroup
	var cmd *exec.Cmd
	_, err := DialOrStart(short, sock, func() (*exec.Cmd, error) {
		self := testenv.Self("slow daemon", sock)
		cmd = exec.CommandContext(short, "/bin/sh", append([]string{"-c", `echo; exec "$@"`, "sh"}, self.Args...)...)
		cmd.Env, cmd.Stdin, cmd.ExtraFiles = self.Env, hold, []*os.File{lifeline}
		running, err := cmd.StdoutPipe()
		canceller.Go(func() {
			_, _ = running.Read(make([]byte, 1))
			cancel()
		})
		return cmd, err
	})
	canceller.Wait()
	cancel()
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	release()
	conn, err := Dial(ctx, sock)
	must(t, err)
	if pid := readPID(conn); pid != cmd.Process.Pid {
		t.Errorf("reached %d, want %d", pid, cmd.Process.Pid)
	}
	// Its reaper has to end before goleak looks.
	must(t, cmd.Process.Kill())
	testenv.Until(t, "it is reaped", func() bool { return unix.Kill(cmd.Process.Pid, 0) != nil })
}
