//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

// checkDescriptors returns a function that fails the test if more descriptors or
// goroutines exist by then. The collector is off meanwhile, since it would close a
// leaked os.File and hide it.
func checkDescriptors(t *testing.T) (done func()) {
	t.Helper()
	must(t, foreign(t, sockPath(t)).Close()) // the runtime opens its poller on first use
	count := func() (n int) {
		for fd := range uintptr(1024) {
			if _, err := unix.FcntlInt(fd, unix.F_GETFD, 0); err == nil {
				n++
			}
		}
		return n
	}
	percent := debug.SetGCPercent(-1)
	before, running := count(), goleak.IgnoreCurrent()
	return func() {
		t.Helper()
		if after := count(); after > before {
			t.Errorf("%d descriptors leaked", after-before)
		}
		debug.SetGCPercent(percent)
		goleak.VerifyNone(t, running)
	}
}

func TestTenThousandCyclesLeakNothing(t *testing.T) {
	sock := sockPath(t)
	defer checkDescriptors(t)()
	for range 10_000 {
		ln, err := OpenListener(sock)
		must(t, err)
		must(t, ln.Close())
	}
}

func TestRefusalsLeakNothing(t *testing.T) {
	locked, live, plain := sockPath(t), sockPath(t), sockPath(t)
	mustLock(t, locked)
	foreign(t, live)
	must(t, os.WriteFile(plain, nil, 0o600))
	defer checkDescriptors(t)()
	for _, sock := range []string{locked, live, plain, plain + "/s"} {
		if _, err := OpenListener(sock); err == nil {
			t.Errorf("opened %s", sock)
		}
		_, err := Inspect(sock)
		must(t, err)
	}
}

// failLstat makes the nth lstat fail.
func failLstat(n int) func(*system, error) {
	return func(sys *system, errno error) {
		sys.lstat = func(name string) (fileInfo, error) {
			if n--; n == 0 {
				return fileInfo{}, errno
			}
			return lstat(name)
		}
	}
}

func TestFailedStepIsNamedAndUndone(t *testing.T) {
	for _, tc := range []struct {
		step   string
		errno  unix.Errno
		stage  func(*system, error)
		detail string
	}{
		{"opening lock PATH.lock", unix.EROFS, func(s *system, e error) { s.openLock = func(string) (file, error) { return -1, e } }, ""},
		{"locking PATH.lock", unix.ENOLCK, func(s *system, e error) { s.flock = func(file) error { return e } }, ""},
		{"checking lock PATH.lock", unix.EIO, failLstat(1), ""},
		{"checking PATH", unix.EIO, failLstat(2), ""},
		{"binding PATH", unix.ENOSPC, func(s *system, e error) { s.bind = func(*socket, string) error { return e } }, ""},
		{"checking PATH", unix.ENOMEM, failLstat(3), ""},
		{"setting group of PATH", unix.EPERM, func(s *system, e error) { s.chown = func(string, uint32) error { return e } },
			" (this process is not a member of group " + strconv.Itoa(os.Getegid()) + ")"},
		{"setting mode of PATH", unix.EIO, func(s *system, e error) { s.lchmod = func(string, fs.FileMode) error { return e } }, ""},
		{"listening on PATH", unix.ENOBUFS, func(s *system, e error) { s.listen = func(*socket) error { return e } }, ""},
	} {
		t.Run(tc.step, func(t *testing.T) {
			sock := sockPath(t)
			defer checkDescriptors(t)()
			sys := realSystem()
			tc.stage(sys, tc.errno)
			_, err := openListener(sys, sock, ownGroup())
			wantRefusal(t, err, CodeIO, sock, tc.step+": "+tc.errno.Error()+tc.detail)
			if !errors.Is(err, tc.errno) {
				t.Errorf("%v hides its errno", err)
			}
			wantUnlocked(t, sock)
			wantFiles(t, filepath.Dir(sock), "s.sock.lock")
		})
	}
}

func TestFailedCloseStillReleasesEverything(t *testing.T) {
	sock := sockPath(t)
	defer checkDescriptors(t)()
	sys := realSystem()
	ln, err := openListener(sys, sock)
	must(t, err)
	sys.unlink = func(string) error { return unix.EROFS }
	wantRefusal(t, ln.Close(), CodeIO, sock, "removing socket PATH: read-only file system")
	must(t, ln.Close())
	must(t, mustOpen(t, sock).Close())
}

func TestFailedListenKeepsTheCallersLock(t *testing.T) {
	sock := sockPath(t)
	foreign(t, sock)
	_, err := mustLock(t, sock).Listen()
	wantRefusal(t, err, CodeLive, sock, "PATH is in use by another process")
	_, err = TryLock(sock)
	wantRefusal(t, err, CodeLocked, sock, lockedBy(os.Getpid()))
}
