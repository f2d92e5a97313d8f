//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/internal/sys"
	"github.com/solosock/solosock/internal/testenv"
)

// A probes the socket and finds it stale.
// B starts. Without the lock it would bind, and A would then unlink B's socket.
// A unlinks and binds.
func TestStarterBetweenProbeAndUnlinkIsLockedOut(t *testing.T) {
	sock := sockPath(t)
	testenv.LeaveStale(t, sock)
	calls := realCalls()
	var errB error
	calls.unlink = func(name string) error {
		calls.unlink = sys.Unlink
		_, errB = OpenListener(sock)
		return sys.Unlink(name)
	}
	a, err := openListener(calls, sock)
	must(t, err)
	wantRefusal(t, errB, CodeLocked, sock, lockedBy(os.Getpid()))
	wantReachable(t, sock, a)
	must(t, a.Close())
}

// B opens the lock file.
// A cleaner deletes it, and A creates and locks a new one.
// B locks the deleted file, which nobody else wants.
func TestLockFileReplacedBeforeFlock(t *testing.T) {
	sock := sockPath(t)
	calls := realCalls()
	calls.flock = func(f sys.File) error {
		calls.flock = sys.File.Lock
		must(t, os.Remove(sock+".lock"))
		mustLock(t, sock)
		return f.Lock()
	}
	_, err := openListener(calls, sock)
	wantRefusal(t, err, CodeLocked, sock, lockedBy(os.Getpid()))
}

func TestLockPathThatIsNoRegularFile(t *testing.T) {
	for k, create := range map[sys.Kind]func(string) error{
		sys.KindSymlink: func(name string) error { return os.Symlink("target", name) },
		sys.KindFIFO:    func(name string) error { return unix.Mkfifo(name, 0o600) },
	} {
		sock := sockPath(t)
		must(t, create(sock+".lock"))
		done := checkDescriptors(t)
		_, err := OpenListener(sock)
		done()
		wantRefusal(t, err, CodeIO, sock, "opening lock PATH.lock: not a regular file ("+string(k)+")")
		wantFiles(t, filepath.Dir(sock), "s.sock.lock")
	}
}

// A child forks, and so shares the lock's open file until it execs; a duplicate
// descriptor stands in for it.
// A closes.
// B must get the lock.
func TestCloseUnlocksForAChildBeforeExec(t *testing.T) {
	sock := sockPath(t)
	lock := mustLock(t, sock)
	raw, err := lock.SyscallConn()
	must(t, err)
	var shared int
	must(t, raw.Control(func(fd uintptr) { shared, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) }))
	must(t, errors.Join(err, flock(sys.File(shared)))) // only the holder's own open file can lock again
	must(t, lock.Close())
	wantUnlocked(t, sock)
	must(t, unix.Close(shared))
}

// The successor would be refused as locked if the child had the lock, and as live
// if it had the socket.
func TestChildOfAKilledHolderKeepsNothing(t *testing.T) {
	sock := sockPath(t)
	holder := spawn(t, "listen and spawn", sock)
	holder.awaitReady(t) // the grandchild
	holder.kill()
	if !mustOpen(t, sock).ReplacedStale() {
		t.Error("found no stale socket")
	}
}
