//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"context"
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/internal/sys"
)

func TestCancelledGuardCarriesTheLastFailure(t *testing.T) {
	sock, calls := sockPath(t), realCalls()
	ln, err := openListener(calls, sock)
	must(t, errors.Join(err, os.Remove(sock)))
	defer ln.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls.bind = func(*sys.Socket, string) error { cancel(); return unix.EACCES }
	err = ln.Guard(ctx)
	wantRefusal(t, err, CodeIO, sock, "context canceled; the last check failed: binding PATH: permission denied")
	if !errors.Is(err, context.Canceled) || !errors.Is(err, unix.EACCES) {
		t.Errorf("%v does not match both", err)
	}
}

// The guard fails to check the socket, then to check the lock, then to bind.
// It tells of each, and the daemon closes the listener from inside the last call.
func TestGuardTellsOfEachFailure(t *testing.T) {
	sock, calls := sockPath(t), realCalls()
	ln, err := openListener(calls, sock)
	must(t, errors.Join(err, os.Remove(sock)))
	names, steps := []string{sock, sock + ".lock", ""}, []string{"checking PATH", "checking lock PATH.lock", "binding PATH"}
	told := 0
	calls.lstat = func(name string) (sys.FileInfo, error) {
		if name == names[told] {
			return sys.FileInfo{}, unix.EACCES
		}
		return sys.Lstat(name)
	}
	calls.bind = func(*sys.Socket, string) error { return unix.EACCES }
	must(t, ln.GuardFunc(t.Context(), func(err error) {
		wantRefusal(t, err, CodeIO, sock, steps[told]+": permission denied")
		if told == len(steps)-1 {
			must(t, ln.Close())
		} else {
			told++
		}
	}))
	wantUnlocked(t, sock)
}

// The lock file is deleted, and a starter locks a new one.
// The guard looks, and is cancelled.
func TestStarterHoldingTheLockIsNoFailure(t *testing.T) {
	sock, calls := sockPath(t), realCalls()
	ln, err := openListener(calls, sock)
	must(t, errors.Join(err, os.Remove(sock+".lock")))
	defer ln.Close()
	mustLock(t, sock)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls.flock = func(f sys.File) error { cancel(); return flock(f) }
	if err := ln.GuardFunc(ctx, func(err error) { t.Errorf("told of %v", err) }); !errors.Is(err, context.Canceled) || errors.Is(err, ErrInUse) {
		t.Errorf("got %v", err)
	}
}
