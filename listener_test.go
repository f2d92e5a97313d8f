package solosock

import (
	"errors"
	"io/fs"
	"net"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/solosock/solosock/internal/testenv"
)

func TestListenerBehavesAsAUnixListener(t *testing.T) {
	sock := sockPath(t)
	ln := mustOpen(t, sock)
	if addr, ok := ln.Addr().(*net.UnixAddr); !ok || addr.Name != sock || addr.Network() != "unix" {
		t.Errorf("Addr is %#v", ln.Addr())
	}
	if ln.ReplacedStale() {
		t.Error("ReplacedStale on a path that was empty")
	}

	client, err := net.Dial("unix", sock)
	must(t, err)
	conn, err := ln.Accept()
	must(t, err)
	if _, ok := conn.(*net.UnixConn); !ok {
		t.Errorf("accepted a %T", conn)
	}

	must(t, ln.SetDeadline(time.Unix(1, 0)))
	var timeout net.Error
	if conn, err := ln.Accept(); conn != nil || !errors.As(err, &timeout) || !timeout.Timeout() {
		t.Errorf("Accept past its deadline gave %v, %v", conn, err)
	}

	must(t, ln.Close())
	if _, err := ln.AcceptUnix(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Accept after Close gave %v", err)
	}
	if _, err := conn.Write([]byte("x")); err != nil {
		t.Errorf("Close broke an accepted connection: %v", err)
	}
	must(t, errors.Join(conn.Close(), client.Close()))
	wantFiles(t, filepath.Dir(sock), "s.sock.lock")
}

func TestCloseIsSafeBesideAcceptAndItself(t *testing.T) {
	sock := sockPath(t)
	for range 100 {
		ln := mustOpen(t, sock)
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() {
				if _, err := ln.Accept(); !errors.Is(err, net.ErrClosed) {
					t.Errorf("Accept gave %v", err)
				}
			})
			wg.Go(func() {
				if err := ln.Close(); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
	}
}

func TestErrorsMatchTheirSentinelsAlone(t *testing.T) {
	matches := map[Code]error{
		CodeLocked: ErrInUse, CodeLive: ErrInUse, CodeLost: ErrLost, CodeUnsupported: errors.ErrUnsupported,
		CodeNotSocket: nil, CodeInvalidPath: nil, CodeInvalidOption: nil, CodeIO: nil,
	}
	for code, want := range matches {
		for _, sentinel := range []error{ErrInUse, ErrLost, errors.ErrUnsupported} {
			if got := errors.Is(&Error{Code: code}, sentinel); got != errors.Is(want, sentinel) {
				t.Errorf("errors.Is(%s, %q) is %v", code, sentinel, got)
			}
		}
	}
}

func TestMissingDirectoryIsErrNotExist(t *testing.T) {
	dir := filepath.Join(testenv.Dir(t), "missing")
	sock := filepath.Join(dir, "s")
	_, err := OpenListener(sock)
	wantRefusal(t, err, CodeInvalidPath, sock, `invalid socket path "PATH": directory "`+dir+`" does not exist; create it first`)
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v is not fs.ErrNotExist", err)
	}
}

func TestValidateRefusesAsOpenDoesAndTouchesNothing(t *testing.T) {
	sock := sockPath(t)
	must(t, Validate(sock))
	for bad, opt := range map[string]Option{"": nil, "a+b://s": nil, sock + strings.Repeat("x", 120): nil, sock: WithMode(0o400)} {
		_, want := OpenListener(bad, opt)
		if err := Validate(bad, opt); err == nil || !reflect.DeepEqual(err, want) {
			t.Errorf("%q: got %v, want %v", bad, err, want)
		}
	}
	wantFiles(t, filepath.Dir(sock))
}

func TestCopyOfTheSocketServesAfterClose(t *testing.T) {
	sock := sockPath(t)
	ln := mustOpen(t, sock)
	raw, err := ln.SyscallConn()
	must(t, err)
	must(t, raw.Control(func(uintptr) {}))
	f, err := ln.File()
	must(t, err)
	copied, err := net.FileListener(f)
	must(t, errors.Join(err, f.Close()))
	ln.SetUnlinkOnClose(false)
	must(t, ln.Close())
	if err := raw.Control(func(uintptr) {}); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Control after Close gave %v", err)
	}
	wantUnlocked(t, sock)
	wantReachable(t, sock, copied.(server))
	must(t, copied.Close())
}
