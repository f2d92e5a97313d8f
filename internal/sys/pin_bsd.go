//go:build darwin || freebsd || netbsd || openbsd

package sys

import (
	"errors"

	"golang.org/x/sys/unix"
)

const (
	HasLockTable = false
	CanTerminate = true
)

// A Process is watched for its exit, after which its number is never signalled. These
// systems cannot signal through a handle, so an instant remains between check and signal.
type Process struct {
	pid    int
	kqueue int
	exited bool
}

// Pin watches the process, and then requires that it is the one behind the socket.
func Pin(c Claim) (*Process, error) {
	if c.PID <= 0 {
		return nil, ErrUnseen
	}
	kqueue, err := unix.Kqueue() // no child inherits one
	if err != nil {
		return nil, err
	}
	p := &Process{pid: c.PID, kqueue: kqueue}
	if err := p.vouch(c.Address); err != nil {
		p.Close()
		if errors.Is(err, unix.ESRCH) {
			return nil, ErrNotHolder
		}
		return nil, err
	}
	return p, nil
}

func (p *Process) vouch(address string) error {
	watch := []unix.Kevent_t{{Fflags: unix.NOTE_EXIT}}
	unix.SetKevent(&watch[0], p.pid, unix.EVFILT_PROC, unix.EV_ADD)
	if _, err := unix.Kevent(p.kqueue, watch, nil, nil); err != nil {
		return err
	}
	if err := unix.Kill(p.pid, 0); err != nil {
		return err
	}
	fd, err := openSocket(unix.SOCK_STREAM, true)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if restart(func() error { return unix.Connect(fd, &unix.SockaddrUnix{Name: address}) }) != nil {
		return ErrUnseen
	}
	if peer, err := peerPID(fd); err != nil || peer != p.pid {
		return ErrUnseen
	}
	return nil
}

// Holds says Yes until p exits, since these systems do not show a process's locks.
func (p *Process) Holds() Answer {
	err := restart(func() error {
		n, err := unix.Kevent(p.kqueue, nil, make([]unix.Kevent_t, 1), &unix.Timespec{})
		p.exited = p.exited || n > 0
		return err
	})
	switch {
	case p.exited:
		return No
	case err != nil:
		return Unknown
	}
	return Yes
}

// Exiting has nobody to ask on these systems.
func Exiting(int) bool { return false }

func (p *Process) Terminate() error { return p.signal(unix.SIGTERM) }
func (p *Process) Kill() error      { return p.signal(unix.SIGKILL) }
func (p *Process) Close()           { _ = unix.Close(p.kqueue) }

func (p *Process) signal(sig unix.Signal) error {
	if err := unix.Kill(p.pid, sig); !errors.Is(err, unix.ESRCH) {
		return err
	}
	return nil
}
