package solosock

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/solosock/solosock/internal/testenv"
)

// waitInBackground returns once a waiter for the lock has been refused twice.
func waitInBackground(ctx context.Context, t *testing.T, p *path) (result func() (*Lock, error)) {
	tries := make(chan struct{}, 2)
	p.sys.flock = func(f file) error {
		err := f.lock()
		if errors.Is(err, errBusy) && len(tries) < cap(tries) {
			tries <- struct{}{}
		}
		return err
	}
	var lock *Lock
	var err error
	done := make(chan struct{})
	go func() {
		lock, err = (&waiter{path: p}).wait(ctx)
		close(done)
	}()
	for range cap(tries) {
		select {
		case <-tries:
		case <-done:
			t.Fatalf("the wait ended early, with %v", err)
		}
	}
	return func() (*Lock, error) {
		<-done
		return lock, err
	}
}

func TestWaiterTakesOverFromAKilledHolder(t *testing.T) {
	for _, queueUsable := range []bool{true, false} {
		p := testPath(t)
		left := []string{"s.sock.lock"}
		if !queueUsable {
			must(t, os.WriteFile(p.queue().dir, nil, 0o600))
			left = append(left, "s.sock.queue")
		}
		holder := spawn(t, "lock", p.given)
		ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
		result := waitInBackground(ctx, t, p)
		holder.kill()
		lock, err := result()
		cancel()
		must(t, err)
		_, err = TryLock(p.given)
		wantRefusal(t, err, CodeLocked, p.given, lockedBy(os.Getpid()))
		must(t, lock.Close())
		wantFiles(t, filepath.Dir(p.given), left...)
	}
}

// An expiring context has its deadline pass when the test says so.
type expiring struct{ context.Context }

func (c expiring) Err() error {
	if c.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

func TestTimeoutExplainsItself(t *testing.T) {
	p := testPath(t)
	holder := spawn(t, "lock", p.given)
	ctx, expire := context.WithCancel(t.Context())
	result := waitInBackground(expiring{ctx}, t, p)
	expire()
	_, err := result()
	var refusal *Error
	if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, ErrInUse) || !errors.As(err, &refusal) {
		t.Fatalf("got %#v", err)
	}
	wantRefusal(t, refusal, CodeLocked, p.given, lockedBy(holder.Process.Pid))
	want := fmt.Sprintf(`^gave up waiting for %s after \d+\.\ds \(attempts: ([2-9]|\d\d+), waiters ahead: 0\): %s$`,
		regexp.QuoteMeta(p.given), regexp.QuoteMeta(refusal.Error()))
	if !regexp.MustCompile(want).MatchString(err.Error()) {
		t.Errorf("got %s", err)
	}
}

func TestSpentDeadlineStillAllowsOneTry(t *testing.T) {
	sock := sockPath(t)
	ctx, cancel := context.WithDeadline(t.Context(), longAgo)
	defer cancel()
	lock, err := WaitLock(ctx, sock)
	must(t, err)
	if _, err := WaitLock(ctx, sock); !errors.Is(err, ErrInUse) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	must(t, lock.Close())
}

// The wait is cancelled at its first lstat, then at its second, and so on, which
// covers every stage from the first try to the sleeps.
func TestCancellingAtAnyMomentLeavesNothing(t *testing.T) {
	p := testPath(t)
	mustLock(t, p.given)
	defer checkDescriptors(t)()
	for moment := range 12 {
		ctx, cancel := context.WithCancel(t.Context())
		if moment == 0 {
			cancel()
		}
		calls := 0
		p.sys.lstat = func(name string) (fileInfo, error) {
			if calls++; calls == moment {
				cancel()
			}
			return lstat(name)
		}
		if _, err := (&waiter{path: p}).wait(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("moment %d: got %v", moment, err)
		}
		cancel()
		wantFiles(t, filepath.Dir(p.given), "s.sock.lock")
	}
}

// A is serving a request.
// A shuts its server down, which closes the listener at once.
// B waits for the lock, and is refused while the request runs.
// The request ends, and A closes its lock. Only now may B start.
func TestStandbyStartsOnlyAfterTheDrain(t *testing.T) {
	testenv.NeedSockets(t)
	p := testPath(t)
	lock := mustLock(t, p.given)
	ln, err := lock.Listen()
	must(t, err)
	running, finish := make(chan struct{}), make(chan struct{})
	srv := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		close(running)
		<-finish
	})}
	var served, drained sync.WaitGroup
	served.Go(func() { _ = srv.Serve(ln) })
	client, err := net.Dial("unix", p.given)
	must(t, err)
	defer client.Close()
	_, err = client.Write([]byte("GET / HTTP/1.0\r\n\r\n"))
	must(t, err)
	<-running

	drained.Go(func() { _ = srv.Shutdown(t.Context()) })
	served.Wait()
	result := waitInBackground(t.Context(), t, p)
	close(finish)
	drained.Wait()
	must(t, lock.Close())
	b, err := result()
	must(t, err)
	must(t, b.Close())
}
