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
		serve.Reply(r.Op, s.handle(ctx, r))
	})
	abandon()
	pending.Wait()
	if err := errors.Join(s.closeAll(), goleak.Find()); err != nil {
		log.Fatal(err)
	}
}

// state is what the peer holds.
type state struct {
	mu       sync.Mutex
	lock     *solosock.Lock
	listener *solosock.Listener
	echo     *serve.Echo
}

func (s *state) handle(_ context.Context, r peer.Request) peer.Reply {
	s.mu.Lock()
	lock, listener, echo := s.lock, s.listener, s.echo
	s.mu.Unlock()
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
	return peer.Reply{OK: true, Socket: st.Socket.String(), Lock: st.Lock.String(), Owner: owner(st.Owner)}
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
