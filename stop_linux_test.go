package solosock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/solosock/solosock/internal/sys"
	"github.com/solosock/solosock/internal/testenv"
)

// spawnStoppable starts a holder, or skips where the kernel vouches for none.
func spawnStoppable(t *testing.T, sock string) *child {
	t.Helper()
	c := spawn(t, "lock", sock)
	id, _, err := testLock(mustPathToStop(t, sock))
	must(t, err)
	process, err := sys.Pin(claimOn(mustPathToStop(t, sock), id))
	if errors.Is(err, sys.ErrUnseen) {
		testenv.Skip(t, "needs pidfds and /proc/locks")
	}
	must(t, err)
	process.Close()
	return c
}

func mustPathToStop(t *testing.T, sock string) path {
	t.Helper()
	p, err := newPath(sock)
	must(t, err)
	return p
}

func wantKilledBy(t *testing.T, c *child, sig syscall.Signal) {
	t.Helper()
	if err := c.Wait(); c.ProcessState.Sys().(syscall.WaitStatus).Signal() != sig {
		t.Errorf("the holder ended with %v, want %v", err, sig)
	}
}

func TestStopReturnsWithTheLockFree(t *testing.T) {
	sock := sockPath(t)
	c := spawnStoppable(t, sock)
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	must(t, Stop(ctx, sock, nil))
	mustLock(t, sock)
	wantKilledBy(t, c, syscall.SIGTERM)
	wantRefusal(t, Stop(ctx, sock), CodeUnsupported, sock, "refusing to stop the holder of PATH: it is this process")
}

func TestStopOnAnOverlay(t *testing.T) { testenv.OnOverlay(t, TestStopReturnsWithTheLockFree) }

func TestStopHeedsItsContext(t *testing.T) {
	sock := sockPath(t)
	c := spawnStoppable(t, sock)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Stop(cancelled, sock, WithKillAfter(0)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	must(t, c.Process.Signal(syscall.SIGSTOP))
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(c.Process.Pid, &status, syscall.WUNTRACED, nil); !status.Stopped() {
		t.Fatalf("the holder's status is %#x (%v)", status, err)
	}

	expired, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	var refusal *Error
	err := Stop(expired, sock, WithKillAfter(time.Hour))
	if !errors.Is(err, context.DeadlineExceeded) || !errors.As(err, &refusal) || refusal.Code != CodeLocked || refusal.Owner.PID != c.Process.Pid {
		t.Errorf("got %v", err)
	}
	must(t, Stop(t.Context(), sock, WithKillAfter(0)))
	wantKilledBy(t, c, syscall.SIGKILL)
}

// The table's pid has been reused: it names a process that holds some other lock.
func TestPinRequiresThisVeryLock(t *testing.T) {
	sock := sockPath(t)
	c := spawnStoppable(t, sock)
	must(t, os.WriteFile(sock+"2", nil, 0o600))
	other, err := sys.Lstat(sock + "2")
	must(t, err)
	if _, err := sys.Pin(sys.Claim{PID: c.Process.Pid, Lock: other.ID}); !errors.Is(err, sys.ErrNotHolder) {
		t.Errorf("got %v", err)
	}
}

// The holder is pinned, then lets go and lives on, and then a successor takes the lock.
// Neither may be signalled. The test process plays the first.
func TestPinnedProcessThatLetGoIsNotSignalled(t *testing.T) {
	sock := sockPath(t)
	spawnStoppable(t, sock+"2")
	lock, p := mustLock(t, sock), mustPathToStop(t, sock)
	id := lock.held.info.ID
	process, err := sys.Pin(sys.Claim{PID: os.Getpid(), Lock: id})
	must(t, err)
	h := &holder{path: p, lock: id, pid: os.Getpid(), process: process}
	defer h.close()
	if h.hasLetGo() {
		t.Error("it has let go already")
	}
	must(t, lock.Close())
	spawn(t, "lock", sock)
	must(t, h.signal(func() error { return fmt.Errorf("pid %d was signalled", h.pid) }))
	if !h.hasLetGo() {
		t.Error("it has not let go")
	}
}
