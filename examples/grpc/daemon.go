package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"github.com/solosock/solosock"
)

// daemon has state: it numbers its calls, and leaves the count in PATH.calls for its
// successor. It holds the lock from before it reads that file until it has written it.
func daemon(sock string, replace bool) error {
	// The signals stay caught to the end, so a repeated SIGTERM does not lose the count.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	lock, err := takeLock(ctx, sock, replace)
	if err != nil {
		return err
	}
	defer lock.Close()

	var calls atomic.Int64
	if err := load(sock+".calls", &calls); err != nil {
		return err
	}
	ln, err := lock.Listen()
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = ln.Close() }) // hands the socket to a successor, if one waits

	srv := grpc.NewServer(
		grpc.ConnectionTimeout(30*time.Second), // bounds the wait for a client that sends nothing
		grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			_ = grpc.SetHeader(ctx, metadata.Pairs("pid", strconv.Itoa(os.Getpid()), "call", fmt.Sprint(calls.Add(1))))
			return next(ctx, req)
		}))
	healthpb.RegisterHealthServer(srv, health.NewServer())
	err = serve(srv, ln)
	return errors.Join(err, os.WriteFile(sock+".calls", fmt.Appendln(nil, calls.Load()), 0o600))
}

func takeLock(ctx context.Context, sock string, replace bool) (*solosock.Lock, error) {
	if replace {
		return solosock.TakeOver(ctx, sock, solosock.WithReplace())
	}
	return solosock.TryLock(sock)
}

func load(name string, calls *atomic.Int64) error {
	text, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var n int64
	if _, err := fmt.Sscanln(string(text), &n); err != nil {
		return fmt.Errorf("reading the count in %q: %w", name, err)
	}
	calls.Store(n)
	return nil
}

// serve returns once ln is closed and every accepted connection is served. GracefulStop
// hangs up on a connection whose handshake has not begun, so it waits for those first.
func serve(srv *grpc.Server, ln net.Listener) error {
	watched := &watchedListener{Listener: ln}
	err := srv.Serve(watched)
	watched.unread.Wait()
	defer time.AfterFunc(30*time.Second, srv.Stop).Stop() // a stream may never end, and the successor waits
	srv.GracefulStop()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

// A watchedListener counts the connections that the server has neither read nor closed.
type watchedListener struct {
	net.Listener
	unread sync.WaitGroup
}

func (l *watchedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.unread.Add(1)
	return &watchedConn{conn, sync.OnceFunc(l.unread.Done)}, nil
}

type watchedConn struct {
	net.Conn
	begun func()
}

func (c *watchedConn) Read(p []byte) (int, error) {
	c.begun()
	return c.Conn.Read(p)
}

func (c *watchedConn) Close() error {
	c.begun()
	return c.Conn.Close()
}
