// Ondemand is a command that starts its own daemon. The daemon counts its visitors,
// and exits after ten idle seconds.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/client"
)

var idle = 10 * time.Second

func main() {
	role := visit
	if len(os.Args) > 1 && os.Args[1] == "daemon" {
		role = serve
	}
	sock, err := solosock.RuntimePath("ondemand")
	if err == nil {
		err = role(sock)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "ondemand:", err)
		os.Exit(1)
	}
}

func visit(sock string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	conn, err := client.DialOrStart(ctx, sock, func() (*exec.Cmd, error) {
		self, err := os.Executable()
		return exec.Command(self, "daemon"), err
	})
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = io.Copy(os.Stdout, conn)
	return err
}

func serve(sock string) error {
	ln, err := solosock.OpenListener(sock)
	if err != nil {
		return err
	}
	defer ln.Close()
	// Close would reset a client that has just connected. Drain removes the name, and
	// Accept then yields whoever is queued before it reports net.ErrClosed.
	leave := time.AfterFunc(idle, func() { _ = ln.Drain() })
	defer leave.Stop()
	for visitor := 1; ; visitor++ {
		conn, err := ln.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		leave.Reset(idle)
		_, _ = fmt.Fprintf(conn, "visitor %d of daemon %d\n", visitor, os.Getpid())
		_ = conn.Close()
	}
}
