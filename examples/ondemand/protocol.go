package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
)

// serve greets each visitor with one line, until ln has no more.
func serve(ln net.Listener, visited func()) error {
	for visitor := 1; ; visitor++ {
		conn, err := ln.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		visited()
		_, _ = fmt.Fprintf(conn, "visitor %d of daemon %d\n", visitor, os.Getpid())
		_ = conn.Close()
	}
}

// visit prints the daemon's greeting.
func visit(conn net.Conn) error {
	defer conn.Close()
	_, err := io.Copy(os.Stdout, conn)
	return err
}
