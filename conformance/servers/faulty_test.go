//go:build linux

package servers

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/restarts"
	"github.com/solosock/solosock/internal/testenv"
)

// A harness that cannot catch these servers proves nothing. It returns at the first
// fault, which as a rule comes within a few restarts.
func TestFaultyServersAreCaught(t *testing.T) {
	for fault, want := range map[string]error{
		"shutdown":    restarts.ErrFailedRequest,
		"no-handover": restarts.ErrFailedRequest,
		"no-lock":     restarts.ErrTwoOwners,
	} {
		t.Run(fault, func(t *testing.T) {
			sock := testenv.Dir(t) + "/s"
			var shared []*os.File
			if fault == "no-lock" {
				file, err := testenv.Foreign(t, sock).File()
				must(t, err)
				defer file.Close()
				shared = append(shared, file)
			}
			err := restart(t, 1000, sock, func() *exec.Cmd {
				cmd := testenv.Self(fault, sock)
				cmd.ExtraFiles = shared
				return cmd
			})
			if t.Log(err); !errors.Is(err, want) {
				t.Errorf("want %q", want)
			}
		})
	}
}

// faultyServer has the one fault that its role names.
func faultyServer() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	ln, err := faultyListener(ctx, os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	srv := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, "hello from pid %d\n", os.Getpid())
	})}
	if testenv.Role() != "shutdown" {
		context.AfterFunc(ctx, func() { _ = ln.Close() })
		serve(srv, ln)
		return
	}
	go func() { _ = srv.Serve(ln) }()
	<-ctx.Done()
	_ = srv.Shutdown(context.Background())
}

func faultyListener(ctx context.Context, sock string) (net.Listener, error) {
	switch testenv.Role() {
	case "no-lock": // every instance accepts from one socket
		return net.FileListener(os.NewFile(3, sock))
	case "no-handover": // the holder closes with no heir in sight
		if err := solosock.Stop(ctx, sock); err != nil {
			return nil, err
		}
	}
	return solosock.WaitListener(ctx, sock, solosock.WithReplace())
}
