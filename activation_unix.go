//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const firstPassedFD = 3

// adopt returns the socket that a service manager passed for p, or nil if none did. It
// serves on a duplicate and leaves the passed descriptor and the environment be, so
// that the path can be listened on again.
func (p *path) adopt() (*socket, error) {
	passed, id, ok := p.passedSocket()
	if !ok {
		return nil, nil
	}
	fd, err := unix.FcntlInt(uintptr(passed), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, p.failed("adopting socket", err)
	}
	s := socketOf(fd)
	s.id, s.adopted = id, true
	if err := s.wrap(); err != nil {
		_ = s.close()
		return nil, p.failed("adopting socket", err)
	}
	return s, nil
}

func (p *path) activated() bool {
	_, _, ok := p.passedSocket()
	return ok
}

// passedSocket finds p's socket among those in LISTEN_FDS, and keeps it from child
// processes. It compares files, not names, since /var/run and /run spell one path.
func (p *path) passedSocket() (fd int, id fileID, ok bool) {
	if os.Getenv("LISTEN_PID") != strconv.Itoa(os.Getpid()) {
		return 0, fileID{}, false // they were meant for our parent, if for anybody
	}
	count, err := strconv.ParseUint(os.Getenv("LISTEN_FDS"), 10, 16)
	info, statErr := p.sys.lstat(p.abs)
	if err != nil || statErr != nil || info.kind != kindSocket {
		return 0, fileID{}, false
	}
	for fd := firstPassedFD; fd < firstPassedFD+int(count); fd++ {
		if p.isBoundBy(fd, info.id) {
			unix.CloseOnExec(fd)
			return fd, info.id, true
		}
	}
	return 0, fileID{}, false
}

// isBoundBy reports whether fd listens on id, the file at p. Its name is not proof
// enough, since its own file may have been deleted and the name taken by another.
func (p *path) isBoundBy(fd int, id fileID) bool {
	name := listeningAt(fd)
	if same, _ := p.sys.leadsTo(name, id); name == "" || !same || boundElsewhere(fd, id) {
		return false
	}
	// Only stale counts against it: a service often may not connect to its own socket.
	state, _ := p.probe()
	return state != SocketStale
}

// unblock undoes what a manager may do as it passes the same socket to a standby. A
// blocking accept could not be interrupted by Close.
func (s *socket) unblock() {
	if raw, err := s.listener.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetNonblock(int(fd), true) })
	}
}

// listeningAt returns the path of a listening Unix stream socket, and "" for
// anything else.
func listeningAt(fd int) string {
	sotype, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	listening, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
	name, _ := unix.Getsockname(fd)
	addr, isUnix := name.(*unix.SockaddrUnix)
	if !isUnix || sotype != unix.SOCK_STREAM || listening <= 0 || addr.Name == "" || addr.Name[0] == '@' {
		return ""
	}
	return addr.Name
}
