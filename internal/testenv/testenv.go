// Package testenv holds what the tests of every package here need from their machine.
package testenv

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// Patience bounds every wait in a test. It catches hangs and asserts no speed.
const Patience = 60 * time.Second

// Dir returns a scratch directory whose path is short enough for sockets, which
// t.TempDir's often is not.
func Dir(t testing.TB) string {
	t.Helper()
	base := "/tmp"
	if runtime.GOOS == "windows" {
		base = ""
	}
	dir, err := os.MkdirTemp(base, "solo")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { removeAll(dir) })
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		t.Fatal(err)
	}
	return resolved
}

// removeAll stands in for os.RemoveAll, which fails under Wine 8.
func removeAll(name string) {
	if info, err := os.Lstat(name); err == nil && info.IsDir() {
		entries, _ := os.ReadDir(name)
		for _, e := range entries {
			removeAll(filepath.Join(name, e.Name()))
		}
	}
	_ = os.Remove(name)
}

// Skip skips the test for lack of something, or fails it if SOLOSOCK_NO_SKIP=1
// says that this machine should have everything.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("SOLOSOCK_NO_SKIP") == "1" {
		t.Fatalf("cannot skip under SOLOSOCK_NO_SKIP: %s", reason)
	}
	t.Skip(reason)
}

// Program returns the path of a program that the test needs.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Skip(t, "needs "+name)
	}
	return path
}

// NeedSockets skips where there are no Unix sockets, as under Wine.
func NeedSockets(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "windows" {
		return
	}
	ln, err := net.Listen("unix", filepath.Join(Dir(t), "s"))
	if err != nil {
		t.Skipf("needs AF_UNIX: %v", err)
	}
	_ = ln.Close()
}

// Until waits for a condition that has no event to announce it.
func Until(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
