// Package daemon is what the recipes in Go share: everything but getting the listener.
package daemon

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
)

// Main calls run with the path that is the only argument, and a context that SIGTERM ends.
func Main(run func(ctx context.Context, path string) error) {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatalf("usage: %s PATH", os.Args[0])
	}
	ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	if err := run(ctx, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

// Serve tells each client our pid until ctx ends, and then closes ln.
func Serve(ctx context.Context, ln net.Listener) error {
	go func() {
		for {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			_, _ = fmt.Fprintln(conn, os.Getpid())
			_ = conn.Close()
		}
	}()
	<-ctx.Done()
	return ln.Close()
}
