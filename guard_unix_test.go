//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/internal/sys"
	"github.com/solosock/solosock/internal/testenv"
)

// These call repair, which is one of Guard's looks, so that none waits out its interval.

// A client connects, and is not accepted yet.
// The socket is deleted and bound again, twice, with another client each time.
// Accept must serve all three.
func TestRepairServesQueuedConnections(t *testing.T) {
	sock := sockPath(t)
	defer checkDescriptors(t)()
	ln := mustOpen(t, sock, WithMode(0o640))
	for i := range byte(3) {
		if i > 0 {
			must(t, os.Remove(sock))
			must(t, ln.repair())
		}
		client, err := net.Dial("unix", sock)
		must(t, err)
		_, err = client.Write([]byte{i})
		must(t, errors.Join(err, client.Close()))
	}
	must(t, ln.SetDeadline(time.Now().Add(testenv.Patience)))
	for i := range byte(3) {
		conn, err := ln.AcceptUnix()
		must(t, err)
		if got, _ := io.ReadAll(conn); string(got) != string(i) {
			t.Errorf("connection %d sent %v", i, got)
		}
		must(t, conn.Close())
	}
	wantMode(t, sock, 0o640)

	must(t, os.Remove(sock))
	must(t, ln.repair()) // leaves a retired socket for Close
	must(t, ln.Close())
	wantFiles(t, filepath.Dir(sock), "s.sock.lock")
}

func TestAcceptCarriesOnAcrossRepairs(t *testing.T) {
	sock := sockPath(t)
	ln := mustOpen(t, sock)
	results := make(chan error)
	for range 4 {
		go func() {
			for {
				conn, err := ln.Accept()
				if results <- err; err != nil {
					return
				}
				_ = conn.Close()
			}
		}()
	}
	for range 100 {
		must(t, os.Remove(sock))
		must(t, ln.repair())
		client, err := net.Dial("unix", sock)
		must(t, err)
		must(t, errors.Join(<-results, client.Close()))
	}
	must(t, ln.Close())
	for range 4 {
		if err := <-results; !errors.Is(err, net.ErrClosed) {
			t.Errorf("Accept ended with %v", err)
		}
	}
}

func TestDeadlineSurvivesARepair(t *testing.T) {
	sock := sockPath(t)
	ln := mustOpen(t, sock)
	must(t, ln.SetDeadline(longAgo))
	must(t, os.Remove(sock))
	must(t, ln.repair())
	if _, err := ln.Accept(); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

// Both files are deleted.
// The guard binds. By then a starter must be locked out.
func TestRepairTakesTheLockBeforeItBinds(t *testing.T) {
	sock := sockPath(t)
	calls := realCalls()
	ln, err := openListener(calls, sock)
	must(t, err)
	must(t, errors.Join(os.Remove(sock), os.Remove(sock+".lock")))
	var errB error
	calls.bind = func(s *sys.Socket, address string) error {
		_, errB = TryLock(sock)
		return s.Bind(address)
	}
	must(t, ln.repair())
	wantRefusal(t, errB, CodeLocked, sock, lockedBy(os.Getpid()))
	wantReachable(t, sock, ln)
	must(t, ln.Close())
	wantUnlocked(t, sock)
}

// The lock file is deleted, and a starter locks a new one.
// The guard looks while the starter is on its way to being refused.
func TestStarterHoldingTheLockIsNoLoss(t *testing.T) {
	sock := sockPath(t)
	ln := mustOpen(t, sock)
	must(t, os.Remove(sock+".lock"))
	starter := mustLock(t, sock)
	if err := ln.repair(); err == nil || errors.Is(err, ErrLost) {
		t.Fatalf("got %v, want a reason to look again", err)
	}
	must(t, starter.Close())
	must(t, ln.repair())
	_, err := TryLock(sock)
	wantRefusal(t, err, CodeLocked, sock, lockedBy(os.Getpid()))
}

func TestGuardRetriesWhatProvesNothing(t *testing.T) {
	sock := sockPath(t)
	calls := realCalls()
	ln, err := openListener(calls, sock)
	must(t, err)
	must(t, errors.Join(os.Remove(sock), os.Remove(sock+".lock")))
	calls.lstat = func(string) (sys.FileInfo, error) { calls.lstat = sys.Lstat; return sys.FileInfo{}, unix.EACCES }
	calls.openLock = func(string) (sys.File, error) { calls.openLock = openLock; return -1, unix.EMFILE }
	calls.bind = func(*sys.Socket, string) error { calls.bind = (*sys.Socket).Bind; return unix.ENOSPC }
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls.listen = func(s *sys.Socket) error { cancel(); return s.Listen() }
	if err := ln.Guard(ctx); err != context.Canceled { //nolint:errorlint // it must be bare
		t.Fatalf("got %v, although the last check passed", err)
	}
	wantReachable(t, sock, ln)
	must(t, ln.Close())
	must(t, ln.Guard(t.Context()))
}
