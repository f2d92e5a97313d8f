// Package restarts replaces a daemon again and again under busy clients, for the tests
// of the example servers. They are in several modules, which can all import it here.
package restarts

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/solosock/solosock/internal/testenv"
)

// What [Run] looks for.
var (
	ErrFailedRequest = errors.New("a request failed")
	ErrTwoOwners     = errors.New("two daemons served at once")
)

// A Client makes one request, without retrying, and returns the pid that answered.
type Client func() (pid int, err error)

// Run starts a daemon at sock and replaces it n times, each time once it has answered a
// request. command gives a daemon that stops any predecessor itself. Every daemon must
// exit with status 0, the last one on Run's SIGTERM. Run returns at the first fault, with
// the number of requests that were answered.
func Run(t testing.TB, n int, sock string, command func() *exec.Cmd, clients ...Client) (int, error) {
	t.Helper()
	began := time.Now()
	r := &run{t: t, command: command, daemons: map[int]*daemon{}}
	r.ctx, r.fail = context.WithCancelCause(t.Context())
	defer r.fail(nil)

	current := r.start(0)
	testenv.Until(t, "the first daemon listens", func() bool { return r.ctx.Err() != nil || testenv.Listening(sock) })
	busy, rest := context.WithCancel(r.ctx)
	defer rest()
	var running sync.WaitGroup
	for _, client := range clients {
		running.Go(func() {
			for busy.Err() == nil {
				r.request(client)
			}
		})
	}
	r.await(current.answered, "the first daemon answers")
	for current.generation < n && r.ctx.Err() == nil {
		next := r.start(current.generation + 1)
		r.await(next.answered, "a replacement answers")
		r.await(current.exited, "a replaced daemon exits")
		current = next
	}
	rest()
	running.Wait()
	_ = current.process.Signal(syscall.SIGTERM)
	r.await(current.exited, "the last daemon exits")

	t.Logf("%d restarts and %d requests in %.1f s", current.generation, r.answers, time.Since(began).Seconds())
	return r.answers, context.Cause(r.ctx)
}

type run struct {
	t       testing.TB
	command func() *exec.Cmd
	ctx     context.Context // ends at the first fault, which is its cause
	fail    context.CancelCauseFunc

	mu      sync.Mutex
	daemons map[int]*daemon // by pid
	newest  int             // the latest generation that has answered
	answers int
}

type daemon struct {
	generation       int
	process          *os.Process
	answered, exited chan struct{}
	markAnswered     func()
}

func (r *run) start(generation int) *daemon {
	cmd := r.command()
	cmd.Stderr = os.Stderr
	r.mu.Lock() // so that no answer is looked up before its pid is known
	defer r.mu.Unlock()
	testenv.Must(r.t, cmd.Start())
	d := &daemon{generation: generation, process: cmd.Process, answered: make(chan struct{}), exited: make(chan struct{})}
	d.markAnswered = sync.OnceFunc(func() { close(d.answered) })
	r.daemons[cmd.Process.Pid] = d
	go func() {
		defer close(d.exited)
		if err := cmd.Wait(); err != nil {
			r.fail(fmt.Errorf("daemon %d: %w", generation, err))
		}
	}()
	r.t.Cleanup(func() {
		_ = d.process.Kill()
		<-d.exited
	})
	return d
}

// request finds two owners when a daemon answers a request that was made after its
// successor had answered one.
func (r *run) request(client Client) {
	r.mu.Lock()
	newest := r.newest
	r.mu.Unlock()

	pid, err := client()

	r.mu.Lock()
	defer r.mu.Unlock()
	switch d := r.daemons[pid]; {
	case err != nil:
		r.fail(fmt.Errorf("%w after daemon %d had answered: %w", ErrFailedRequest, newest, err))
	case d == nil:
		r.fail(fmt.Errorf("%w: pid %d, which is none of ours, answered", ErrTwoOwners, pid))
	case d.generation < newest:
		r.fail(fmt.Errorf("%w: daemon %d answered after daemon %d", ErrTwoOwners, d.generation, newest))
	default:
		r.answers++
		r.newest = max(r.newest, d.generation)
		d.markAnswered()
	}
}

func (r *run) await(event <-chan struct{}, what string) {
	select {
	case <-event:
	case <-r.ctx.Done():
	case <-time.After(testenv.Patience):
		r.fail(fmt.Errorf("gave up waiting until %s", what))
	}
}
