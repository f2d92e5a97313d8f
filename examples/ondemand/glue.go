package main

import (
	"context"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/client"
)

func socketPath() (string, error) { return solosock.RuntimePath("ondemand") }

// outdated accepts a newer version, so that an old command never undoes an upgrade.
func outdated(other string) bool { return number(other) < number(version) }

// connect reaches a daemon that is up to date, and starts one if need be.
func connect(ctx context.Context, sock string) (net.Conn, client.Outcome, error) {
	return client.DialOrUpgrade(ctx, sock, func() (*exec.Cmd, error) {
		self, err := os.Executable()
		return exec.Command(self, "daemon"), err
	}, outdated)
}

// daemon takes the path, from an outdated daemon if there is one, and serves until it is
// idle or gets SIGTERM. That signal comes from stop, or from the daemon that replaces it.
func daemon(sock string) error {
	terminated, release := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer release()
	ln, err := solosock.WaitListener(terminated, sock, solosock.WithVersion(version), solosock.WithReplaceIf(outdated))
	if err != nil {
		return err
	}
	defer ln.Close()
	// Close would reset a client that has just connected. Drain hands the socket to a
	// successor, or else removes its name and lets Accept yield whoever is queued.
	leave := func() { _ = ln.Drain() }
	context.AfterFunc(terminated, leave)
	idleTimer := time.AfterFunc(idle, leave)
	return serve(ln, func() { idleTimer.Reset(idle) })
}

func status(sock string) (solosock.Status, error) { return solosock.Inspect(sock) }

func stop(ctx context.Context, sock string) error { return solosock.Stop(ctx, sock) }
