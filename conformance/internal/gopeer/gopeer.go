// Package gopeer is the peer for the Go library.
package gopeer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/internal/serve"
)

// A Filter sees each request with its reply, and returns the reply to give.
type Filter func(peer.Request, peer.Reply) peer.Reply

// Run is the peer, given its arguments. It claims everything.
func Run(args []string) error {
	return RunFiltered(args, peer.Claims, func(_ peer.Request, reply peer.Reply) peer.Reply { return reply })
}

// RunFiltered is Run for a peer that poses as another implementation.
func RunFiltered(args []string, claims []peer.Claim, filter Filter) error {
	if len(args) > 0 {
		return beDaemon(args[0], filter)
	}
	ctx, abandon := context.WithCancel(context.Background())
	var s state
	var pending sync.WaitGroup
	serve.Requests(claims, func(r peer.Request) {
		if r.Op == "guard" {
			s.newGuard()
		}
		held := s.current() // now, so that a later request cannot change what r means
		answer := func() { serve.Reply(r.Op, filter(r, s.handle(ctx, r, held))) }
		switch r.Op {
		case "wait", "wait-lock", "take-over", "stop", "dial", "guard", "guard-failure":
			pending.Go(answer)
		default:
			answer()
		}
	})
	abandon()
	pending.Wait()
	return s.closeAll()
}

// holdings are the latest lock, listener and guard.
type holdings struct {
	lock     *solosock.Lock
	listener *solosock.Listener
	echo     *serve.Echo
	under    *solosock.Lock // the lock that listener came from, if any
	guard    *failures
}

// closing runs a call that closes the listener, and then lets its last clients be greeted.
func (h holdings) closing(call func() error) error {
	h.echo.HangUp()
	err := call()
	<-h.echo.Done()
	h.echo.HangUp()
	return err
}

type state struct {
	mu sync.Mutex
	holdings
}

func (s *state) current() holdings {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.holdings
}

func (s *state) newGuard() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.guard = &failures{told: make(chan struct{})}
}

func (s *state) handle(abandon context.Context, r peer.Request, held holdings) peer.Reply {
	ctx := abandon
	if r.TimeoutMs != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(*r.TimeoutMs)*time.Millisecond)
		defer cancel()
	}
	lock, listener, echo := held.lock, held.listener, held.echo
	switch {
	case r.Op == "open":
		ln, err := solosock.OpenListener(*r.Path, options(r)...)
		return s.serve(r.Name, nil, ln, err)
	case r.Op == "close" && listener != nil:
		return outcome(held.closing(listener.Close))
	case r.Op == "drain" && listener != nil:
		echo.Linger()
		err := listener.Drain()
		<-echo.Done()
		return outcome(err)
	case r.Op == "lock":
		return s.keep(solosock.TryLock(*r.Path))
	case r.Op == "listen" && lock != nil:
		ln, err := lock.Listen(options(r)...)
		return s.serve(r.Name, lock, ln, err)
	case r.Op == "clear-stale" && lock != nil:
		removed, err := lock.ClearStale()
		reply := outcome(err)
		reply.Removed = removed
		return reply
	case r.Op == "unlock" && lock != nil && lock == held.under:
		return outcome(held.closing(lock.Close))
	case r.Op == "unlock" && lock != nil:
		if echo != nil {
			echo.HangUp()
		}
		return outcome(lock.Close())
	case r.Op == "inspect":
		return inspect(*r.Path)
	case r.Op == "wait":
		ln, err := solosock.WaitListener(ctx, *r.Path, options(r)...)
		return s.serve(r.Name, nil, ln, checkTimeout(r, err))
	case r.Op == "wait-lock":
		lock, err := solosock.WaitLock(ctx, *r.Path)
		return s.keep(lock, checkTimeout(r, err))
	case r.Op == "take-over":
		lock, err := solosock.TakeOver(ctx, *r.Path, options(r)...)
		return s.keep(lock, checkTimeout(r, err))
	case r.Op == "stop":
		return outcome(checkTimeout(r, solosock.Stop(ctx, *r.Path, stopOptions(r)...)))
	case r.Op == "guard" && listener != nil:
		return outcome(listener.GuardFunc(ctx, held.guard.tell))
	case r.Op == "guard-failure" && held.guard != nil:
		return outcome(held.guard.await(ctx))
	case r.Op == "runtime-path" && r.App != nil:
		return runtimePath(*r.App)
	case r.Op == "dial":
		return dial(ctx, abandon, r)
	case r.Op == "chdir":
		return outcome(os.Chdir(*r.Path))
	}
	return outcome(fmt.Errorf("cannot %q: it is unknown, or there is nothing to do it to", r.Op))
}

func (s *state) serve(name string, under *solosock.Lock, ln *solosock.Listener, err error) peer.Reply {
	if err != nil {
		return outcome(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listener, s.under, s.echo = ln, under, serve.NewEcho(ln, name)
	return peer.Reply{OK: true, ReplacedStale: ln.ReplacedStale(), Inherited: ln.Inherited()}
}

func (s *state) keep(lock *solosock.Lock, err error) peer.Reply {
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.lock = lock
	}
	return outcome(err)
}

func (s *state) closeAll() (err error) {
	if s.listener != nil {
		err = s.closing(s.listener.Close)
	}
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	return err
}

// checkTimeout checks what the suite cannot see: a wait that gives up does so because
// its context has ended, and the error has to match both that and ErrInUse.
func checkTimeout(r peer.Request, err error) error {
	if r.Below != "" && err != nil && !strings.HasPrefix(err.Error(), "gave up") {
		return err // it does not stand by for a holder that is up to date
	}
	if errors.Is(err, solosock.ErrInUse) && !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, context.Canceled) {
		return errors.New("this does not match the context's error: " + err.Error())
	}
	return err
}
