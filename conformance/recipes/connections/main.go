// Command connections listens through docker/go-connections, which unlinks the path, binds,
// sets the mode and only then listens.
package main

import (
	"context"

	"github.com/docker/go-connections/sockets"

	"github.com/solosock/solosock/conformance/recipes/internal/daemon"
)

func main() { daemon.Main(run) }

func run(ctx context.Context, path string) error {
	ln, err := sockets.NewUnixSocketWithOpts(path, sockets.WithChmod(0o660))
	if err != nil {
		return err
	}
	return daemon.Serve(ctx, ln)
}
