package conformance

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// needStopping skips where the kernel can vouch for no holder.
func needStopping(t *testing.T) {
	t.Helper()
	_, path := scratch(t)
	defer holdLock(t, path)()
	needLockTable(t, path)
	if runtime.GOOS == "linux" && !hasPidfd() {
		t.Skip("needs a kernel with pidfd_open")
	}
}

func cannotStop(path, why string) refusal {
	return refusal{"unsupported", "refusing to stop the holder of " + path + ": " + why}
}

const (
	itself    = "it is this process"
	notHolder = "a process that does not hold the lock serves it"
	unseen    = "its process cannot be seen from here"
)

func onlyTookTheLock(pid int) string {
	return fmt.Sprintf("pid %d took the lock but does not hold it; a child of it may", pid)
}

var pendingPattern = regexp.MustCompile(`(?m)^ShdPnd:\s*([0-9a-f]+)$`)

// askedToEnd reports whether SIGTERM or SIGKILL is pending for the process with this
// directory in /proc. A stopped process keeps such a signal, and so does one that it killed.
func askedToEnd(t *testing.T, proc string) bool {
	t.Helper()
	status, err := os.ReadFile(proc + "/status")
	if err != nil {
		return true // it has ended, and been reaped
	}
	m := pendingPattern.FindStringSubmatch(string(status))
	if m == nil {
		t.Skip("needs a kernel that shows pending signals")
	}
	pending, err := strconv.ParseUint(m[1], 16, 64)
	check(t, err)
	return pending&(1<<(syscall.SIGTERM-1)|1<<(syscall.SIGKILL-1)) != 0
}

func procOf(pid int) string { return fmt.Sprint("/proc/", pid) }

// isSparedBy requires that f sends the instance no signal.
func (in *instance) isSparedBy(f func()) {
	in.t.Helper()
	in.meanwhile(func() {
		f()
		if runtime.GOOS == "linux" {
			equal(in.t, in.name+" was signalled", askedToEnd(in.t, procOf(in.HostPID())), false)
		}
	})
	in.must(peer.Inspect(os.DevNull))
}

// isAskedToEnd returns once a stopped instance has been signalled.
func (in *instance) isAskedToEnd() {
	in.t.Helper()
	eventually(in.t, func() error {
		if !askedToEnd(in.t, procOf(in.HostPID())) {
			return errors.New("nobody has signalled " + in.name)
		}
		return nil
	})
}

// goes returns once the instance has ended without being told to by the suite.
func (in *instance) goes() {
	in.t.Helper()
	select {
	case <-in.Done():
		in.ended = true
	case <-time.After(peer.Patience):
		in.t.Fatalf("%s is still running after %v", in.name, peer.Patience)
	}
}

// exits is goes, with status 0.
func (in *instance) exits() {
	in.t.Helper()
	in.goes()
	in.end()
}
