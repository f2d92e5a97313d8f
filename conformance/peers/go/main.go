// Command go is the peer for the Go library. It exits with status 1 if a goroutine
// outlives its calls.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"sync"
	"time"

	"go.uber.org/goleak"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/internal/serve"
)

func main() {
	ctx, abandon := context.WithCancel(context.Background())
	var s state
	var pending sync.WaitGroup
	serve.Requests(func(r peer.Request) {
		if r.Op == "guard" {
			s.newGuard()
		}
		held := s.current() // now, so that a later request cannot change what r means
		answer := func() { serve.Reply(r.Op, s.handle(ctx, r, held)) }
		if r.Op == "wait" || r.Op == "wait-lock" || r.Op == "guard" || r.Op == "guard-failure" {
			pending.Go(answer)
		} else {
			answer()
		}
	})
	abandon()
	pending.Wait()
	if err := errors.Join(s.closeAll(), goleak.Find()); err != nil {
		log.Fatal(err)
	}
}

// holdings are the latest lock, listener and guard.
type holdings struct {
	lock     *solosock.Lock
	listener *solosock.Listener
	echo     *serve.Echo
	guard    *failures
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

func (s *state) handle(ctx context.Context, r peer.Request, held holdings) peer.Reply {
	if r.TimeoutMs != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(*r.TimeoutMs)*time.Millisecond)
		defer cancel()
	}
	lock, listener, echo := held.lock, held.listener, held.echo
	if echo != nil && (r.Op == "close" || r.Op == "unlock") {
		echo.HangUp()
	}
	switch {
	case r.Op == "open":
		ln, err := solosock.OpenListener(*r.Path, options(r)...)
		return s.serve(r.Name, ln, err)
	case r.Op == "close" && listener != nil:
		return outcome(listener.Close())
	case r.Op == "lock":
		return s.keep(solosock.TryLock(*r.Path))
	case r.Op == "listen" && lock != nil:
		ln, err := lock.Listen(options(r)...)
		return s.serve(r.Name, ln, err)
	case r.Op == "clear-stale" && lock != nil:
		removed, err := lock.ClearStale()
		reply := outcome(err)
		reply.Removed = removed
		return reply
	case r.Op == "unlock" && lock != nil:
		return outcome(lock.Close())
	case r.Op == "inspect":
		return inspect(*r.Path)
	case r.Op == "wait":
		ln, err := solosock.WaitListener(ctx, *r.Path, options(r)...)
		return s.serve(r.Name, ln, checkTimeout(err))
	case r.Op == "wait-lock":
		lock, err := solosock.WaitLock(ctx, *r.Path)
		return s.keep(lock, checkTimeout(err))
	case r.Op == "guard" && listener != nil:
		return outcome(listener.GuardFunc(ctx, held.guard.tell))
	case r.Op == "guard-failure" && held.guard != nil:
		return outcome(held.guard.await(ctx))
	case r.Op == "chdir":
		return outcome(os.Chdir(*r.Path))
	}
	return outcome(fmt.Errorf("cannot %q: it is unknown, or there is nothing to do it to", r.Op))
}

func (s *state) serve(name string, ln *solosock.Listener, err error) peer.Reply {
	if err != nil {
		return outcome(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listener, s.echo = ln, serve.NewEcho(ln, name)
	return peer.Reply{OK: true, ReplacedStale: ln.ReplacedStale()}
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
		err = s.listener.Close()
		<-s.echo.Done()
	}
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	return err
}

// checkTimeout checks what the suite cannot see: a wait ends with ErrInUse only when
// its context has, and the error has to match both.
func checkTimeout(err error) error {
	if errors.Is(err, solosock.ErrInUse) && !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, context.Canceled) {
		return errors.New("this does not match the context's error: " + err.Error())
	}
	return err
}

func options(r peer.Request) (opts []solosock.Option) {
	if r.Mode != nil {
		opts = append(opts, solosock.WithMode(fs.FileMode(*r.Mode)))
	}
	if r.Group != nil {
		opts = append(opts, solosock.WithGroup(*r.Group))
	}
	return opts
}

func inspect(path string) peer.Reply {
	st, err := solosock.Inspect(path)
	if err != nil {
		return outcome(err)
	}
	return peer.Reply{OK: true, Socket: st.Socket.String(), Lock: st.Lock.String(), Owner: owner(st.Owner), Waiters: st.Waiters}
}

func outcome(err error) peer.Reply {
	var refusal *solosock.Error
	switch {
	case err == nil:
		return peer.Reply{OK: true}
	case errors.As(err, &refusal):
		return peer.Reply{Code: string(refusal.Code), Message: err.Error(), Owner: owner(refusal.Owner)}
	}
	return peer.Reply{Code: "peer", Message: err.Error()}
}

func owner(o *solosock.Owner) *peer.Owner {
	if o == nil {
		return nil
	}
	named := &peer.Owner{PID: o.PID, Host: o.Host, Liveness: o.Liveness.String()}
	if !o.Since.IsZero() {
		named.Since = o.Since.Unix()
	}
	return named
}
