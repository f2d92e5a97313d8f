//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/internal/testenv"
)

// A probes the socket and finds it stale.
// B starts. Without the lock it would bind, and A would then unlink B's socket.
// A unlinks and binds.
func TestStarterBetweenProbeAndUnlinkIsLockedOut(t *testing.T) {
	sock := sockPath(t)
	leaveStale(t, sock)
	sys := realSystem()
	var errB error
	sys.unlink = func(name string) error {
		sys.unlink = unlink
		_, errB = OpenListener(sock)
		return unlink(name)
	}
	a, err := openListener(sys, sock)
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
	sys := realSystem()
	sys.flock = func(f file) error {
		sys.flock = file.lock
		must(t, os.Remove(sock+".lock"))
		mustLock(t, sock)
		return f.lock()
	}
	_, err := openListener(sys, sock)
	wantRefusal(t, err, CodeLocked, sock, lockedBy(os.Getpid()))
}

func TestLockFileReplacedEveryTime(t *testing.T) {
	sock := sockPath(t)
	defer checkDescriptors(t)()
	sys := realSystem()
	sys.flock = func(f file) error {
		must(t, os.Remove(sock+".lock"))
		return f.lock()
	}
	_, err := openListener(sys, sock)
	wantRefusal(t, err, CodeIO, sock, "checking lock PATH.lock: it keeps being replaced")
}

func TestLockPathThatIsNoRegularFile(t *testing.T) {
	for k, create := range map[kind]func(string) error{
		kindSymlink: func(name string) error { return os.Symlink("target", name) },
		kindFIFO:    func(name string) error { return unix.Mkfifo(name, 0o600) },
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
	shared, err := unix.FcntlInt(uintptr(lock.held.file), unix.F_DUPFD_CLOEXEC, 0)
	must(t, err)
	must(t, lock.Close())
	wantUnlocked(t, sock)
	must(t, unix.Close(shared))
}

func TestNoFalseRefusalWhileSpawning(t *testing.T) {
	sock := sockPath(t)
	program := testenv.Program(t, "true")
	var spawners sync.WaitGroup
	for range 2 {
		spawners.Go(func() {
			for range 50 {
				if err := exec.Command(program).Run(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	cycleUntil(t, sock, &spawners)
}

// cycleUntil opens and closes sock over and over until others have finished.
func cycleUntil(t *testing.T, sock string, others *sync.WaitGroup) {
	t.Helper()
	done := make(chan struct{})
	go func() {
		others.Wait()
		close(done)
	}()
	for {
		ln, err := OpenListener(sock)
		if err == nil {
			err = ln.Close()
		}
		if err != nil {
			<-done
			t.Fatal(err)
		}
		select {
		case <-done:
			return
		default:
		}
	}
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

func TestLockFileMode(t *testing.T) {
	sock := sockPath(t)
	wantUnlocked(t, sock)
	wantMode(t, sock+".lock", 0o600)
	must(t, os.Chmod(sock+".lock", 0o664))
	wantUnlocked(t, sock)
	wantMode(t, sock+".lock", 0o664)
}

func TestAnotherUsersProcessIsAlive(t *testing.T) {
	if err := unix.Kill(1, 0); err != nil && !errors.Is(err, unix.EPERM) {
		testenv.Skip(t, "needs to see pid 1")
	}
	if got := liveness(1); got != LivenessAlive {
		t.Errorf("pid 1 is %s", got)
	}
}
