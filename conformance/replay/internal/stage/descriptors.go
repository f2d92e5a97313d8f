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

	"github.com/solosock/solosock/conformance/replay/internal/trap"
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

// Descriptors returns what the peer's requests have left open. Connections that it
// serves come and go; the rest is exact while the peer is at rest.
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
		case in.idle[fd] == target:
			continue
		case isSocket(target):
			d.State, err = socketState(in.PID(), fd)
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

// socketState borrows the socket. /proc/net/unix would not do: it is read in pieces,
// and can skip a line when other sockets come and go.
func socketState(pid, fd int) (State, error) {
	// A child forked meanwhile would keep the socket alive after the peer closes it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return "", err
	}
	defer unix.Close(process)
	socket, err := unix.PidfdGetfd(process, fd, 0)
	if err != nil {
		return "", err
	}
	defer unix.Close(socket)

	listens, optionErr := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
	name, nameErr := unix.Getsockname(socket)
	_, peerErr := unix.Getpeername(socket)
	switch address, _ := name.(*unix.SockaddrUnix); {
	case optionErr != nil || nameErr != nil:
		return "", errors.Join(optionErr, nameErr)
	case listens != 0:
		return Listening, nil
	case peerErr == nil:
		return Connected, nil
	case address != nil && filepath.IsAbs(address.Name):
		return Bound, nil
	}
	return Unbound, nil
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
