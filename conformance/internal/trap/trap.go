//go:build linux && (amd64 || arm64)

package trap

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Trap supervises one program.
type Trap struct {
	dir      string
	door     *net.UnixListener
	listener int // the filter's descriptor
	done     chan struct{}
	err      error // set before done is closed
}

// New returns a Trap that gives each call of its program to handle, one at a time.
// The call stays paused until it is answered, which may be after handle returns.
func New(handle func(*Call)) (*Trap, error) {
	dir, err := os.MkdirTemp("", "trap")
	if err != nil {
		return nil, err
	}
	door, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, "s")})
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	t := &Trap{dir: dir, door: door, listener: -1, done: make(chan struct{})}
	go func() {
		defer close(t.done)
		if t.err = t.admit(); t.err == nil {
			t.err = t.serve(handle)
		}
	}()
	return t, nil
}

// Command returns a command line that runs argv under t, in the same process.
func (t *Trap) Command(argv ...string) []string {
	return append([]string{"/proc/self/exe", launchFlag, t.door.Addr().String()}, argv...)
}

// Close frees t. The program must have ended and been waited for.
func (t *Trap) Close() error {
	_ = t.door.Close()
	<-t.done
	if t.listener >= 0 {
		_ = unix.Close(t.listener)
	}
	return errors.Join(t.err, os.RemoveAll(t.dir))
}

// admit receives the filter's descriptor from the launcher.
func (t *Trap) admit() error {
	conn, err := t.door.AcceptUnix()
	if err != nil {
		return err
	}
	defer conn.Close()
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return fmt.Errorf("the launcher sent no filter: %w", err)
	}
	header, data, _, err := unix.ParseOneSocketControlMessage(control[:n])
	if err != nil {
		return err
	}
	fds, err := unix.ParseUnixRights(&unix.SocketControlMessage{Header: header, Data: data})
	if err != nil {
		return err
	}
	t.listener = fds[0]
	return nil
}

// serve returns when the program is gone.
func (t *Trap) serve(handle func(*Call)) error {
	for {
		// Before Linux 6.11, a bare receive would outwait the program.
		ready := []unix.PollFd{{Fd: int32(t.listener), Events: unix.POLLIN}}
		_, err := unix.Poll(ready, -1)
		if err == nil && ready[0].Revents&unix.POLLHUP != 0 {
			return nil
		}
		var n notification
		if err == nil && ready[0].Revents&unix.POLLIN != 0 {
			if err = t.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)); err == nil {
				handle(t.decode(&n))
			}
		}
		// ENOENT is a call that a signal withdrew before we received it.
		if err != nil && !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("receiving a call: %w", err)
		}
	}
}

// Continue lets the call run. It does not wait for the result.
func (c *Call) Continue() error {
	return c.trap.answer(response{id: c.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
}

// Fail makes the call return errno and do nothing. A close is the exception, since
// Linux frees the descriptor whatever close returns: /dev/null takes its place.
func (c *Call) Fail(errno unix.Errno) error {
	if c.Op == Close {
		null, err := os.Open(os.DevNull)
		if err != nil {
			return err
		}
		defer null.Close()
		swap := addFD{id: c.id, flags: unix.SECCOMP_ADDFD_FLAG_SETFD, source: uint32(null.Fd()), target: uint32(c.fd), targetFlags: unix.O_CLOEXEC}
		if err := c.trap.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&swap)); err != nil {
			return fmt.Errorf("replacing descriptor %d: %w", c.fd, err)
		}
	}
	return c.trap.answer(response{id: c.id, errno: -int32(errno)})
}

func (t *Trap) answer(r response) error {
	return t.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r))
}

func (t *Trap) ioctl(request uintptr, arg unsafe.Pointer) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(t.listener), request, uintptr(arg)); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

// The kernel's seccomp_notif, seccomp_notif_resp and seccomp_notif_addfd.
type (
	notification struct {
		id     uint64
		thread uint32
		_      uint32
		number int32
		_      uint32
		_      uint64
		args   [6]uint64
	}
	response struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}
	addFD struct {
		id                                 uint64
		flags, source, target, targetFlags uint32
	}
)
