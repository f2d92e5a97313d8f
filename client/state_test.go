//go:build linux || darwin || freebsd || netbsd || openbsd

package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/testenv"
)

func below(current string) func(string) bool {
	return func(version string) bool { return version < current }
}

// serveWithState is the manual's recipe for a second lock beside the state.
func serveWithState(ctx context.Context, sock, stateDir, version string) error {
	outdated := below(version)
	lock, err := solosock.TakeOver(ctx, sock, solosock.WithVersion(version), solosock.WithReplaceIf(outdated))
	if err != nil {
		return err
	}
	defer lock.Close()

	stateLock, err := solosock.WaitLock(ctx, filepath.Join(stateDir, "state")) // state.lock
	if err != nil {
		return err
	}
	defer stateLock.Close()

	ln, err := lock.Listen()
	if err != nil {
		return err
	}
	return serveUntilDrained(ctx, ln)
}

func serveUntilDrained(ctx context.Context, ln *solosock.Listener) error {
	context.AfterFunc(ctx, func() { _ = ln.Drain() })
	for {
		conn, err := ln.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		_, _ = fmt.Fprintln(conn, os.Getpid())
		_ = conn.Close()
	}
}

func beDaemonWithState(sock, version string) {
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGTERM)
	defer stop()
	if err := serveWithState(ctx, sock, filepath.Dir(sock), version); err != nil {
		panic(err)
	}
}

// upgradeTo returns the pid that answers a client of that version.
func upgradeTo(ctx context.Context, t *testing.T, sock, version string, want Outcome) (pid int) {
	conn, got, err := DialOrUpgrade(ctx, sock, func() (*exec.Cmd, error) {
		return testenv.Self("daemon with state", sock, version), nil
	}, below(version))
	if err != nil {
		t.Error(err)
		return 0
	}
	if pid = readPID(conn); got != want || pid == 0 {
		t.Errorf("version %s: %v daemon %d, want %v", version, got, pid, want)
	}
	return pid
}

// The old daemon is draining: it has let go of the path, and still has the state.
// A client starts a new daemon, which takes the path and queues for the state.
// The old daemon finishes, and the new one must serve that client.
// A third then replaces the second, which holds both locks.
func TestNewDaemonWaitsItsTurnForTheState(t *testing.T) {
	ctx, sock := setup(t)
	state := filepath.Join(filepath.Dir(sock), "state")
	draining, err := solosock.TryLock(state)
	must(t, err)
	defer draining.Close()
	defer solosock.Stop(ctx, sock) //nolint:errcheck // it only tidies up after a failure

	answered := make(chan int, 1)
	go func() { answered <- upgradeTo(ctx, t, sock, "2", Started) }()
	testenv.Until(t, "the new daemon queues for the state", func() bool {
		queued, _ := solosock.WaiterPIDs(state)
		return len(queued) > 0 || len(answered) > 0
	})
	if len(answered) > 0 {
		t.Fatal("the call ended while the old daemon had the state")
	}
	must(t, draining.Close())
	second := <-answered

	third := upgradeTo(ctx, t, sock, "3", Replaced)
	if found := upgradeTo(ctx, t, sock, "2", Found); third == second || found != third {
		t.Errorf("the daemons were %d, %d and %d", second, third, found)
	}
	must(t, solosock.Stop(ctx, sock))
	if !t.Failed() {
		testenv.Until(t, "both are reaped", func() bool { return unix.Kill(second, 0) != nil && unix.Kill(third, 0) != nil })
	}
}
