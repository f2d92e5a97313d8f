// Hello is an HTTP daemon on a Unix socket. It takes the lock first and keeps it
// through a graceful shutdown, so a successor never overlaps with it.
//
//	hello [-wait DURATION] [PATH]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/terminal"
)

func main() {
	// Paths and flags are the user's text, so all output is escaped.
	log.SetOutput(terminal.Lines(os.Stderr))
	log.SetFlags(0)
	flag.CommandLine.SetOutput(log.Writer())
	flag.Usage = func() { log.Print("usage: hello [-wait DURATION] [PATH]") }

	wait := flag.Duration("wait", 0, "if the path is in use, stand by for this long")
	if flag.Parse(); flag.NArg() > 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(flag.Arg(0), *wait); err != nil {
		log.Fatal("hello: ", err)
	}
}

func run(sock string, wait time.Duration) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if sock == "" {
		if sock, err = solosock.RuntimePath("hello"); err != nil {
			return err
		}
	}

	lock, err := takeLock(ctx, sock, wait)
	if err != nil {
		return err
	}
	defer lock.Close()
	// A daemon with state would open it here, and close it before the lock.

	ln, err := lock.Listen()
	if err != nil {
		return err
	}
	out := log.New(terminal.Lines(os.Stdout), "", 0)
	if ln.ReplacedStale() {
		out.Print("replaced a stale socket")
	}
	out.Printf("pid %d is serving. Try:", os.Getpid())
	out.Printf("  curl --unix-socket %s http://localhost/", terminal.QuotePath(sock))

	guarded := make(chan error, 1)
	go func() {
		guarded <- ln.Guard(ctx) // until a signal comes, or the path is lost
		stop()                   // so that a second signal cuts the drain short
		_ = ln.Close()
	}()
	if err := serve(ln); !errors.Is(err, net.ErrClosed) {
		return err
	}
	if err := <-guarded; errors.Is(err, solosock.ErrLost) {
		return err
	}
	return nil
}

func takeLock(ctx context.Context, sock string, wait time.Duration) (*solosock.Lock, error) {
	if wait <= 0 {
		return solosock.TryLock(sock)
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	return solosock.WaitLock(ctx, sock)
}

// serve returns once ln is closed and every accepted connection is answered.
// Server.Shutdown would hang up on one whose request it has not read yet.
func serve(ln net.Listener) error {
	var conns sync.WaitGroup
	srv := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, "hello from pid %d\n", os.Getpid())
		}),
		ReadTimeout:  30 * time.Second, // with the next, bounds the drain
		WriteTimeout: 30 * time.Second,
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				conns.Add(1)
			case http.StateClosed, http.StateHijacked:
				conns.Done()
			}
		},
	}
	err := srv.Serve(ln)
	srv.SetKeepAlivesEnabled(false)
	conns.Wait()
	return err
}
