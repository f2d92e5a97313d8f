package conformance

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// A case that lacks what its machine could be given, such as root or a program, calls skip.
// One that cannot apply to the kernel or the filesystem calls t.Skip.

// skip skips the case, or fails it under SOLOSOCK_NO_SKIP, so that CI cannot pass by skipping.
func skip(t *testing.T, reason string) {
	t.Helper()
	if os.Getenv("SOLOSOCK_NO_SKIP") == "1" {
		t.Fatal("SOLOSOCK_NO_SKIP is set, and this case " + reason)
	}
	t.Skip(reason)
}

func needLinux(t *testing.T, what string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux for " + what)
	}
}

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		skip(t, "needs root")
	}
}

func needProgram(t *testing.T, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		skip(t, "needs "+name)
	}
}

// needNamespaces takes the result of making some.
func needNamespaces(t *testing.T, err error) {
	t.Helper()
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS) {
		t.Skipf("needs a kernel with namespaces: %v", err)
	} else if err != nil {
		skip(t, "needs permission to make namespaces: "+err.Error())
	}
}

// needLockTable takes a path whose lock is held.
func needLockTable(t *testing.T, path string) {
	t.Helper()
	if held(t, path) != "held" {
		t.Skip("needs a kernel that lists its locks in /proc/locks")
	}
}

// probeIsSilent reports whether a datagram connect can tell that a stream socket is bound.
// On gVisor it cannot, so a server sees the probe, and one that does not listen yet looks stale.
func probeIsSilent(t *testing.T) bool {
	t.Helper()
	_, path := scratch(t)
	bound(t, path, unix.SOCK_STREAM)
	_, fd := newSocket(t, unix.SOCK_DGRAM)
	return !errors.Is(unix.Connect(fd, &unix.SockaddrUnix{Name: path}), unix.ECONNREFUSED)
}

func needSilentProbe(t *testing.T) {
	t.Helper()
	if !probeIsSilent(t) {
		t.Skip("needs a kernel that tells a datagram socket of a bound stream socket")
	}
}

// recordsAreLocal reports whether a PID namespace keeps its inode. gVisor gives another at
// each stat, so a record looks like another container's.
func recordsAreLocal() bool {
	first := pidNamespace()
	return pidNamespace() == first
}

func needLocalRecords(t *testing.T) {
	t.Helper()
	if !recordsAreLocal() {
		t.Skip("needs a kernel that gives a PID namespace one inode")
	}
}

// ifLocal returns what can be known here of another process that has this liveness.
func ifLocal(liveness string) string {
	if !recordsAreLocal() {
		return "unknown"
	}
	return liveness
}
