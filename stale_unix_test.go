//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/internal/sys"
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
		testenv.LeaveStale(t, sock)
		calls := realCalls()
		calls.connect = func(_ string, t sys.SocketType) error { return tc.answers[t] }
		_, err := openListener(calls, sock)
		wantRefusal(t, err, tc.code, sock, tc.message)
		if removed, err := mustLock(t, sock).ClearStale(); !removed || err != nil {
			t.Errorf("%v: the socket did not survive (%v)", tc.answers, err)
		}
	}
}

// To a stream connect alone, a socket that does not listen yet looks stale.
func TestSocketThatDoesNotListenYetIsLive(t *testing.T) {
	sock := sockPath(t)
	s, err := sys.NewSocket()
	must(t, err)
	must(t, s.Bind(sock))
	_, err = OpenListener(sock)
	must(t, s.Close())
	wantRefusal(t, err, CodeLive, sock, "PATH is in use by another process")
}

// B finds the socket stale.
// An empty directory takes its place.
// B's removal must fail.
func TestStaleRemovalNeverRemovesADirectory(t *testing.T) {
	sock := sockPath(t)
	testenv.LeaveStale(t, sock)
	calls := realCalls()
	calls.unlink = func(name string) error {
		must(t, os.Remove(name))
		must(t, os.Mkdir(name, 0o700))
		return sys.Unlink(name)
	}
	if _, err := openListener(calls, sock); err == nil || !strings.HasPrefix(err.Error(), "removing stale socket") {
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
