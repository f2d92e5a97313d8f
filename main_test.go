package solosock

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/solosock/solosock/internal/sys"
	"github.com/solosock/solosock/internal/testenv"
)

// The tests here are those that need Go's own runtime or a staged system call.
// What any implementation must do as seen from outside is in conformance/.

func TestMain(m *testing.M) {
	if role := testenv.Role(); role != "" {
		play(role, os.Args[1])
	}
	goleak.VerifyTestMain(m)
}

// play is a child's main: it does its part, says so, and stays until stdin closes.
func play(role, sock string) {
	var err error
	switch role {
	case "lock":
		_, err = TryLock(sock)
	case "listen and spawn":
		if _, err = OpenListener(sock); err == nil {
			grandchild := testenv.Self("idle", sock)
			grandchild.Stdin, grandchild.Stdout = os.Stdin, os.Stdout
			err = grandchild.Start()
		}
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

type child struct {
	*exec.Cmd
	out *bufio.Reader
}

// spawn starts a child and waits until it is ready. Its stdin outlives it, for the
// sake of its own children.
func spawn(t *testing.T, role, sock string) *child {
	t.Helper()
	stdin, keepAlive, err := os.Pipe()
	must(t, err)
	c := &child{Cmd: testenv.Self(role, sock)}
	c.Stdin = stdin
	out, err := c.StdoutPipe()
	must(t, err)
	c.out = bufio.NewReader(out)
	must(t, c.Start())
	must(t, stdin.Close())
	t.Cleanup(func() {
		c.kill()
		_ = keepAlive.Close()
	})
	c.awaitReady(t)
	return c
}

func (c *child) awaitReady(t *testing.T) {
	t.Helper()
	if line, err := c.out.ReadString('\n'); line != "ready\n" {
		t.Fatalf("child said %q (%v)", line, err)
	}
}

func (c *child) kill() {
	_ = c.Process.Kill()
	_ = c.Wait()
}

var (
	must      = testenv.Must
	wantFiles = testenv.WantFiles
)

func sockPath(t *testing.T) string { return filepath.Join(testenv.Dir(t), "s.sock") }

func mustOpen(t *testing.T, sock string, opts ...Option) *Listener {
	t.Helper()
	testenv.NeedSockets(t)
	ln, err := OpenListener(sock, opts...)
	must(t, err)
	t.Cleanup(func() { _ = ln.Close() })
	return ln
}

func mustLock(t *testing.T, sock string) *Lock {
	t.Helper()
	lock, err := TryLock(sock)
	must(t, err)
	t.Cleanup(func() { _ = lock.Close() })
	return lock
}

// wantRefusal checks err's code and its message, in which PATH stands for sock, and
// returns the owner that it names.
func wantRefusal(t *testing.T, err error, code Code, sock, message string) *Owner {
	t.Helper()
	var e *Error
	if !errors.As(err, &e) || e.Code != code || e.Path != sock {
		t.Fatalf("got %#v (%[1]v), want a %s refusal of %s", err, code, sock)
	}
	if want := strings.ReplaceAll(message, "PATH", sock); err.Error() != want {
		t.Fatalf("got  %s\nwant %s", err, want)
	}
	return e.Owner
}

func lockedBy(pid int) string {
	message := fmt.Sprintf("PATH is in use by another instance (lock PATH.lock held): pid %d on %s", pid, sys.Hostname())
	if pid == os.Getpid() {
		message += " (this process)"
	}
	return message
}

type server interface {
	net.Listener
	SetDeadline(time.Time) error
}

// wantReachable checks that dialling sock leads to ln.
func wantReachable(t *testing.T, sock string, ln server) {
	t.Helper()
	client, err := net.Dial("unix", sock)
	must(t, err)
	must(t, ln.SetDeadline(time.Now().Add(testenv.Patience)))
	conn, err := ln.Accept()
	must(t, err)
	must(t, errors.Join(conn.Close(), client.Close()))
}

func wantUnlocked(t *testing.T, sock string) {
	t.Helper()
	must(t, mustLock(t, sock).Close())
}

func content(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	must(t, err)
	return string(data)
}
