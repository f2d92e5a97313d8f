// Package testenv holds what the tests of every package here need from their machine.
package testenv

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Patience bounds every wait in a test. It catches hangs and asserts no speed.
const Patience = 60 * time.Second

// dirVariable names a directory for Dir to use, so that tests run on its filesystem.
const dirVariable = "SOLOSOCK_TEST_DIR"

// Dir returns a scratch directory whose path is short enough for sockets, which
// t.TempDir's often is not.
func Dir(t testing.TB) string {
	t.Helper()
	base := os.Getenv(dirVariable)
	if base == "" && runtime.GOOS != "windows" {
		base = "/tmp"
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

// Rounds is how often a heavy test repeats: full times, or short under -short.
func Rounds(full, short int) int {
	if testing.Short() {
		return short
	}
	return full
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Self returns a command that runs the test binary again. There Role returns role,
// which its TestMain should act on in place of running tests.
func Self(role string, args ...string) *exec.Cmd {
	self, _ := os.Executable()
	cmd := exec.Command(self, args...)
	cmd.Env = append(os.Environ(), "SOLOSOCK_TEST_ROLE="+role, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// Role is empty unless this process came from Self.
func Role() string { return os.Getenv("SOLOSOCK_TEST_ROLE") }

// Main is a command's TestMain: it runs the tests, or the command itself under Self.
func Main(m *testing.M, command func()) {
	if Role() != "" {
		command()
		return
	}
	m.Run()
}

// Start starts cmd, and kills it when the test ends.
func Start(t testing.TB, cmd *exec.Cmd) *exec.Cmd {
	t.Helper()
	Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return cmd
}

// Activate has cmd receive files as a service manager would pass them.
func Activate(cmd *exec.Cmd, files ...*os.File) *exec.Cmd {
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `LISTEN_PID=$$ exec "$@"`, "sh"}, cmd.Args...)
	cmd.Env = append(cmd.Env, "LISTEN_FDS="+strconv.Itoa(len(files)))
	cmd.ExtraFiles = files
	return cmd
}

// Foreign listens at sock with no regard for the lock. Closing it leaves the file.
func Foreign(t testing.TB, sock string) *net.UnixListener {
	t.Helper()
	NeedSockets(t)
	ln, err := net.ListenUnix("unix", &net.UnixAddr{Name: sock, Net: "unix"})
	Must(t, err)
	ln.SetUnlinkOnClose(false)
	t.Cleanup(func() { _ = ln.Close() })
	return ln
}

// LeaveStale leaves a socket file that nobody has bound.
func LeaveStale(t testing.TB, sock string) {
	t.Helper()
	Must(t, Foreign(t, sock).Close())
	// A child that another test is forking can keep the socket open for a moment.
	Until(t, "the socket is stale", func() bool { return !Listening(sock) })
}

// Listening reports whether sock takes a connection.
func Listening(sock string) bool {
	conn, err := net.Dial("unix", sock)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// Curl returns what curl gets from the HTTP server at sock, once that is listening.
func Curl(t testing.TB, sock string) string {
	t.Helper()
	curl := Program(t, "curl")
	Until(t, sock+" is listening", func() bool { return Listening(sock) })
	out, err := exec.Command(curl, "-sS", "--noproxy", "*", "--max-time", "60", "--unix-socket", sock, "http://localhost/").CombinedOutput()
	if err != nil {
		t.Fatalf("curl: %v: %s", err, out)
	}
	return string(out)
}

// AwaitTicket returns once a standby has queued for sock.
func AwaitTicket(t testing.TB, sock string) {
	t.Helper()
	Until(t, "a standby queues for "+sock, func() bool {
		tickets, _ := filepath.Glob(sock + ".queue/t.*")
		return len(tickets) > 0
	})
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

// WantFiles checks that dir holds exactly these names, given in sorted order.
func WantFiles(t testing.TB, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	Must(t, err)
	var got []string
	for _, e := range entries {
		// NFS keeps a deleted file under such a name while it is open.
		if !strings.HasPrefix(e.Name(), ".nfs") {
			got = append(got, e.Name())
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s holds %v, want %v", dir, got, want)
	}
}
