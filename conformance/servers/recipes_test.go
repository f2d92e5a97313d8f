//go:build linux

package servers

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/testenv"
)

// serve is the manual's recipe: it returns once ln is closed and every accepted
// connection is answered.
func serve(srv *http.Server, ln net.Listener) {
	var conns sync.WaitGroup
	srv.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			conns.Add(1)
		case http.StateClosed, http.StateHijacked:
			conns.Done()
		}
	}
	srv.SetKeepAlivesEnabled(false)
	_ = srv.Serve(ln)
	conns.Wait()
}

// serveCopy is the manual's recipe for reloading: it serves until ctx ends, and leaves ln open.
func serveCopy(ctx context.Context, srv *http.Server, ln *solosock.Listener) error {
	file, err := ln.File()
	if err != nil {
		return err
	}
	defer file.Close()
	dup, err := net.FileListener(file)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = dup.Close() })
	serve(srv, dup)
	return nil
}

// Each server asks for a reload as it answers its first request, while three clients are busy.
func TestReloadInOneProcess(t *testing.T) {
	const reloads = 100
	sock := testenv.Dir(t) + "/s"
	ln, err := solosock.OpenListener(sock)
	must(t, err)
	defer ln.Close()

	var clients sync.WaitGroup
	var busy atomic.Int64
	finished, finish := context.WithCancel(t.Context())
	defer finish()
	busy.Store(3)
	for range 3 {
		clients.Go(func() {
			for heard := 0; heard < reloads; {
				server, err := get(sock)
				if err != nil || server < heard {
					t.Errorf("after server %d, server %d answered (%v)", heard, server, err)
					break
				}
				heard = server
			}
			if busy.Add(-1) == 0 {
				finish()
			}
		})
	}
	for server := 0; finished.Err() == nil; server++ {
		ctx, reload := context.WithCancel(finished)
		must(t, serveCopy(ctx, &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			reload()
			_, _ = fmt.Fprintf(w, "server %d", server)
		})}, ln))
		reload()
	}
	clients.Wait()
}

// A standby waits.
// The holder calls a bare Server.Shutdown.
// The standby must inherit the socket.
func TestShutdownHandsOver(t *testing.T) {
	sock := testenv.Dir(t) + "/s"
	ln, err := solosock.OpenListener(sock)
	must(t, err)
	old := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "1") })}
	go func() { _ = old.Serve(ln) }()
	_, err = get(sock)
	must(t, err)

	var next *solosock.Listener
	waited := make(chan error)
	go func() {
		var err error
		next, err = solosock.WaitListener(t.Context(), sock)
		waited <- err
	}()
	testenv.AwaitHeir(t, sock)
	must(t, old.Shutdown(t.Context()))
	must(t, <-waited)
	defer next.Close()
	if !next.Inherited() {
		t.Error("the standby bound a new socket")
	}
}
