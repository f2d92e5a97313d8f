// Command flock is the careful recipe: under gofrs/flock, dial the path, remove it if the
// dial is refused, listen, and set the mode.
package main

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/solosock/solosock/conformance/recipes/internal/daemon"
)

func main() { daemon.Main(run) }

var errRunning = errors.New("already running")

func run(ctx context.Context, path string) error {
	lock := flock.New(path + ".lock")
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return errRunning
	}
	defer lock.Close()

	if conn, err := net.Dial("unix", path); err == nil {
		_ = conn.Close()
		return errRunning
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path)
	}
	ln, err := net.Listen("unix", path)
	if err != nil {
		return err
	}
	if err := os.Chmod(path, 0o660); err != nil {
		return err
	}
	return daemon.Serve(ctx, ln)
}
