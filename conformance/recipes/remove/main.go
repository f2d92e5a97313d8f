// Command remove is the commonest recipe: remove whatever is at the path, listen, and set the mode.
package main

import (
	"context"
	"net"
	"os"

	"github.com/solosock/solosock/conformance/recipes/internal/daemon"
)

func main() { daemon.Main(run) }

func run(ctx context.Context, path string) error {
	_ = os.Remove(path)
	ln, err := net.Listen("unix", path)
	if err != nil {
		return err
	}
	if err := os.Chmod(path, 0o660); err != nil {
		return err
	}
	return daemon.Serve(ctx, ln)
}
