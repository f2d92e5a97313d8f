package sys

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	HasLockTable = true // Locked names the holder
	CanTerminate = true
)

// A Process is pinned by a pidfd, so a signal reaches it or nobody.
type Process struct {
	pidfd int
	dir   string // in /proc
	lock  FileID
	fd    string // where the lock was last found, which saves searching a busy server again
}

// Pin pins the process, and then finds the lock among its descriptors. The lock table is
// not proof: it can name a pid that died and was reused while a child holds on.
func Pin(c Claim) (*Process, error) {
	// The /proc of another PID namespace has other numbers than pidfd_open takes.
	if self, _ := os.Readlink("/proc/self"); c.PID <= 0 || self != strconv.Itoa(os.Getpid()) {
		return nil, ErrUnseen
	}
	pidfd, err := unix.PidfdOpen(c.PID, 0)
	switch {
	case errors.Is(err, unix.ESRCH) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT): // gone, or now a thread
		return nil, ErrNotHolder
	case errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM): // an old kernel, or a container's filter
		return nil, ErrUnseen
	case err != nil:
		return nil, err
	}
	p := &Process{pidfd: pidfd, dir: "/proc/" + strconv.Itoa(c.PID), lock: c.Lock}
	// Our own number can be the same in two namespaces by chance, so ask for this one too.
	info, _ := os.ReadFile(fmt.Sprintf("/proc/self/fdinfo/%d", pidfd))
	switch holds, cause := p.search(); {
	case cause != nil:
		err = cause
	case holds != Yes:
		err = ErrNotHolder
	case !strings.Contains(string(info), fmt.Sprintf("\nPid:\t%d\n", c.PID)):
		err = ErrUnseen
	default:
		return p, nil
	}
	p.Close()
	return nil, err
}

// Holds says whether p holds the lock. That is unknown while p is exiting.
func (p *Process) Holds() Answer {
	holds, _ := p.search()
	return holds
}

func (p *Process) search() (Answer, error) {
	holds, err := p.searchDescriptors()
	// Asked last: only if p is still there was it p that /proc described.
	if p.exited() {
		return No, nil
	}
	return holds, BareCause(err)
}

func (p *Process) searchDescriptors() (Answer, error) {
	if p.fd != "" {
		if found, _ := p.locksThrough(p.fd); found {
			return Yes, nil
		}
	}
	descriptors, err := os.ReadDir(p.dir + "/fd")
	if err != nil {
		return Unknown, err
	}
	for _, d := range descriptors {
		if found, err := p.locksThrough(d.Name()); found {
			p.fd = d.Name()
			return Yes, nil
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Unknown, err
		}
	}
	if len(descriptors) == 0 || exiting(p.dir) {
		return Unknown, nil // its descriptors vanish from /proc before they are closed
	}
	return No, nil
}

// locksThrough looks for a line like "lock: 1: FLOCK  ADVISORY  WRITE 4242 fe:00:131 0 EOF".
// The file is identified by stat, since on btrfs and overlays that line has another device.
func (p *Process) locksThrough(fd string) (bool, error) {
	info, err := os.ReadFile(p.dir + "/fdinfo/" + fd)
	for line := range strings.Lines(string(info)) {
		if f := strings.Fields(line); len(f) > 4 && f[0] == "lock:" && f[2] == "FLOCK" && f[4] == "WRITE" {
			var st unix.Stat_t
			err := restart(func() error { return unix.Stat(p.dir+"/fd/"+fd, &st) })
			return err == nil && infoOf(&st).ID == p.lock, err
		}
	}
	return false, err
}

func (p *Process) exited() bool {
	poll := []unix.PollFd{{Fd: int32(p.pidfd), Events: unix.POLLIN}}
	_ = restart(func() error {
		_, err := unix.Poll(poll, 0)
		return err
	})
	return poll[0].Revents != 0
}

// Exiting reports whether a process is on its way out. It cannot be examined then, but
// keeps its locks until its memory is freed.
func Exiting(pid int) bool { return exiting("/proc/" + strconv.Itoa(pid)) }

func exiting(dir string) bool {
	const flagExiting = 0x4 // PF_EXITING, in the seventh field after the name
	stat, _ := os.ReadFile(dir + "/stat")
	f := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(f) < 7 {
		return false
	}
	flags, _ := strconv.ParseUint(f[6], 10, 64)
	return flags&flagExiting != 0
}

func (p *Process) Terminate() error { return p.signal(unix.SIGTERM) }
func (p *Process) Kill() error      { return p.signal(unix.SIGKILL) }
func (p *Process) Close()           { _ = unix.Close(p.pidfd) }

func (p *Process) signal(sig unix.Signal) error {
	if err := unix.PidfdSendSignal(p.pidfd, sig, nil, 0); !errors.Is(err, unix.ESRCH) {
		return err
	}
	return nil
}
