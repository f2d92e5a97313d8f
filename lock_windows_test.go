package solosock

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/windows"

	"github.com/solosock/solosock/internal/sys"
	"github.com/solosock/solosock/internal/testenv"
)

// A plain file stands in for the socket and each answer is staged, so that this
// runs under Wine, which has no AF_UNIX.
func TestProbeDecidesOnWinsockErrors(t *testing.T) {
	for _, tc := range []struct {
		answer error
		code   Code // empty if the socket is to be removed
	}{
		{windows.WSAECONNREFUSED, ""},
		{nil, CodeLive},
		{windows.WSAEWOULDBLOCK, CodeLive},
		{os.ErrDeadlineExceeded, CodeLive},
		{windows.WSAEACCES, CodeIO},
		{windows.WSAENETDOWN, CodeIO},
		{windows.WSAEAFNOSUPPORT, CodeIO},
	} {
		sock := sockPath(t)
		must(t, os.WriteFile(sock, nil, 0o600))
		lock := mustLock(t, sock)
		lock.calls.lstat = func(string) (sys.FileInfo, error) { return sys.FileInfo{Kind: sys.KindSocket}, nil }
		lock.calls.connect = func(_ string, st sys.SocketType) error {
			if st != sys.Stream {
				t.Error("probed with a datagram")
			}
			return tc.answer
		}
		removed, err := lock.ClearStale()
		refusal := new(Error)
		errors.As(err, &refusal)
		_, statErr := os.Lstat(sock)
		if refusal.Code != tc.code || removed != (tc.code == "") || removed != (statErr != nil) {
			t.Errorf("%v: removed is %v, the error %v, and lstat gives %v", tc.answer, removed, err, statErr)
		}
		// Winsock also refuses when the file is missing.
		if removed {
			if again, err := lock.ClearStale(); again || err != nil {
				t.Errorf("a vanished socket gave %v, %v", again, err)
			}
		}
	}
}

func TestModeAndGroupAreUnsupported(t *testing.T) {
	sock := sockPath(t)
	for _, opt := range []Option{WithMode(0o600), WithGroup("Users")} {
		if _, err := OpenListener(sock, opt); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("got %v", err)
		}
	}
	wantFiles(t, filepath.Dir(sock))
}

func TestHeldLockFileCannotBeDeleted(t *testing.T) {
	sock := sockPath(t)
	mustLock(t, sock)
	if err := sys.Unlink(sock + ".lock"); !errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		t.Errorf("got %v", err)
	}
}

func TestSymlinkAtTheLockPath(t *testing.T) {
	sock := sockPath(t)
	err := os.Symlink("target", sock+".lock")
	if _, statErr := os.Lstat(sock + ".lock"); err != nil || statErr != nil {
		t.Skipf("cannot make a symlink: %v", errors.Join(err, statErr))
	}
	_, err = TryLock(sock)
	wantRefusal(t, err, CodeIO, sock, "opening lock PATH.lock: not a regular file (symlink)")
	wantFiles(t, filepath.Dir(sock), "s.sock.lock")
}

// A holder dies, leaving its record. A handle of ours stands in for the lock that lingers.
// A starter is refused the lock.
// The lock is freed 12 ms later, by the test's own clock, and the starter must get it.
func TestDeadHoldersLockIsWaitedOut(t *testing.T) {
	sock := sockPath(t)
	spawn(t, "lock", sock).kill()
	lingering, err := openLock(sock + ".lock")
	must(t, err)
	testenv.Until(t, "the dead holder's lock is free", func() bool { return lingering.Lock() == nil })
	synctest.Test(t, func(t *testing.T) {
		if _, err := TryLock(sock); !errors.Is(err, ErrInUse) {
			t.Errorf("with a lock that stays held, got %v", err)
		}
		time.AfterFunc(12*time.Millisecond, func() { _, _ = lingering.Unlock(), lingering.Close() })
		mustLock(t, sock)

		start := time.Now()
		if _, err := TryLock(sock); !errors.Is(err, ErrInUse) || time.Since(start) != 0 {
			t.Errorf("with a live holder, got %v after sleeping for %v", err, time.Since(start))
		}
	})
}

func TestRuntimePathNamesTheVariableToSet(t *testing.T) {
	dir := testenv.Dir(t)
	t.Setenv("LOCALAPPDATA", dir)
	if sock, err := RuntimePath("app"); sock != dir+`\app\app.sock` {
		t.Errorf("got %q, %v", sock, err)
	}
	t.Setenv("LOCALAPPDATA", "")
	for _, temp := range []string{strings.Repeat("x", 100), "missing"} {
		t.Setenv("TMP", filepath.Join(dir, temp))
		if sock, err := RuntimePath("app"); err == nil || !strings.Contains(err.Error(), "LOCALAPPDATA") {
			t.Errorf("got %q, %v", sock, err)
		}
	}
}

// checkDescriptors checks goroutines alone: the runtime's own handles come and go.
func checkDescriptors(t *testing.T) (done func()) {
	running := goleak.IgnoreCurrent()
	return func() { goleak.VerifyNone(t, running) }
}
