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
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

func wantMode(t *testing.T, name string, want fs.FileMode) {
	t.Helper()
	info, err := lstat(name)
	must(t, err)
	if info.perm != want {
		t.Errorf("%s has mode %04o, want %04o", name, info.perm, want)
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
		sys := realSystem()
		sys.chown = func(name string, gid uint32) error { look("chown", 0o600); return chown(name, gid) }
		sys.lchmod = func(name string, mode fs.FileMode) error { look("chmod", 0o600); return lchmod(name, mode) }
		sys.listen = func(s *socket) error { look("listen", 0o660); return s.listen() }
		ln, err := openListener(sys, sock, ownGroup())
		must(t, err)
		must(t, ln.Close())
		if got := fmt.Sprint(steps); got != "[chown chmod listen]" {
			t.Errorf("the steps were %s", got)
		}
	}
}

func TestOtherFilesKeepTheirModes(t *testing.T) {
	sock := sockPath(t)
	setUmask(t, 0o022)
	var creators sync.WaitGroup
	creators.Go(func() {
		for i := range 500 {
			name := sock + strconv.Itoa(i)
			err := os.WriteFile(name, nil, 0o666)
			if info, _ := lstat(name); err != nil || info.perm != 0o644 {
				t.Errorf("%s has mode %04o (%v)", name, info.perm, err)
			}
		}
	})
	cycleUntil(t, sock, &creators)
}

func TestModeWithoutFchmodat2(t *testing.T) {
	for _, errno := range []error{unix.ENOSYS, unix.EOPNOTSUPP, unix.EPERM} {
		sock := sockPath(t)
		sys := realSystem()
		sys.lchmod = func(string, fs.FileMode) error { return errno }
		ln, err := openListener(sys, sock, WithMode(0o666))
		must(t, err)
		wantMode(t, sock, 0o666)
		must(t, ln.Close())
	}
}

// B binds.
// A symlink to a private file takes the socket's place.
// B's chmod, with fchmodat2 or without, must not reach that file.
func TestChmodFollowsNoSymlink(t *testing.T) {
	for _, call := range []func(string, fs.FileMode) error{lchmod, func(string, fs.FileMode) error { return unix.ENOSYS }} {
		sock := sockPath(t)
		must(t, os.WriteFile(sock+".private", nil, 0o600))
		sys := realSystem()
		sys.lchmod = func(name string, mode fs.FileMode) error {
			must(t, os.Remove(name))
			must(t, os.Symlink(sock+".private", name))
			return call(name, mode)
		}
		if ln, err := openListener(sys, sock, WithMode(0o666)); err == nil {
			must(t, ln.Close()) // the BSDs can set the mode of the link itself
		}
		wantMode(t, sock+".private", 0o600)
		wantFiles(t, filepath.Dir(sock), "s.sock", "s.sock.lock", "s.sock.private")
	}
}

// B finds the path empty.
// A server that ignores the lock binds.
// B's bind fails, and its undoing must spare that server.
func TestForeignServerBindsFirst(t *testing.T) {
	sock := sockPath(t)
	var other *net.UnixListener
	sys := realSystem()
	sys.bind = func(s *socket, address string) error {
		other = foreign(t, sock)
		return s.bind(address)
	}
	_, err := openListener(sys, sock)
	wantRefusal(t, err, CodeLive, sock, "PATH is in use by another process")
	wantReachable(t, sock, other)
}

// A begins to close.
// Its socket file is deleted and a successor binds. Were A's socket closed by now,
// ext4 would give the successor A's inode number.
// A compares, and must spare the successor.
func TestCloseSparesASuccessor(t *testing.T) {
	sock := sockPath(t)
	sys := realSystem()
	a, err := openListener(sys, sock)
	must(t, err)
	var successor *net.UnixListener
	sys.lstat = func(name string) (fileInfo, error) {
		if err := connect(sock, datagram); !errors.Is(err, unix.EPROTOTYPE) {
			t.Errorf("the socket was closed before the comparison: %v", err)
		}
		must(t, os.Remove(sock))
		successor = foreign(t, sock)
		return lstat(name)
	}
	must(t, a.Close())
	wantReachable(t, sock, successor)
}

// A unlinks its socket while closing.
// B must not have the lock yet, or A could be unlinking B's socket.
func TestCloseUnlinksUnderTheLock(t *testing.T) {
	sock := sockPath(t)
	sys := realSystem()
	var errB error
	sys.unlink = func(name string) error {
		_, errB = TryLock(sock)
		return unlink(name)
	}
	a, err := openListener(sys, sock)
	must(t, err)
	must(t, a.Close())
	wantRefusal(t, errB, CodeLocked, sock, lockedBy(os.Getpid()))
}
