//go:build linux && (amd64 || arm64)

package core

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// A socket is a socket file that was once at the path. Its pin keeps its inode number
// from being reused, and lets us connect to it after it has lost its name.
type socket struct {
	pin     *os.File
	file    fs.FileInfo
	foreign bool      // the trial bound it
	server  *instance // who listened on it, if anybody has
	early   access    // what it had once a client had got in
}

type access struct {
	mode fs.FileMode
	gid  uint32
}

func (a access) String() string { return fmt.Sprintf("mode %04o and group %d", a.mode, a.gid) }

func (s *socket) access() access {
	var st unix.Stat_t
	_ = unix.Fstat(int(s.pin.Fd()), &st) // it cannot fail on an open descriptor
	return access{fs.FileMode(st.Mode).Perm(), st.Gid}
}

// connect connects and hangs up. For a stream, it returns the process that called listen.
func (s *socket) connect(kind int) (pid int, err error) {
	fd, err := unix.Socket(unix.AF_UNIX, kind|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: fmt.Sprint("/proc/self/fd/", s.pin.Fd())}); err != nil {
		return 0, err
	}
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(cred.Pid), nil
}

// listening is also true of a socket whose queue is full.
func (s *socket) listening() bool {
	_, err := s.connect(unix.SOCK_STREAM)
	return err == nil || errors.Is(err, unix.EAGAIN)
}

func (s *socket) bound() bool {
	_, err := s.connect(unix.SOCK_DGRAM)
	return err == nil || errors.Is(err, unix.EPROTOTYPE) || s.listening()
}

// look notes the socket at the path, and who listens on each that is known.
func (t *trial) look() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.current()
	for _, s := range t.sockets {
		if s.foreign || s.server != nil && !s.server.Ended() {
			continue
		}
		if pid, err := s.connect(unix.SOCK_STREAM); err == nil {
			s.server, s.early = t.identify(pid), s.access()
		}
	}
	return t.stranger
}

// current returns the socket that the path leads to, or nil. The caller holds t.mu.
func (t *trial) current() *socket {
	pin, err := os.OpenFile(t.path, unix.O_PATH, 0)
	if err != nil {
		return nil
	}
	file, err := pin.Stat()
	if err != nil || file.Mode().Type() != fs.ModeSocket {
		_ = pin.Close()
		return nil
	}
	for _, s := range t.sockets {
		if os.SameFile(s.file, file) {
			_ = pin.Close()
			return s
		}
	}
	s := &socket{pin: pin, file: file}
	t.sockets = append(t.sockets, s)
	return s
}

// identify returns the instance that has the process which called listen.
func (t *trial) identify(pid int) *instance {
	for _, in := range t.instances {
		if in.Has(pid) {
			return in
		}
	}
	if pid == 0 || !errors.Is(syscall.Kill(pid, 0), unix.ESRCH) {
		t.stranger = errors.New("the path is served by a process that the command did not start, so it cannot be stopped or killed; run the daemon itself, not a client of a service manager or a container engine")
		return nil
	}
	// It listened, forked and exited. Its child is most likely in the latest instance that could run.
	for _, in := range slices.Backward(t.instances) {
		if !in.Ended() && in.gate.holding() == "" {
			return in
		}
	}
	return nil
}

func (t *trial) hasListened(in *instance) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.sockets, func(s *socket) bool { return s.server == in })
}

// atPath returns a copy of what is known of the socket at the path, which is zero if there is none.
func (t *trial) atPath() socket {
	t.must(t.look())
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.current(); s != nil {
		return *s
	}
	return socket{}
}

// judge looks for two holders, and for a bound socket that has lost its name. An instance
// that was asked to end is left out, since it may have removed its own.
func (t *trial) judge() {
	named := t.atPath()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.sockets {
		switch {
		case s.pin == named.pin || !s.bound():
		case s.foreign:
			t.broke(SparesSockets, "the other program's socket was removed while it was bound")
		case s.server == nil || s.server.terminated || s.server == named.server:
		default:
			if named.server != nil && named.listening() && s.listening() {
				t.broke(OneHolder, "%s and %s both listen, and only %[2]s can be reached", s.server.name, named.server.name)
			}
			t.broke(SparesSockets, "the socket of %s was removed while it was bound", s.server.name)
		}
	}
}

// keeps judges, and requires that the path still leads to the owner.
func (t *trial) keeps(owner *instance) {
	t.judge()
	if named := t.atPath(); named.server != nil && named.server != owner {
		t.broke(OwnerKeeps, "the path leads to %s, and no longer to %s", named.server.name, owner.name)
	} else if named.server == nil || !named.listening() {
		t.broke(OwnerKeeps, "%s can no longer be reached", owner.name)
	}
}
