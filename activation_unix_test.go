//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/internal/sys"
	"github.com/solosock/solosock/internal/testenv"
)

// pass makes it seem that a manager passed s to this process, and returns its
// descriptor. Everything below that counts as passed too, and must be left alone.
func pass(t *testing.T, s interface{ File() (*os.File, error) }) int {
	t.Helper()
	f, err := s.File()
	must(t, err)
	t.Cleanup(func() { _ = f.Close() })
	fd := int(f.Fd())
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFD, 0)
	must(t, err)
	t.Setenv("LISTEN_PID", strconv.Itoa(os.Getpid()))
	t.Setenv("LISTEN_FDS", strconv.Itoa(fd-firstPassedFD+1))
	return fd
}

// manage binds sock as a service manager would, and passes it.
func manage(t *testing.T, sock string) int {
	t.Helper()
	ln := testenv.Foreign(t, sock)
	fd := pass(t, ln)
	must(t, ln.Close())
	if _, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN); err != nil {
		testenv.Skip(t, "needs SO_ACCEPTCONN")
	}
	return fd
}

func TestPassedSocketIsAdoptedAndSpared(t *testing.T) {
	dir := testenv.Dir(t)
	must(t, errors.Join(os.Mkdir(dir+"/run", 0o700), os.Symlink("run", dir+"/varrun")))
	sock := dir + "/varrun/s"
	fd := manage(t, dir+"/run/s")
	must(t, os.Chmod(sock, 0o642))
	defer checkDescriptors(t)()
	for name, open := range map[string]func() (*Listener, error){
		"OpenListener": func() (*Listener, error) { return OpenListener(sock, WithMode(0o600)) },
		"WaitListener": func() (*Listener, error) { return WaitListener(t.Context(), sock) },
		"Listen": func() (*Listener, error) {
			lock, err := WaitLock(t.Context(), sock)
			must(t, err)
			return lock.Listen()
		},
	} {
		ln, err := open()
		must(t, err)
		wantReachable(t, sock, ln)
		_, err = OpenListener(sock)
		wantRefusal(t, err, CodeLocked, sock, lockedBy(os.Getpid()))
		must(t, ln.lock.Close())
		wantMode(t, sock, 0o642)
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC == 0 {
			t.Errorf("%s: children would inherit the socket (%v)", name, err)
		}
	}
	if !testenv.Listening(sock) {
		t.Error("the manager's socket no longer listens")
	}
}

func TestNothingElseIsAdopted(t *testing.T) {
	listen := func(t *testing.T, network, address string) {
		ln, err := net.Listen(network, address)
		must(t, err)
		t.Cleanup(func() { _ = ln.Close() })
		pass(t, ln.(interface{ File() (*os.File, error) }))
	}
	// Each leaves a live socket at sock, which an open must refuse.
	for name, stage := range map[string]func(t *testing.T, sock string){
		"for another process": func(t *testing.T, sock string) { manage(t, sock); t.Setenv("LISTEN_PID", "1") },
		"none passed":         func(t *testing.T, sock string) { manage(t, sock); t.Setenv("LISTEN_FDS", "0") },
		"a garbled count":     func(t *testing.T, sock string) { manage(t, sock); t.Setenv("LISTEN_FDS", "-1") },
		"TCP":                 func(t *testing.T, sock string) { listen(t, "tcp", "127.0.0.1:0"); testenv.Foreign(t, sock) },
		"another path":        func(t *testing.T, sock string) { listen(t, "unix", sock+"2"); testenv.Foreign(t, sock) },
		"a datagram socket": func(t *testing.T, sock string) {
			conn, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: sock})
			must(t, err)
			t.Cleanup(func() { _ = conn.Close() })
			pass(t, conn)
		},
		"not listening": func(t *testing.T, sock string) {
			fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
			must(t, errors.Join(err, unix.Bind(fd, &unix.SockaddrUnix{Name: sock})))
			pass(t, plainFile{os.NewFile(uintptr(fd), "")})
		},
	} {
		t.Run(name, func(t *testing.T) {
			sock := sockPath(t)
			stage(t, sock)
			_, err := OpenListener(sock)
			wantRefusal(t, err, CodeLive, sock, "PATH is in use by another process")
		})
	}
}

type plainFile struct{ f *os.File }

func (p plainFile) File() (*os.File, error) { return p.f, nil }

// The manager's socket file is deleted, and somebody leaves a stale one in its place.
// Adopting by name would give a daemon that nobody can reach.
func TestPassedSocketThatLostItsFileIsNotAdopted(t *testing.T) {
	sock := sockPath(t)
	manage(t, sock)
	must(t, os.Remove(sock))
	testenv.LeaveStale(t, sock)
	wantReachable(t, sock, mustOpen(t, sock))
}

// The same, but the socket that takes the name is live.
func TestPassedSocketThatLostItsNameIsNotAdopted(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can tell")
	}
	sock := sockPath(t)
	manage(t, sock)
	testenv.Foreign(t, sock+"2") // under another name, since it may count as passed too
	must(t, os.Rename(sock+"2", sock))
	_, err := OpenListener(sock)
	wantRefusal(t, err, CodeLive, sock, "PATH is in use by another process")
}

// systemd's sockets are root's unless the unit says otherwise.
func TestSocketIsAdoptedByAServiceThatMayNotConnect(t *testing.T) {
	sock := sockPath(t)
	manage(t, sock)
	calls := realCalls()
	calls.connect = func(string, sys.SocketType) error { return unix.EACCES }
	ln, err := openListener(calls, sock)
	must(t, err)
	wantReachable(t, sock, ln)
	must(t, ln.Close())
}

func TestAcceptUndoesAManagersBlockingMode(t *testing.T) {
	sock := sockPath(t)
	fd := manage(t, sock)
	ln := mustOpen(t, sock)
	must(t, unix.SetNonblock(fd, false))
	wantReachable(t, sock, ln)
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); err != nil || flags&unix.O_NONBLOCK == 0 {
		t.Errorf("the next Accept would block Close (%v)", err)
	}
}

func TestGuardNeverBindsAnAdoptedSocket(t *testing.T) {
	sock := sockPath(t)
	manage(t, sock)
	ln := mustOpen(t, sock)
	must(t, os.Remove(sock+".lock"))
	must(t, ln.repair())
	must(t, os.Remove(sock))
	wantRefusal(t, ln.repair(), CodeLost, sock, "PATH was lost: the socket is gone, and only its service manager may bind it")
	wantFiles(t, filepath.Dir(sock), "s.sock.lock")
}

func TestActivatedServiceIsToldToGetADirectory(t *testing.T) {
	sock := sockPath(t)
	manage(t, sock)
	calls := realCalls()
	calls.openLock = func(string) (sys.File, error) { return -1, unix.EACCES }
	_, err := openListener(calls, sock)
	wantRefusal(t, err, CodeIO, sock,
		"opening lock PATH.lock: permission denied; give the service a directory that it can write, and put its socket there")
}
