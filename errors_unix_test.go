//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/solosock/solosock/internal/testenv"
)

func TestInUseMatchesEADDRINUSE(t *testing.T) {
	ctx, cancel := context.WithDeadline(t.Context(), longAgo)
	defer cancel()
	lockedSock, liveSock, file := sockPath(t), sockPath(t), sockPath(t)
	mustLock(t, lockedSock)
	testenv.Foreign(t, liveSock)
	must(t, os.WriteFile(file, nil, 0o600))
	for sock, want := range map[string]bool{lockedSock: true, liveSock: true, file: false} {
		_, openErr := OpenListener(sock)
		_, waitErr := WaitListener(ctx, sock)
		for _, err := range []error{openErr, waitErr} {
			if err == nil || errors.Is(err, syscall.EADDRINUSE) != want {
				t.Errorf("%v: want a match to be %t", err, want)
			}
		}
	}
}

// The machine has no group of such a name, so the test supplies what a lookup would give.
func TestGroupNameIsEscaped(t *testing.T) {
	p, calls := testPath(t), realCalls()
	calls.chown = func(string, uint32) error { return syscall.EPERM }
	_, err := bindSocket(calls, p, access{mode: 0o660, group: "a\x1bb"})
	wantRefusal(t, err, CodeIO, p.given, `setting group of PATH: operation not permitted (this process is not a member of group a\x1bb)`)
	if !errors.Is(err, syscall.EPERM) {
		t.Error("the cause is lost")
	}
}

func TestWorkingDirectoryIsEscaped(t *testing.T) {
	dir := filepath.Join(testenv.Dir(t), "a\x1bb")
	must(t, os.Mkdir(dir, 0o700))
	t.Chdir(dir)
	ln := mustOpen(t, "s")
	must(t, ln.Close())
	_, acceptErr := ln.Accept()
	_, fileErr := ln.File()
	for _, err := range []error{acceptErr, fileErr, ln.SetDeadline(longAgo)} {
		if !errors.Is(err, net.ErrClosed) || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("got %q", err)
		}
	}
	if got := ln.Addr().String(); got != filepath.Join(dir, "s") {
		t.Errorf("the address became %q", got)
	}
}
