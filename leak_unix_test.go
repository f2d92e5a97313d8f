//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"os"
	"runtime/debug"
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/internal/testenv"
)

// checkDescriptors returns a function that fails the test if more descriptors or
// goroutines exist by then. The collector is off meanwhile, since it would close a
// leaked os.File and hide it.
func checkDescriptors(t *testing.T) (done func()) {
	t.Helper()
	must(t, testenv.Foreign(t, sockPath(t)).Close()) // the runtime opens its poller on first use
	count := func() (n int) {
		for fd := range uintptr(1024) {
			if _, err := unix.FcntlInt(fd, unix.F_GETFD, 0); err == nil {
				n++
			}
		}
		return n
	}
	percent := debug.SetGCPercent(-1)
	before, running := count(), goleak.IgnoreCurrent()
	return func() {
		t.Helper()
		if after := count(); after > before {
			t.Errorf("%d descriptors leaked", after-before)
		}
		debug.SetGCPercent(percent)
		goleak.VerifyNone(t, running)
	}
}

func TestTenThousandCyclesLeakNothing(t *testing.T) {
	sock := sockPath(t)
	defer checkDescriptors(t)()
	for range testenv.Rounds(10_000, 100) {
		ln, err := OpenListener(sock)
		must(t, err)
		must(t, ln.Close())
	}
}

func TestRefusalsLeakNothing(t *testing.T) {
	locked, live, plain := sockPath(t), sockPath(t), sockPath(t)
	mustLock(t, locked)
	testenv.Foreign(t, live)
	must(t, os.WriteFile(plain, nil, 0o600))
	defer checkDescriptors(t)()
	for _, sock := range []string{locked, live, plain, plain + "/s"} {
		if _, err := OpenListener(sock); err == nil {
			t.Errorf("opened %s", sock)
		}
		_, err := Inspect(sock)
		must(t, err)
	}
}
