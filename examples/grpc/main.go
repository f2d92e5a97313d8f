// Grpc is a gRPC daemon and the client that starts it. It is a module of its own, to
// keep gRPC out of the library's.
//
//	grpc PATH           ask the daemon for its health, starting it if need be
//	grpc PATH daemon    be the daemon
//	grpc PATH replace   be the daemon in place of the one that is running
package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/solosock/solosock/client"
)

func main() {
	var err error
	switch {
	case len(os.Args) == 2:
		err = check(os.Args[1])
	case len(os.Args) == 3 && (os.Args[2] == "daemon" || os.Args[2] == "replace"):
		err = daemon(os.Args[1], os.Args[2] == "replace")
	default:
		err = fmt.Errorf("usage: %s PATH [daemon|replace]", os.Args[0])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func check(sock string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	// Start the daemon once, here. gRPC redials by itself, so a DialOrStart in its
	// dialer would revive a daemon that was told to stop.
	conn, err := client.DialOrStart(ctx, sock, func() (*exec.Cmd, error) {
		self, err := os.Executable()
		return exec.Command(self, sock, "daemon"), err
	})
	if err != nil {
		return err
	}
	_ = conn.Close()

	channel, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return client.Dial(ctx, sock) }))
	if err != nil {
		return err
	}
	defer channel.Close()
	reply, err := healthpb.NewHealthClient(channel).Check(ctx, new(healthpb.HealthCheckRequest))
	if err == nil {
		fmt.Println(reply.GetStatus())
	}
	return err
}
