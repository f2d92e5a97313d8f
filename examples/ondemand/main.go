// Ondemand is a command that starts its own daemon. The daemon counts its visitors,
// and exits after ten idle seconds.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/client"
)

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
	for visitor := 1; ; visitor++ {
		if err := ln.SetDeadline(time.Now().Add(10 * time.Second)); err != nil {
			return err
		}
		conn, err := ln.Accept()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil
		} else if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(conn, "visitor %d of daemon %d\n", visitor, os.Getpid())
		_ = conn.Close()
	}
}
