//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/internal/sys"
	"github.com/solosock/solosock/internal/testenv"
)

func wantMode(t *testing.T, name string, want fs.FileMode) {
	t.Helper()
	info, err := sys.Lstat(name)
	must(t, err)
	if info.Perm != want {
		t.Errorf("%s has mode %04o, want %04o", name, info.Perm, want)
	}
}

func ownGroup() Option { return WithGroup(strconv.Itoa(os.Getegid())) }

func setUmask(t *testing.T, mask int) {
	old := unix.Umask(mask)
	t.Cleanup(func() { unix.Umask(old) })
}

// A client dials just before each of chown, chmod and listen.
func TestNoAccessBeforeGroupAndModeAreFinal(t *testing.T) {
	for _, mask := range []int{0o000, 0o077} {
		sock := sockPath(t)
		setUmask(t, mask)
		var steps []string
		look := func(step string, want fs.FileMode) {
			steps = append(steps, step)
			if step == "listen" || runtime.GOOS == "linux" {
				wantMode(t, sock, want)
			}
			if _, err := net.Dial("unix", sock); !errors.Is(err, unix.ECONNREFUSED) {
				t.Errorf("dialling before %s gave %v", step, err)
			}
		}
		calls := realCalls()
		calls.chown = func(name string, gid uint32) error { look("chown", 0o600); return sys.Chown(name, gid) }
		calls.lchmod = func(name string, mode fs.FileMode) error { look("chmod", 0o600); return sys.Lchmod(name, mode) }
		calls.listen = func(s *sys.Socket) error { look("listen", 0o660); return s.Listen() }
		ln, err := openListener(calls, sock, ownGroup())
		must(t, err)
		must(t, ln.Close())
		if got := fmt.Sprint(steps); got != "[chown chmod listen]" {
			t.Errorf("the steps were %s", got)
		}
	}
}

// B binds.
// A symlink to a private file takes the socket's place.
// B's chmod, with fchmodat2 or without, must not reach that file.
func TestChmodFollowsNoSymlink(t *testing.T) {
	for _, call := range []func(string, fs.FileMode) error{sys.Lchmod, func(string, fs.FileMode) error { return unix.ENOSYS }} {
		sock := sockPath(t)
		must(t, os.WriteFile(sock+".private", nil, 0o600))
		calls := realCalls()
		calls.lchmod = func(name string, mode fs.FileMode) error {
			must(t, os.Remove(name))
			must(t, os.Symlink(sock+".private", name))
			return call(name, mode)
		}
		if ln, err := openListener(calls, sock, WithMode(0o666)); err == nil {
			must(t, ln.Close()) // the BSDs can set the mode of the link itself
		}
		wantMode(t, sock+".private", 0o600)
		wantFiles(t, filepath.Dir(sock), "s.sock", "s.sock.lock", "s.sock.private")
	}
}

// A begins to close.
// Its socket file is deleted and a successor binds. Were A's socket closed by now,
// ext4 would give the successor A's inode number.
// A compares, and must spare the successor.
func TestCloseSparesASuccessor(t *testing.T) {
	sock := sockPath(t)
	calls := realCalls()
	a, err := openListener(calls, sock)
	must(t, err)
	var successor *net.UnixListener
	calls.lstat = func(name string) (sys.FileInfo, error) {
		if err := sys.Connect(sock, sys.Datagram); !errors.Is(err, unix.EPROTOTYPE) {
			t.Errorf("the socket was closed before the comparison: %v", err)
		}
		must(t, os.Remove(sock))
		successor = testenv.Foreign(t, sock)
		return sys.Lstat(name)
	}
	must(t, a.Close())
	wantReachable(t, sock, successor)
}

// A unlinks its socket while closing.
// B must not have the lock yet, or A could be unlinking B's socket.
func TestCloseUnlinksUnderTheLock(t *testing.T) {
	sock := sockPath(t)
	calls := realCalls()
	var errB error
	calls.unlink = func(name string) error {
		_, errB = TryLock(sock)
		return sys.Unlink(name)
	}
	a, err := openListener(calls, sock)
	must(t, err)
	must(t, a.Close())
	wantRefusal(t, errB, CodeLocked, sock, lockedBy(os.Getpid()))
}

// The replay fails every other call in turn. Go adds that errors.Is finds the errno.
func TestFailedStepIsNamedAndUndone(t *testing.T) {
	sock := sockPath(t)
	defer checkDescriptors(t)()
	calls := realCalls()
	calls.chown = func(string, uint32) error { return unix.EPERM }
	_, err := openListener(calls, sock, ownGroup())
	wantRefusal(t, err, CodeIO, sock, fmt.Sprintf("setting group of PATH: %v (this process is not a member of group %d)", unix.EPERM, os.Getegid()))
	if !errors.Is(err, unix.EPERM) {
		t.Errorf("%v hides its errno", err)
	}
	wantUnlocked(t, sock)
	wantFiles(t, filepath.Dir(sock), "s.sock.lock")
}
