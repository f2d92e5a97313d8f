//go:build linux || darwin || freebsd

package solosock

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/internal/sys"
)

// Two goroutines wait in Accept.
// A client connects in the instant before Drain's unlink.
// One of them must return it, and both must then find the listener closed.
func TestDrainEndsEveryAccept(t *testing.T) {
	p := testPath(t)
	ln := newHolder(t, p)
	ln.lock.calls.unlink = func(name string) error {
		dial(t, name)
		return sys.Unlink(name)
	}
	first, second := acceptAll(ln), acceptAll(ln)
	must(t, ln.Drain())
	_ = ln.SetDeadline(time.Time{}) // must not put them back to sleep
	a, errA := first()
	b, errB := second()
	if a+b != 1 || !errors.Is(errA, net.ErrClosed) || !errors.Is(errB, net.ErrClosed) {
		t.Errorf("accepted %d, and then got %v and %v", a+b, errA, errB)
	}
}

func TestDrainEndsTheGuardAndLeaksNothing(t *testing.T) {
	p := testPath(t)
	defer checkDescriptors(t)()
	ln := newHolder(t, p)
	must(t, errors.Join(ln.Drain(), ln.Drain(), ln.repair(), ln.Guard(t.Context()), ln.Close(), ln.Drain()))
	wantFiles(t, filepath.Dir(p.given), "s.sock.lock")
}

// A second name for the socket stands in for a connect that found the first before the unlink.
func TestDrainRefusesALateClient(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux refuses such a connect")
	}
	p := testPath(t)
	ln := newHolder(t, p)
	ln.lock.calls.unlink = func(name string) error { return os.Rename(name, name+".late") }
	must(t, ln.Drain())
	if err := sys.Connect(p.given+".late", sys.Stream); !errors.Is(err, sys.ErrRefused) {
		t.Errorf("got %v", err)
	}
}

// An earlier offer may still be on its way, and its heir would find the name still there.
func TestDrainThatCannotUnlinkLeavesTheSocketUsable(t *testing.T) {
	p := testPath(t)
	ln := newHolder(t, p)
	ln.lock.calls.unlink = func(string) error { return unix.EROFS }
	wantRefusal(t, ln.Drain(), CodeIO, p.given, "removing socket PATH: read-only file system")
	must(t, sys.Connect(p.given, sys.Stream))
}
