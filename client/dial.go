// Package client connects to a daemon that package solosock guards, waiting for it,
// starting it or upgrading it as need be.
package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/backoff"
)

// Dial connects to sockPath, and waits while the socket is absent, stale or busy.
// Any other failure, such as a lack of permission, is returned at once. When ctx ends
// first, the error says what was being waited for, and matches both ctx.Err() and the
// last failure.
func Dial(ctx context.Context, sockPath string) (net.Conn, error) {
	c := call{sockPath: sockPath}
	return c.dial(ctx, func() error { return nil })
}

// DialOrStart is [Dial], and starts the daemon if nobody holds the path. Clients that
// race take turns on sockPath+".start.lock", so only one of them starts it.
//
// The daemon function is called at most once, and returns a command that has not been
// started. That command must take the path with package solosock, and must not fork
// into the background: it is already detached from the caller's terminal and process
// group. It is never killed, even when ctx ends. If it exits before it serves, and no
// other instance has the path, the error says so, ends with the last of what it wrote,
// and wraps its [*exec.ExitError].
//
// The daemon gets no descriptor but those that the command names. Outputs that are not
// set go to an unnamed temporary file. Unless Dir is set it runs in the root directory,
// or in the caller's if sockPath, an argument or an environment variable is a relative path.
//
// Call DialOrStart once, and dial normally afterwards. A client that redials by
// itself, as gRPC does, would otherwise revive a daemon that was told to stop.
func DialOrStart(ctx context.Context, sockPath string, daemon func() (*exec.Cmd, error)) (net.Conn, error) {
	c := call{sockPath: sockPath, command: daemon}
	defer c.end()
	return c.dial(ctx, c.step)
}

// DialOrUpgrade is [DialOrStart], and also starts the daemon if the one that serves has a
// version that is outdated. It makes no connection to that one. The new daemon must take
// its place by waiting with [solosock.WithVersion] and [solosock.WithReplaceIf], so that
// the socket is handed over and no request fails.
//
// The outdated function may be called many times. It gets the empty string where no
// version is recorded. Have it accept newer versions, or an old client would undo an upgrade.
func DialOrUpgrade(ctx context.Context, sockPath string, daemon func() (*exec.Cmd, error), outdated func(version string) bool) (net.Conn, Outcome, error) {
	if outdated == nil {
		err := errors.New("upgrading a daemon needs a function that says which versions are outdated")
		return nil, 0, &solosock.Error{Code: solosock.CodeInvalidOption, Path: sockPath, Err: err}
	}
	c := call{sockPath: sockPath, command: daemon, outdated: outdated}
	defer c.end()
	conn, err := c.dial(ctx, c.step)
	switch {
	case err != nil:
		return nil, 0, err
	case !c.daemon.running():
		return conn, Found, nil
	case c.replacing:
		return conn, Replaced, nil
	}
	return conn, Started, nil
}

// An Outcome says how [DialOrUpgrade] came by its daemon. It is 0 beside an error.
type Outcome int

// The outcomes.
const (
	Found    Outcome = iota + 1 // it was there, or another client started it
	Started                     // this call started it, and nobody was serving
	Replaced                    // this call started it in place of an outdated one
)

func (o Outcome) String() string {
	if o < Found || o > Replaced {
		return "unknown"
	}
	return [...]string{Found: "found", Started: "started", Replaced: "replaced"}[o]
}

// A call is the progress of one Dial, DialOrStart or DialOrUpgrade.
type call struct {
	sockPath string
	command  func() (*exec.Cmd, error)
	outdated func(version string) bool // nil if any version will do

	turn      turn
	daemon    *daemon // nil until it is started
	replacing bool    // an outdated holder was serving at that start
}

// startPoll is how often a client looks for the daemon that it started.
const startPoll = 2 * time.Millisecond

// dial calls unserved after each try that gave no connection.
func (c *call) dial(ctx context.Context, unserved func() error) (net.Conn, error) {
	if err := solosock.Validate(c.sockPath); err != nil {
		return nil, err
	}
	if err := ctx.Err(); errors.Is(err, context.Canceled) {
		return nil, fmt.Errorf("dialling %s: %w", c.sockPath, err)
	}
	var retry backoff.Backoff
	for start := time.Now(); ; {
		conn, err := c.try()
		if err == nil {
			return conn, nil
		}
		if refusal := checkKind(c.sockPath); refusal != nil {
			return nil, refusal
		}
		if !errors.Is(err, errOutdated) && !errors.Is(err, fs.ErrNotExist) && !isUnserved(err) {
			return nil, err
		}
		if ctx.Err() != nil {
			return nil, c.giveUp(ctx, time.Since(start), err)
		}
		if err := unserved(); err != nil {
			return nil, err
		}
		if c.daemon.running() {
			backoff.Sleep(ctx, max(startPoll, time.Since(c.daemon.started)/1000))
		} else {
			backoff.Sleep(ctx, retry.Next(backoff.PollLimit))
		}
	}
}

var errOutdated = errors.New("the recorded version is outdated")

// try reads the record before it connects, so it reaches that holder or a later one.
func (c *call) try() (net.Conn, error) {
	if _, outdated := c.readRecord(); outdated {
		return nil, errOutdated
	}
	// A Unix connect never waits, so it needs no deadline to muddle its error.
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: c.sockPath})
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// checkKind refuses a file that will never be served. Linux answers a connect to it
// just as it does one to a stale socket.
func checkKind(sockPath string) error {
	if info, err := os.Stat(sockPath); err == nil && info.Mode()&fs.ModeSocket == 0 {
		return &solosock.Error{Code: solosock.CodeNotSocket, Path: sockPath, Err: fmt.Errorf("dialling %s: not a socket", sockPath)}
	}
	return nil
}
