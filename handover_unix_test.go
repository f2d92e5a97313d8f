//go:build linux || darwin || freebsd

package solosock

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/internal/sys"
	"github.com/solosock/solosock/internal/testenv"
)

// These drive an heir by hand, one step at a time.

// steadyCalls is a seam to which no ticket looks hung, however slowly the test runs.
func steadyCalls() *seam {
	calls := realCalls()
	calls.lstat = func(name string) (sys.FileInfo, error) {
		info, err := sys.Lstat(name)
		info.ModTime = time.Now()
		return info, err
	}
	return calls
}

func newHolder(t *testing.T, p path, opts ...Option) *Listener {
	t.Helper()
	ln, err := openListener(steadyCalls(), p.given, opts...)
	must(t, err)
	t.Cleanup(func() { _ = ln.Close() })
	return ln
}

// newHeir returns a waiter for a listener, with its ticket and its inbox.
func newHeir(t *testing.T, p path, opts ...Option) *waiter {
	t.Helper()
	set, err := validateOptions(p, options{}.with(opts), true)
	must(t, err)
	w := newWaiter(steadyCalls(), p, listening, set)
	if w.enter(w.queue.Enter()); w.inbox == nil {
		t.Fatal("the waiter is no heir")
	}
	t.Cleanup(w.leave)
	return w
}

// succeed has w take the path, and checks whether it inherited the socket.
func succeed(t *testing.T, w *waiter, inherited bool) *Listener {
	t.Helper()
	lock, err := w.try()
	must(t, err)
	w.leave()
	t.Cleanup(func() { _ = lock.Close() })
	if got := lock.listener.Inherited(); got != inherited {
		t.Fatalf("inherited is %t", got)
	}
	return lock.listener
}

func dial(t *testing.T, sock string) net.Conn {
	t.Helper()
	client, err := net.Dial("unix", sock)
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func wantAccepted(t *testing.T, ln *Listener) {
	t.Helper()
	must(t, ln.SetDeadline(time.Now().Add(testenv.Patience)))
	conn, err := ln.Accept()
	must(t, err)
	must(t, conn.Close())
}

// acceptAll accepts in the background until that fails.
func acceptAll(ln *Listener) (wait func() (accepted int, err error)) {
	var (
		n    int
		err  error
		done = make(chan struct{})
	)
	go func() {
		defer close(done)
		for ; ; n++ {
			var conn net.Conn
			if conn, err = ln.Accept(); err != nil {
				return
			}
			_ = conn.Close()
		}
	}()
	return func() (int, error) { <-done; return n, err }
}

// The holder accepts all the while.
// Clients connect before its offer, just after it, and after its close.
// Each must be accepted by one side or the other.
func TestAcceptBesideCloseDropsNobody(t *testing.T) {
	p := testPath(t)
	holder, heir := newHolder(t, p), newHeir(t, p)
	holder.lock.calls.send = func(c sys.Conn, line string, s *sys.Socket) error {
		dial(t, p.given)
		defer dial(t, p.given)
		return c.Send(line, s)
	}
	wait := acceptAll(holder)
	must(t, holder.Close())
	dial(t, p.given)
	accepted, err := wait()
	if !errors.Is(err, net.ErrClosed) || accepted > 2 {
		t.Fatalf("the holder accepted %d, and then got %v", accepted, err)
	}
	ln := succeed(t, heir, true)
	for range 3 - accepted {
		wantAccepted(t, ln)
	}
}

// The holder binds through a symlink, and leaves the socket blocking.
func TestInheritedListenerIsLikeOneOfOurOwn(t *testing.T) {
	p := testPath(t)
	link := filepath.Join(testenv.Dir(t), "link")
	must(t, os.Symlink(filepath.Dir(p.given), link))
	theirs, err := newPath(filepath.Join(link, "s.sock"))
	must(t, err)
	holder, heir := newHolder(t, theirs), newHeir(t, p, WithVersion("2"))
	control(t, holder, func(fd int) { must(t, unix.SetNonblock(fd, false)) })
	must(t, holder.Close())

	ln := succeed(t, heir, true)
	if got := ln.Addr().String(); got != p.given {
		t.Errorf("Addr is %s", got)
	}
	control(t, ln, func(fd int) {
		if flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); flags&unix.O_NONBLOCK == 0 {
			t.Error("the socket blocks")
		}
	})
	must(t, ln.repair())
	must(t, errors.Join(os.Remove(p.given), os.Remove(p.lockName), ln.repair()))
	wantReachable(t, p.given, ln)
	if r, _ := peekRecord(p); r.Version != "2" {
		t.Errorf("the guard's record has version %q", r.Version)
	}
}

func control(t *testing.T, ln *Listener, f func(fd int)) {
	t.Helper()
	raw, err := ln.SyscallConn()
	must(t, err)
	must(t, raw.Control(func(fd uintptr) { f(int(fd)) }))
}

func TestSocketThatIsNotOursToRemoveIsNotOffered(t *testing.T) {
	for name, disown := range map[string]func(*Listener){
		"kept":    func(ln *Listener) { ln.SetUnlinkOnClose(false) },
		"adopted": func(ln *Listener) { ln.sock.Load().adopted = true },
	} {
		for _, end := range []func(*Listener) error{(*Listener).Close, (*Listener).Drain} {
			p := testPath(t)
			holder, heir := newHolder(t, p), newHeir(t, p)
			disown(holder)
			must(t, errors.Join(end(holder), holder.Close()))
			if heir.inbox.hasOffer() {
				t.Errorf("a socket that was %s was offered", name)
			}
			wantFiles(t, filepath.Dir(p.given), "s.sock", "s.sock.lock", "s.sock.queue")
		}
	}
}

func TestNoHandoverUnlessThePeerIsOurUser(t *testing.T) {
	for _, peerUID := range []func(sys.Conn) (int, error){
		func(sys.Conn) (int, error) { return os.Geteuid() + 1, nil },
		func(sys.Conn) (int, error) { return os.Geteuid(), errors.ErrUnsupported },
	} {
		for _, asHolder := range []bool{true, false} {
			p := testPath(t)
			holder, heir := newHolder(t, p), newHeir(t, p)
			if asHolder {
				holder.lock.calls.peerUID = peerUID
			} else {
				heir.calls.peerUID = peerUID
			}
			must(t, holder.Close())
			succeed(t, heir, false)
		}
	}
}

func TestFailedOfferIsAnOrdinaryClose(t *testing.T) {
	p := testPath(t)
	holder, heir := newHolder(t, p), newHeir(t, p)
	holder.lock.calls.send = func(sys.Conn, string, *sys.Socket) error { return unix.EAGAIN }
	must(t, holder.Close())
	wantFiles(t, filepath.Dir(p.given), "s.sock.lock", "s.sock.queue")
	succeed(t, heir, false)
}

// The holder offers its socket, and still holds the lock.
// A cleaner deletes the lock file, so the heir can lock a new one.
// The heir must not serve the socket beside the holder.
func TestOfferUnderAnotherLockFileIsRefused(t *testing.T) {
	p := testPath(t)
	holder, heir := newHolder(t, p), newHeir(t, p)
	must(t, errors.Join(holder.Drain(), os.Remove(p.lockName)))
	_, err := heir.try()
	wantRefusal(t, err, CodeLive, p.given, "PATH is in use by another process")
}

// The holder offers its socket, and lets go.
// A starter has the lock for a moment, so the heir's try is refused.
// The heir's ticket and address are removed, as if it were hung.
// The offer must outlast both.
func TestOfferOutlastsARefusalAndTheTicket(t *testing.T) {
	p := testPath(t)
	holder, heir := newHolder(t, p), newHeir(t, p)
	must(t, holder.Close())
	starter := mustLock(t, p.given)
	if _, err := heir.try(); !errors.Is(err, sys.ErrBusy) {
		t.Fatalf("got %v", err)
	}
	must(t, starter.Close())
	if err := os.RemoveAll(p.queueDir()); !errors.Is(err, unix.ENOTEMPTY) { // NFS keeps an open file, renamed
		must(t, err)
	}
	heir.queueUp()
	succeed(t, heir, true)
}

// A is handed the socket, and cannot listen on it.
// The socket must go on to B, with the client that waits there.
func TestHeirThatFailsPassesTheSocketOn(t *testing.T) {
	p := testPath(t)
	holder, a, b := newHolder(t, p), newHeir(t, p), newHeir(t, p)
	must(t, holder.Close())
	dial(t, p.given)
	a.calls.listen = func(*sys.Socket) error { return unix.EMFILE }
	if _, err := a.try(); !errors.Is(err, unix.EMFILE) {
		t.Fatalf("got %v", err)
	}
	a.leave()
	wantAccepted(t, succeed(t, b, true))
}

func TestSpareWithAnotherModeIsReplaced(t *testing.T) {
	p := testPath(t)
	holder, heir := newHolder(t, p, WithMode(0o666)), newHeir(t, p)
	must(t, holder.Close())
	wantReachable(t, p.given, succeed(t, heir, false))
}

func TestSpareWithAnotherGroupIsReplaced(t *testing.T) {
	for _, opt := range []Option{ownGroup(), WithMode(0o660)} {
		p := testPath(t)
		holder, heir := newHolder(t, p, opt), newHeir(t, p, opt)
		must(t, holder.Close())
		heir.calls.lstat = func(name string) (sys.FileInfo, error) {
			info, err := sys.Lstat(name)
			if name == p.abs {
				info.GID += 12345
			}
			return info, err
		}
		succeed(t, heir, false)
	}
}

func TestListenStartsFromTheOptionsOfTakeOver(t *testing.T) {
	p := testPath(t)
	lock, err := TakeOver(t.Context(), p.given, WithMode(0o640), WithVersion("1"), WithReplace())
	must(t, err)
	defer lock.Close()
	ln, err := lock.Listen(WithVersion("2"))
	must(t, err)
	if r, _ := peekRecord(p); ln.access.mode != 0o640 || r.Version != "2" {
		t.Errorf("got mode %o and version %q", ln.access.mode, r.Version)
	}
}

// Each round has an offer that is refused, one that is kept, a second copy of that, and
// one that is never read.
func TestHandoversLeakNothing(t *testing.T) {
	p := testPath(t)
	defer checkDescriptors(t)()
	for range 50 {
		holder, heir := newHolder(t, p), newHeir(t, p)
		stranger, found := findHeir(holder.lock.calls, p)
		if !found {
			t.Fatal("found no heir")
		}
		must(t, stranger.Send("garbage\n", holder.sock.Load().Socket))
		stranger.Close()
		must(t, errors.Join(holder.Drain(), holder.Close()))
		ln := succeed(t, heir, true)
		quitter := newHeir(t, p)
		must(t, ln.Close())
		quitter.leave()
	}
}

// The wait is cancelled at its first lstat, then at its second, and so on, which covers
// the making of the inbox.
func TestCancelledHeirLeavesNothing(t *testing.T) {
	p := testPath(t)
	mustLock(t, p.given)
	defer checkDescriptors(t)()
	for moment := 1; moment <= 10; moment++ {
		ctx, cancel := context.WithCancel(t.Context())
		calls, count := realCalls(), 0
		calls.lstat = func(name string) (sys.FileInfo, error) {
			if count++; count == moment {
				cancel()
			}
			return sys.Lstat(name)
		}
		if _, err := newWaiter(calls, p, listening, settings{access: access{mode: 0o600}}).wait(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("moment %d: got %v", moment, err)
		}
		cancel()
		wantFiles(t, filepath.Dir(p.given), "s.sock.lock")
	}
}
