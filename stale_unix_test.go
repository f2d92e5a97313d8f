//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/internal/testenv"
)

// Kernels differ in what they answer, so each answer is staged.
func TestProbeRemovesOnlyAfterTwoRefusals(t *testing.T) {
	const live = "PATH is in use by another process"
	refused := unix.ECONNREFUSED
	for _, tc := range []struct {
		answers [2]error // to the datagram, and to the stream
		code    Code
		message string
	}{
		{[2]error{nil, refused}, CodeLive, live},
		{[2]error{unix.EPROTOTYPE, refused}, CodeLive, live},
		{[2]error{refused, nil}, CodeLive, live},
		{[2]error{refused, unix.EAGAIN}, CodeLive, live},
		{[2]error{refused, unix.EINPROGRESS}, CodeLive, live},
		{[2]error{unix.EACCES, refused}, CodeIO, "refusing to remove PATH: connect: permission denied"},
		{[2]error{refused, unix.EMFILE}, CodeIO, "refusing to remove PATH: connect: too many open files"},
	} {
		sock := sockPath(t)
		leaveStale(t, sock)
		sys := realSystem()
		sys.connect = func(_ string, t socketType) error { return tc.answers[t] }
		_, err := openListener(sys, sock)
		wantRefusal(t, err, tc.code, sock, tc.message)
		if removed, err := mustLock(t, sock).ClearStale(); !removed || err != nil {
			t.Errorf("%v: the socket did not survive (%v)", tc.answers, err)
		}
	}
}

// To a stream connect alone, a socket that does not listen yet looks stale.
func TestSocketThatDoesNotListenYetIsLive(t *testing.T) {
	sock := sockPath(t)
	s, err := newSocket()
	must(t, err)
	must(t, s.bind(sock))
	_, err = OpenListener(sock)
	must(t, s.close())
	wantRefusal(t, err, CodeLive, sock, "PATH is in use by another process")
}

// The socket is deleted just before the datagram, the stream or the unlink.
func TestSocketVanishesDuringTheProbe(t *testing.T) {
	for when := range 3 {
		sock := sockPath(t)
		leaveStale(t, sock)
		calls := 0
		step := func() {
			if calls++; calls == when+1 {
				must(t, os.Remove(sock))
			}
		}
		sys := realSystem()
		sys.connect = func(address string, t socketType) error { step(); return connect(address, t) }
		sys.unlink = func(name string) error { step(); return unlink(name) }
		ln, err := openListener(sys, sock)
		must(t, err)
		if ln.ReplacedStale() {
			t.Errorf("step %d: took credit for somebody else's unlink", when)
		}
		wantReachable(t, sock, ln)
		must(t, ln.Close())
	}
}

// B finds the socket stale.
// An empty directory takes its place.
// B's removal must fail.
func TestStaleRemovalNeverRemovesADirectory(t *testing.T) {
	sock := sockPath(t)
	leaveStale(t, sock)
	sys := realSystem()
	sys.unlink = func(name string) error {
		must(t, os.Remove(name))
		must(t, os.Mkdir(name, 0o700))
		return unlink(name)
	}
	if _, err := openListener(sys, sock); err == nil || !strings.HasPrefix(err.Error(), "removing stale socket") {
		t.Errorf("got %v", err)
	}
	wantFiles(t, sock)
}

func TestPlainFileIsNotTakenForAStaleSocket(t *testing.T) {
	sock := sockPath(t)
	must(t, os.WriteFile(sock, []byte("data"), 0o600))
	_, err := OpenListener(sock)
	wantRefusal(t, err, CodeNotSocket, sock, "refusing to remove PATH: not a socket (regular file)")
	if content(t, sock) != "data" {
		t.Error("the file was changed")
	}
}

func TestPathThatFitsOnlyAsRelative(t *testing.T) {
	deep := testenv.Dir(t) + "/" + strings.Repeat("d", 120)
	must(t, os.Mkdir(deep, 0o700))
	t.Chdir(deep)
	lock := mustLock(t, "s")
	ln, err := lock.Listen()
	must(t, err)
	wantReachable(t, "s", ln)

	elsewhere := testenv.Dir(t)
	t.Chdir(elsewhere)
	must(t, ln.Close())
	wantFiles(t, deep, "s.lock")
	_, err = lock.Listen()
	wantRefusal(t, err, CodeInvalidPath, "s",
		`invalid socket path "s": it fits only as a relative path, and the working directory has changed`)
	wantFiles(t, elsewhere)
}

func TestDotDotAfterASymlinkIsNotCollapsed(t *testing.T) {
	dir := testenv.Dir(t)
	must(t, os.MkdirAll(dir+"/real/sub", 0o700))
	must(t, os.Symlink("real/sub", dir+"/link"))
	t.Chdir(dir)
	mustOpen(t, "link/../s")
	wantFiles(t, dir+"/real", "s", "s.lock", "sub")
}

// A killed holder's lock is free, and its socket is still open.
// The waiter takes the lock and finds the socket live, twice.
// The socket closes, and the waiter must go on to succeed.
func TestWaitersWaitOutASocketThatOutlivesItsLock(t *testing.T) {
	for _, acc := range []*access{nil, {mode: 0o600}} {
		p := testPath(t)
		dying := foreign(t, p.given)
		probes := 0
		p.sys.connect = func(address string, st socketType) error {
			if probes++; probes == 3 {
				must(t, dying.Close())
			}
			return connect(address, st)
		}
		lock, err := (&waiter{path: p, access: acc}).wait(t.Context())
		must(t, err)
		ln := lock.listener
		if acc == nil {
			ln, err = lock.Listen()
			must(t, err)
		}
		if !ln.ReplacedStale() {
			t.Error("found no stale socket")
		}
		must(t, lock.Close())
	}
}
