// Package client connects to a daemon that package solosock guards, waiting for it
// or starting it as need be.
package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"time"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/backoff"
)

const maxDelay = 100 * time.Millisecond

// Dial connects to sockPath, and waits while the socket is absent, stale or busy.
// Any other failure, such as a lack of permission, is returned at once. When ctx ends
// first, the error matches both ctx.Err() and the last failure.
func Dial(ctx context.Context, sockPath string) (net.Conn, error) {
	return dial(ctx, sockPath, func() error { return nil })
}

// dial calls unserved after each try that found nobody serving.
func dial(ctx context.Context, sockPath string, unserved func() error) (net.Conn, error) {
	if err := solosock.Validate(sockPath); err != nil {
		return nil, err
	}
	if err := ctx.Err(); errors.Is(err, context.Canceled) {
		return nil, fmt.Errorf("dialling %s: %w", sockPath, err)
	}
	var retry backoff.Backoff
	for start := time.Now(); ; backoff.Sleep(ctx, retry.Next(maxDelay)) {
		// A Unix connect never waits, so it needs no deadline to muddle its error.
		conn, err := net.Dial("unix", sockPath)
		if err == nil {
			return conn, nil
		}
		if refusal := checkKind(sockPath); refusal != nil {
			return nil, refusal
		}
		if !errors.Is(err, fs.ErrNotExist) && !isUnserved(err) {
			return nil, err
		}
		if ctx.Err() != nil {
			return nil, fmt.Errorf("%s was not served within %.1fs: %w (%w)", sockPath, time.Since(start).Seconds(), ctx.Err(), err)
		}
		if err := unserved(); err != nil {
			return nil, err
		}
	}
}

// checkKind refuses a file that will never be served. Linux answers a connect to it
// just as it does one to a stale socket.
func checkKind(sockPath string) error {
	if info, err := os.Stat(sockPath); err == nil && info.Mode()&fs.ModeSocket == 0 {
		return &solosock.Error{Code: solosock.CodeNotSocket, Path: sockPath, Err: fmt.Errorf("dialling %s: not a socket", sockPath)}
	}
	return nil
}
