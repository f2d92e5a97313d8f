//go:build linux || darwin || freebsd || netbsd || openbsd

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/testenv"
)

var must = testenv.Must

func TestMain(m *testing.M) {
	switch testenv.Role() {
	case "daemon":
		daemon(os.Args[1])
	case "activated":
		if err := serveActivated(os.Args[1], os.Args[2]); err != nil {
			log.Fatal(err)
		}
	default:
		testenv.Main(m, main)
	}
}

// serveActivated tells each client at descriptor 3 its name, until it gets a TERM. It fails
// if marker exists, which shows that another copy is running.
func serveActivated(name, marker string) error {
	term := make(chan os.Signal, 1)
	signal.Notify(term, syscall.SIGTERM)
	socket := os.NewFile(3, "")
	defer socket.Close()
	ln, err := net.FileListener(socket)
	if err := errors.Join(err, os.Mkdir(marker, 0o700)); err != nil {
		return err
	}
	go func() {
		<-term
		if name == "shutdown" {
			_ = syscall.Shutdown(3, syscall.SHUT_RDWR)
		}
		_ = ln.Close()
	}()
	for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
		_, _ = io.WriteString(conn, name)
		_ = conn.Close()
	}
	return os.Remove(marker)
}

// daemon is a real start. It serves until its input ends, or exits as the command would.
func daemon(sock string) {
	ln, err := solosock.OpenListener(sock)
	if err != nil {
		fmt.Println(err)
		os.Exit(classify(err).code)
	}
	defer ln.Close()
	fmt.Println("serving")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func command(args ...string) *exec.Cmd { return testenv.Self("solosock", args...) }

func sockPath(t *testing.T) string {
	t.Parallel()
	return sockPathAlone(t)
}

// sockPathAlone is for a test that starts gunicorn. On an emulated machine that can take
// more than testenv.Patience, if other tests run beside it.
func sockPathAlone(t *testing.T) string { return testenv.Dir(t) + "/s" }

// expect runs the command, and checks its exit code and that it says text.
func expect(t *testing.T, code int, text string, args ...string) string {
	t.Helper()
	cmd := command(args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code || !strings.Contains(string(out), text) {
		t.Fatalf("%q said %q (%v), want %q and exit code %d", args, out, err, text, code)
	}
	return string(out)
}

func wantNothingBeside(t *testing.T, sock string) {
	t.Helper()
	if left, _ := filepath.Glob(sock + ".*"); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	expect(t, 0, "Exit codes:", "--help")
	expect(t, 0, "needs no wrapper", "run", "--help")
	expect(t, 0, "solosock "+version(), "--version")
}

func TestBadArgumentsGetOneLine(t *testing.T) {
	sock := sockPath(t)
	for line, want := range map[string]string{
		"":                                      "missing subcommand",
		"stat":                                  `unknown subcommand "stat"`,
		"status":                                "missing PATH",
		"status PATH extra":                     `unexpected argument "extra"`,
		"status --jsn PATH":                     "not defined: --jsn",
		"status unix://PATH":                    "give the plain path",
		"clean @x":                              "abstract socket",
		"wait --timeout 5 PATH":                 "such as 30s",
		"wait PATH --timeout":                   "needs an argument: --timeout",
		"run PATH true":                         "PATH -- COMMAND",
		"run --bogus PATH":                      "not defined: --bogus",
		"run -- true":                           "missing PATH",
		"run --wait -1s PATH -- true":           "positive duration",
		"run --mode rw PATH -- true":            "octal mode",
		"run --mode 0400 PATH -- true":          "needs write permission",
		"run --group no-such PATH -- true":      "no such group",
		"run --no-bind --mode 600 PATH -- true": "no effect with --no-bind",
		"run PATH/missing/s -- true":            "does not exist",
	} {
		out := expect(t, exitUsage, want, strings.Fields(strings.ReplaceAll(line, "PATH", sock))...)
		if strings.Count(out, "\n") != 1 {
			t.Errorf("%s: said %q", line, out)
		}
	}
	expect(t, exitNotFound, "not found", "run", sock, "--", "no-such-program")
	expect(t, exitCannotRun, "is a directory", "run", sock, "--", filepath.Dir(sock))
	wantNothingBeside(t, sock)
}

func TestOutputIsOnlyText(t *testing.T) {
	sock := sockPath(t)
	const odd, shown = "\x9b\u202e", `\x9b\u202e` // a path may hold these
	expect(t, exitUsage, `not defined: --\x1b[2J\nx`, "status", "--\x1b[2J\nx", sock)
	expect(t, exitUsage, `syntax: ---\x1b (`, "clean", "---\x1b")
	expect(t, exitUsage, `value "1 -s" for flag --timeout`, "wait", "--timeout", "1 -s", sock)
	expect(t, exitNotFound, `stat /no/\x1b[2J:`, "run", sock, "--", "/no/\x1b[2J")
	expect(t, 0, "path:     "+sock+shown+"\n", "status", sock+odd)
	expect(t, 0, `"path":"`+sock+`\u202e"`, "status", "--json", sock+"\u202e")
	expect(t, 0, "remove at "+sock+shown+"\n", "clean", sock+odd)
	expect(t, exitTimeout, sock+shown, "wait", "--timeout", "1ms", sock+odd)
	must(t, os.WriteFile(sock+".lock", []byte("solosock 1\npid=7\nhost=\x1b\u202e\n"), 0o600))
	expect(t, 0, `pid 7 on \x1b\u202e`, "status", sock)
}

func TestStatus(t *testing.T) {
	sock := sockPath(t)
	expect(t, 0, "socket:   absent", "status", sock)
	expect(t, 0, "The path is free", "status", sock)
	expect(t, 0, "directory cannot be used: no such file", "status", sock+"/s")
	expect(t, 0, "too long", "status", sock+strings.Repeat("x", 100))
	testenv.LeaveStale(t, sock)
	expect(t, 0, "socket:   stale", "status", sock)
	wantNothingBeside(t, sock)

	before := time.Now().Truncate(time.Second)
	ln, err := solosock.OpenListener(sock)
	must(t, err)
	defer ln.Close()
	standby := testenv.Start(t, command("run", "--wait", "10m", sock, "--", "true"))
	var r report
	testenv.Until(t, "status shows the standby", func() bool {
		must(t, json.Unmarshal([]byte(expect(t, 0, "", "status", sock, "--json")), &r))
		return r.Waiters > 0
	})
	if r.Socket != "live" || r.Lock != "held" || r.Owner.PID != os.Getpid() || r.Owner.Since.Before(before) ||
		r.Waiters != 1 || r.WaiterPIDs[0] != standby.Process.Pid {
		t.Errorf("got %+v, owned by %+v", r, r.Owner)
	}
	expect(t, 0, fmt.Sprintf("owner:    pid %d on ", os.Getpid()), "status", sock)
}

func TestWait(t *testing.T) {
	sock := sockPath(t)
	expect(t, exitTimeout, "was not served", "wait", "--timeout", "1ms", sock)
	waiting := testenv.Start(t, command("wait", sock))
	testenv.Foreign(t, sock)
	must(t, waiting.Wait())
}

func TestCleanRemovesOnlyAStaleSocket(t *testing.T) {
	sock := sockPath(t)
	expect(t, 0, "nothing to remove", "clean", sock)
	must(t, os.WriteFile(sock, nil, 0o600))
	expect(t, exitFailure, "not a socket", "clean", sock)
	must(t, os.Remove(sock))
	live := testenv.Foreign(t, sock)
	expect(t, exitInUse, "in use by another process", "clean", sock)
	expect(t, exitInUse, "in use by another process", "run", "--no-bind", sock, "--", "true")
	if !testenv.Listening(sock) {
		t.Fatal("the live socket is gone")
	}
	must(t, errors.Join(live.Close(), os.Remove(sock)))

	testenv.LeaveStale(t, sock)
	lock, err := solosock.TryLock(sock)
	must(t, err)
	expect(t, exitInUse, "in use by another instance", "clean", sock)
	must(t, lock.Close())
	expect(t, 0, "removed the stale socket", "clean", sock)
	if _, err := os.Lstat(sock); err == nil {
		t.Error("the stale socket is still there")
	}
}

func TestCleanAsRootLeavesTheLockFileToTheDaemonsUser(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Skip(t, "needs root")
	}
	const user = 65534
	t.Setenv("SUDO_UID", fmt.Sprint(user))
	for _, owned := range []string{"/s", "/.", "nothing"} {
		dir := testenv.Dir(t)
		testenv.LeaveStale(t, dir+"/s")
		if owned == "nothing" {
			must(t, os.Chmod(dir, 0o777|os.ModeSticky))
		} else {
			must(t, os.Lchown(dir+owned, user, user))
		}
		expect(t, 0, "removed", "clean", dir+"/s")
		if uid, _ := ownerOf(dir + "/s.lock"); uid != user {
			t.Errorf("with %s the user's, the lock file is uid %d's", owned, uid)
		}
	}
}
