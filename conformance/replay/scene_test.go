//go:build linux && (amd64 || arm64)

package replay

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

// A scene is one test's path, and the peers that it brings to it.
type scene struct {
	*testing.T
	troupe *troupe
	path   string
	lock   int // set by holdLock
}

func (tr *troupe) scene(t *testing.T) *scene {
	path, err := newPath()
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(filepath.Dir(path))) })
	return &scene{T: t, troupe: tr, path: path}
}

// An actor is an instance whose methods end the test on an error.
type actor struct {
	*stage.Instance
	*scene
	language string
}

func (s *scene) enter(language string) actor {
	s.Helper()
	in, err := s.troupe.take(language)
	check(s.T, err)
	s.Cleanup(func() {
		if s.Failed() {
			s.Logf("latest calls of %s: %v", language, in.Calls)
			check(s.T, in.Kill())
		}
		check(s.T, s.troupe.giveBack(language, in))
	})
	return actor{in, s, language}
}

func (a actor) begin(r peer.Request) {
	a.Helper()
	check(a.T, a.Begin(r))
}

// runTo pauses before the next call that is wanted.
func (a actor) runTo(wanted func(*stage.Call) bool) {
	a.Helper()
	check(a.T, a.RunUntil(wanted))
	if a.At == nil {
		a.Fatalf("it replied %s before the call that the test waits for", a.Reply)
	}
}

// pauseAt pauses before the main call of step.
func (a actor) pauseAt(step stage.Step) {
	a.Helper()
	a.runTo(func(c *stage.Call) bool { return c.Is(step) })
}

func (a actor) proceed() {
	a.Helper()
	check(a.T, a.Run())
}

func (a actor) fail(errno unix.Errno) {
	a.Helper()
	check(a.T, a.Fail(errno))
}

// An outcome is a reply's code and message. Success is the zero value.
type outcome struct{ code, message string }

// finish runs the request to its end, which must be want.
func (a actor) finish(want outcome) {
	a.Helper()
	check(a.T, a.Finish())
	if got := (outcome{a.Reply.Code, a.Reply.Message}); got != want || a.Reply.OK != (want == outcome{}) {
		a.Fatalf("%s ended with\n     %q\nwant %q", a.Reply.Op, got, want)
	}
}

// do makes a request that must succeed.
func (a actor) do(r peer.Request) {
	a.Helper()
	a.begin(r)
	a.finish(outcome{})
}

func (a actor) holdsNothing() {
	a.Helper()
	held, err := a.Descriptors()
	check(a.T, err)
	if len(held) > 0 {
		a.Fatalf("it still has open: %+v", held)
	}
}

// serves checks that a client reaches the peer called name.
func (s *scene) serves(name string) {
	s.Helper()
	if got, err := peer.Who(s.path); got != name {
		s.Fatalf("a client reached %q (%v), want %q", got, err, name)
	}
}

// startsAfresh checks that an instance can take the path, serve it and leave.
func (s *scene) startsAfresh(language string) {
	s.Helper()
	wasThere := s.occupant() != nil
	next := s.enter(language)
	next.do(peer.Open(s.path, "next"))
	if next.Reply.ReplacedStale != wasThere {
		s.Fatalf("the next start, in %s, has replacedStale %v", language, next.Reply.ReplacedStale)
	}
	s.serves("next")
	next.do(peer.Close())
	// Only a waiter clears away what another left in the queue.
	if s.exists(s.path + ".queue") {
		next.do(peer.WaitLock(s.path))
		next.do(peer.Unlock())
	}
	if entries, err := os.ReadDir(filepath.Dir(s.path)); err != nil || len(entries) != 1 || entries[0].Name() != "s.lock" {
		s.Fatalf("the directory holds %v (%v), want only the lock file", entries, err)
	}
}

// occupant returns what is at the path, or nil.
func (s *scene) occupant() fs.FileInfo {
	s.Helper()
	info, err := os.Lstat(s.path)
	if !errors.Is(err, fs.ErrNotExist) {
		check(s.T, err)
	}
	return info
}

// pin returns a test of whether the path still leads to the file that it does now.
// It keeps that file open, since ext4 would give its number to the next one.
func (s *scene) pin() (unchanged func() bool) {
	s.Helper()
	f, err := os.OpenFile(s.path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	check(s.T, err)
	s.Cleanup(func() { check(s.T, f.Close()) })
	info, err := f.Stat()
	check(s.T, err)
	return func() bool { return os.SameFile(info, s.occupant()) }
}

// leaveStale leaves what a killed instance would.
func (s *scene) leaveStale() {
	s.Helper()
	check(s.T, unix.Mknod(s.path, unix.S_IFSOCK|0o600, 0))
	check(s.T, os.WriteFile(s.path+".lock", []byte("solosock 1\npid=1\nhost=elsewhere\nsince=1\n"), 0o600))
}

// holdLock takes the lock as flock(1) would, writing no record.
func (s *scene) holdLock() {
	s.Helper()
	fd, err := unix.Open(s.path+".lock", unix.O_CREAT|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
	check(s.T, err)
	s.Cleanup(func() { check(s.T, unix.Close(fd)) })
	check(s.T, unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB))
	s.lock = fd
}

// listenForeign starts a server that knows nothing of the lock.
func (s *scene) listenForeign() {
	s.Helper()
	fd, err := bindForeign(s.path)
	check(s.T, err)
	s.Cleanup(func() { check(s.T, unix.Close(fd)) })
	check(s.T, unix.Listen(fd, unix.SOMAXCONN))
}

func bindForeign(path string) (fd int, err error) {
	if fd, err = unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err != nil {
		return -1, err
	}
	if err := errors.Join(unix.Fchmod(fd, 0o600), unix.Bind(fd, &unix.SockaddrUnix{Name: path})); err != nil {
		return -1, errors.Join(err, unix.Close(fd))
	}
	return fd, nil
}

func live(path string) outcome { return outcome{"live", path + " is in use by another process"} }

func notSocket(path string) outcome {
	return outcome{"not-socket", "refusing to remove " + path + ": not a socket (regular file)"}
}

// locked names the holder unless pid is 0.
func locked(path string, pid int) outcome {
	message := fmt.Sprintf("%s is in use by another instance (lock %[1]s.lock held)", path)
	if pid != 0 {
		host, _ := os.Hostname()
		message += fmt.Sprintf(": pid %d on %s", pid, host)
	}
	return outcome{"locked", message}
}
