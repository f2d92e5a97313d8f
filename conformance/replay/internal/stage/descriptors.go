//go:build linux && (amd64 || arm64)

package stage

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/trap"
)

// A State is what the kernel says of an open file or socket.
type State string

// A file is Open or Locked, and a socket one of the rest.
const (
	Open      State = "open"
	Locked    State = "locked" // with an exclusive flock
	Unbound   State = "unbound"
	Bound     State = "bound"
	Listening State = "listening"
	Connected State = "connected"
)

// A Descriptor is a socket, or a file in the path's directory, that a peer has open.
type Descriptor struct {
	Target string // a path, or "socket:[INODE]"
	State  State
	Inode  uint64 // of a file
}

// Descriptors returns what the peer's requests have left open, which is exact while it
// is at rest. That leaves out clients' connections, which it closes in its own time, as
// it does a socket that its guard has replaced, and the nameless pairs by which a runtime wakes itself.
func (in *Instance) Descriptors() ([]Descriptor, error) {
	if in.Dead() || in.names.path == "" {
		return nil, nil
	}
	dir := filepath.Dir(in.names.path) + "/"
	var found []Descriptor
	for fd, target := range descriptors(in.PID(), func(target string) bool { return isSocket(target) || strings.HasPrefix(target, dir) }) {
		d := Descriptor{Target: target}
		var err error
		switch {
		case in.idle[fd] == target || in.retired(target):
			continue
		case isSocket(target):
			var s socket
			s, err = examine(in.PID(), fd)
			// A client's connection may be to the path of an earlier scene.
			if s.state == Connected && s.peer == "" && !strings.Contains(s.name, ".queue/") {
				continue
			}
			d.State = s.state
		default:
			d.State, d.Inode, err = fileState(in.PID(), fd)
		}
		if err == nil {
			found = append(found, d)
		} else if trap.Target(in.PID(), fd) == target {
			return nil, fmt.Errorf("examining %s: %w", target, err)
		}
	}
	return found, nil
}

func fileState(pid, fd int) (State, uint64, error) {
	var st unix.Stat_t
	if err := unix.Stat(fmt.Sprintf("/proc/%d/fd/%d", pid, fd), &st); err != nil {
		return "", 0, err
	}
	// This has the same lines as /proc/locks, which takes milliseconds to read.
	info, err := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%d", pid, fd))
	if bytes.Contains(info, []byte("FLOCK  ADVISORY  WRITE")) {
		return Locked, st.Ino, nil
	}
	return Open, st.Ino, err
}

// A socket is what the kernel says of one. The names are those of bind, or empty.
type socket struct {
	state      State
	name, peer string
}

// examine borrows the socket. /proc/net/unix would not do: it is read in pieces,
// and can skip a line when other sockets come and go.
func examine(pid, fd int) (s socket, err error) {
	// A child forked meanwhile would keep the socket alive after the peer closes it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return s, err
	}
	defer unix.Close(process)
	borrowed, err := unix.PidfdGetfd(process, fd, 0)
	if err != nil {
		return s, err
	}
	defer unix.Close(borrowed)

	listens, optionErr := unix.GetsockoptInt(borrowed, unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
	name, nameErr := unix.Getsockname(borrowed)
	peer, peerErr := unix.Getpeername(borrowed)
	s = socket{state: Unbound, name: fileOf(name), peer: fileOf(peer)}
	switch {
	case listens != 0:
		s.state = Listening
	case peerErr == nil:
		s.state = Connected
	case s.name != "":
		s.state = Bound
	}
	return s, errors.Join(optionErr, nameErr)
}

func fileOf(address unix.Sockaddr) string {
	if a, ok := address.(*unix.SockaddrUnix); ok && filepath.IsAbs(a.Name) {
		return a.Name
	}
	return ""
}

func isSocket(target string) bool { return strings.HasPrefix(target, "socket:") }

// descriptors returns the wanted targets of a process's descriptors, by number. A
// process that is gone has none.
func descriptors(pid int, wanted func(target string) bool) map[int]string {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	found := map[int]string{}
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if target := trap.Target(pid, fd); wanted(target) {
			found[fd] = target
		}
	}
	return found
}
