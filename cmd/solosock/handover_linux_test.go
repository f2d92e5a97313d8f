package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/testenv"
)

// activated starts run on a program that takes its socket from it.
func activated(t *testing.T, name, sock string, flags ...string) *exec.Cmd {
	t.Helper()
	cmd := command(append([]string{"run"}, flags...)...)
	cmd.Args = append(cmd.Args, sock, "--", "env", "SOLOSOCK_TEST_ROLE=activated", cmd.Path, name, sock+"-running")
	cmd.Stderr = os.Stderr
	return testenv.Start(t, cmd)
}

// call returns the whole answer to request, which may be empty.
func call(sock, request string) (string, error) {
	conn, err := net.Dial("unix", sock)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(testenv.Patience))
	if request != "" {
		_, _ = io.WriteString(conn, request) // a failure shows in the read
	}
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

func awaitAnswer(t *testing.T, sock, request, want string) {
	t.Helper()
	testenv.Until(t, want+" answers", func() bool { got, _ := call(sock, request); return strings.Contains(got, want) })
}

// keepBusy has three clients call until it is told to finish. No call may fail.
func keepBusy(t *testing.T, sock, request string) (finish func()) {
	var done atomic.Bool
	var clients sync.WaitGroup
	for range 3 {
		clients.Go(func() {
			for !done.Load() {
				if answer, err := call(sock, request); answer == "" || err != nil {
					t.Errorf("a client got %q (%v)", answer, err)
					return
				}
			}
		})
	}
	return func() { done.Store(true); clients.Wait() }
}

// handedToStoppedHeir leaves the socket with an heir that seems to have stopped age ago.
// The ticket's time is kept there, so the state lasts however slowly the test runs.
func handedToStoppedHeir(age time.Duration) step {
	return func(s *scene) {
		ln, err := solosock.OpenListener(s.sock)
		must(s, err)
		heir := testenv.Start(s, command("run", "--wait", "10m", s.sock, "--", "true"))
		testenv.AwaitHeir(s, s.sock)
		freeze(s.T, heir)
		tickets, _ := filepath.Glob(s.dir + "/*.queue/t.*")
		touch := func(age time.Duration) { _ = os.Chtimes(tickets[0], time.Time{}, time.Now().Add(-age)) }
		touch(0)
		must(s, ln.Close())
		touch(age)
		for _, name := range []string{s.sock, theLock(s), s.sock + ".queue", tickets[0]} {
			s.give(name)
		}
		go func() {
			for ; s.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
				touch(age)
			}
		}()
	}
}

func TestRunReplaceFailsNoRequest(t *testing.T) {
	sock := sockPath(t)
	needStop(t)
	old := activated(t, "v0", sock, "--replace") // nobody holds yet
	awaitAnswer(t, sock, "", "v0")
	standby := activated(t, "standby", sock, "--wait", "10m")
	testenv.AwaitHeir(t, sock)
	defer keepBusy(t, sock, "")()
	for i := range 8 {
		name := fmt.Sprint("v", i+1)
		next := activated(t, name, sock, "--replace")
		wantExit(t, old, 0)
		awaitAnswer(t, sock, "", name)
		old = next
	}
	expect(t, 0, fmt.Sprintf("heir:     pid %d\n", standby.Process.Pid), "status", sock)
	expect(t, 0, "", "stop", "--timeout", "60s", sock)
	awaitAnswer(t, sock, "", "standby")
}

func TestRunReplacesGunicornWithNoFailedRequest(t *testing.T) {
	sock := sockPathAlone(t)
	needStop(t)
	const request = "GET / HTTP/1.0\r\n\r\n"
	start := func(version string) *exec.Cmd {
		// If it missed the socket, it would bind the second path, and not a TCP port.
		return testenv.Start(t, command("run", "--replace", sock, "--", testenv.Program(t, "gunicorn"), "--bind", "unix:"+sock+".unused",
			"--timeout", "0", "--env", "APP_VERSION="+version, "--chdir", filepath.Dir(sock), "app:app"))
	}
	app := "import os\ndef app(env, start):\n  start('200 OK', [])\n  return [os.environ['APP_VERSION'].encode()]\n"
	must(t, os.WriteFile(filepath.Dir(sock)+"/app.py", []byte(app), 0o600))
	old := start("first")
	awaitAnswer(t, sock, request, "first")
	next := func() *exec.Cmd {
		defer keepBusy(t, sock, request)()
		next := start("second")
		wantExit(t, old, 0)
		awaitAnswer(t, sock, request, "second")
		return next
	}()
	expect(t, 0, "", "stop", "--timeout", "60s", sock)
	wantExit(t, next, 0)
}

func TestSocketThatWasShutDownIsNotHandedOver(t *testing.T) {
	sock := sockPath(t)
	needStop(t)
	activated(t, "shutdown", sock)
	awaitAnswer(t, sock, "", "shutdown")
	activated(t, "next", sock, "--replace")
	awaitAnswer(t, sock, "", "next")
}

// The program leaves an orphaned grandchild, which has the socket but not the lock.
// An heir is ready, and the program ends.
// The heir must not start while the grandchild lives.
func TestSocketIsNotHandedOverWhileADescendantHasIt(t *testing.T) {
	sock := sockPath(t)
	script := `exec 5<&0; ` + testenv.Program(t, "bash") + ` -c 'exec 20<&-; read line <&5 &'; echo; exec sleep 600`
	wrapper, finish := runScript(t, script, sock)
	heir := testenv.Start(t, command("run", "--wait", "10m", sock, "--", "sh", "-c", `[ -e "$0" ]`, sock+"-gone"))
	testenv.AwaitHeir(t, sock)
	must(t, wrapper.Process.Signal(syscall.SIGTERM))
	wantExit(t, wrapper, 128+15)
	expect(t, exitInUse, "gave up waiting", "run", "--wait", "1s", sock, "--", "true")
	must(t, os.WriteFile(sock+"-gone", nil, 0o600))
	finish()
	wantExit(t, heir, 0)
}

func TestDescendantWithoutTheSocketDoesNotPreventAHandover(t *testing.T) {
	sock := sockPath(t)
	needStop(t)
	runScript(t, "exec 5<&0; (exec 3<&-; echo; read line <&5) & wait", sock)
	queued, err := net.Dial("unix", sock)
	must(t, err)
	defer queued.Close()
	activated(t, "next", sock, "--replace")
	if answer, err := io.ReadAll(queued); string(answer) != "next" {
		t.Errorf("the queued client got %q (%v)", answer, err)
	}
}

func TestReplacementThatWouldFailStopsNobody(t *testing.T) {
	needStop(t)
	s := newScene(t)
	holder := s.self("daemon", s.sock)
	s.serve(holder)
	freeze(t, holder)
	for i, tc := range []struct {
		text string
		mode os.FileMode
		code int
		want string
	}{
		{"#!/bin/sh\n", 0o600, exitCannotRun, "permission denied"},
		{"echo\n", 0o700, exitCannotRun, "exec format error"},
		{"#!/no/such\n", 0o700, exitNotFound, "its interpreter"},
		{"#!/bin/sh\r\n", 0o700, exitNotFound, `/bin/sh\r`},
		{"#!/usr/bin/env no-such-program\n", 0o700, exitNotFound, "no-such-program"},
	} {
		program := fmt.Sprint(s.dir, "/program", i)
		must(t, os.WriteFile(program, []byte(tc.text), tc.mode))
		expect(t, tc.code, tc.want, "run", "--replace", "--wait", "1s", s.sock, "--", program)
	}
	expect(t, exitNotFound, "not found", "run", "--replace", "--wait", "1s", s.sock, "--", "no-such-program")
	expect(t, exitUsage, "needs write permission", "run", "--replace", "--wait", "1s", "--mode", "0400", s.sock, "--", "true")
	s.wantStop(s.self("solosock", "run", "--replace", "--wait", "1s", "--group", "54321", s.sock, "--", "true"), exitFailure, "not a member of group 54321")
	expect(t, exitInUse, "gave up waiting", "run", "--replace", "--wait", "1ns", s.sock, "--", "true")
	wantUnsignalled(t, holder)
	expect(t, exitInUse, "gave up waiting", "run", "--replace", "--wait", "50ms", s.sock, "--", "true")
}

func TestReplaceWithNoBindLeavesThePathToTheProgram(t *testing.T) {
	sock := sockPath(t)
	needStop(t)
	wrapper, _ := runScript(t, "echo; read line", sock)
	expect(t, 0, "[]", "run", "--replace", "--no-bind", sock, "--", "sh", "-c", `[ ! -e "$0" ] && echo "[$LISTEN_FDS]"`, sock)
	wantExit(t, wrapper, 128+15)
}

// The holder hands the socket to an heir that is stopped, and releases the lock.
// A client queues, and then clean and wait run.
// The heir resumes, and must serve that client.
func TestCleanAndWaitDoNotHarmAHandover(t *testing.T) {
	sock := sockPath(t)
	ln, err := solosock.OpenListener(sock)
	must(t, err)
	heir := activated(t, "heir", sock, "--wait", "10m")
	testenv.AwaitHeir(t, sock)
	freeze(t, heir)
	tickets, _ := filepath.Glob(sock + ".queue/t.*")
	must(t, os.Chtimes(tickets[0], time.Time{}, time.Now()))
	must(t, ln.Close())
	queued, err := net.Dial("unix", sock)
	must(t, err)
	defer queued.Close()
	expect(t, exitInUse, "in use", "clean", sock)
	expect(t, 0, "", "wait", sock)
	must(t, heir.Process.Signal(syscall.SIGCONT))
	if answer, err := io.ReadAll(queued); string(answer) != "heir" {
		t.Errorf("the queued client got %q (%v)", answer, err)
	}
}

func TestStatusShowsTheVersionAndTheHeir(t *testing.T) {
	sock := sockPath(t)
	ln, err := solosock.OpenListener(sock, solosock.WithVersion("1.4 \u202e"))
	must(t, err)
	defer ln.Close()
	expect(t, 0, "version:  1.4 \\u202e\n", "status", sock)
	expect(t, 0, `"heir":null`, "status", "--json", sock)
	heir := testenv.Start(t, command("run", "--wait", "10m", sock, "--", "true"))
	testenv.AwaitHeir(t, sock)
	var r report
	must(t, json.Unmarshal([]byte(expect(t, 0, "", "status", "--json", sock)), &r))
	if r.Owner.Version != "1.4 \u202e" || r.Heir == nil || *r.Heir != heir.Process.Pid {
		t.Errorf("got %+v, owned by %+v", r, r.Owner)
	}
	must(t, os.WriteFile(sock+"2.lock", []byte("solosock 1\npid=7\nversion=\x1b[2J\n"), 0o600))
	expect(t, 0, `version:  \x1b[2J`, "status", sock+"2")
}
