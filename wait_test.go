package solosock

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/solosock/solosock/internal/sys"
	"github.com/solosock/solosock/internal/testenv"
)

func testPath(t *testing.T) path {
	p, err := newPath(sockPath(t))
	must(t, err)
	return p
}

// The suite has this case too, but does not run on Windows.
func TestWaiterTakesOverFromAKilledHolder(t *testing.T) {
	sock := sockPath(t)
	holder := spawn(t, "lock", sock)
	result := make(chan error, 1)
	go func() {
		lock, err := WaitLock(t.Context(), sock)
		if err == nil {
			err = lock.Close()
		}
		result <- err
	}()
	testenv.AwaitTicket(t, sock)
	holder.kill()
	must(t, <-result)
	wantFiles(t, filepath.Dir(sock), "s.sock.lock")
}

func TestSpentDeadlineStillAllowsOneTry(t *testing.T) {
	sock := sockPath(t)
	ctx, cancel := context.WithDeadline(t.Context(), longAgo)
	defer cancel()
	lock, err := WaitLock(ctx, sock)
	must(t, err)
	if _, err := WaitLock(ctx, sock); !errors.Is(err, ErrInUse) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	must(t, lock.Close())
}

// The wait is cancelled at its first lstat, then at its second, and so on, which
// covers every stage from the first try to the sleeps.
func TestCancellingAtAnyMomentLeavesNothing(t *testing.T) {
	p := testPath(t)
	mustLock(t, p.given)
	defer checkDescriptors(t)()
	for moment := range 12 {
		ctx, cancel := context.WithCancel(t.Context())
		if moment == 0 {
			cancel()
		}
		calls, count := realCalls(), 0
		calls.lstat = func(name string) (sys.FileInfo, error) {
			if count++; count == moment {
				cancel()
			}
			return sys.Lstat(name)
		}
		if _, err := newWaiter(calls, p, lockAlone, settings{}).wait(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("moment %d: got %v", moment, err)
		}
		cancel()
		wantFiles(t, filepath.Dir(p.given), "s.sock.lock")
	}
}

func TestWaiterPIDsAreInOrderOfService(t *testing.T) {
	p := testPath(t)
	must(t, os.Mkdir(p.queueDir(), 0o700))
	for name, alive := range map[string]bool{"t.10-7-": true, "t.9-8-": true, "t.1-9-": false} {
		f, err := sys.CreateNew(filepath.Join(p.queueDir(), name+strings.Repeat("0", 32)))
		must(t, err)
		defer f.Close()
		if alive {
			must(t, f.Lock())
		}
	}
	testenv.Until(t, "the pids are 8 and 7", func() bool {
		tickets, _ := filepath.Glob(filepath.Join(p.queueDir(), "*"))
		for _, name := range tickets { // their heartbeat, since a stall would make them look hung
			must(t, os.Chtimes(name, time.Time{}, time.Now()))
		}
		pids, err := WaiterPIDs(p.given)
		return err == nil && slices.Equal(pids, []int{8, 7})
	})
	_, err := WaiterPIDs("@s")
	wantRefusal(t, err, CodeInvalidPath, "@s", `invalid socket path "@s": an abstract socket has no file to lock; `+giveFilePath)
}
