//go:build linux || darwin || freebsd || netbsd || openbsd

package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock"
)

// The parent-death signal belongs to a thread, both the one that starts the program
// and the one that execs it, so main has to stay on the first.
func init() { runtime.LockOSThread() }

// prepare makes the path ready. There is no listener if the program is to bind.
func (j job) prepare(lock *solosock.Lock) (*solosock.Listener, error) {
	if j.noBind {
		_, err := lock.ClearStale()
		return nil, err
	}
	adoptOrphans()
	return lock.Listen(j.options...)
}

// start starts the program, with a copy of ln if there is one.
func (j job) start(lock *solosock.Lock, ln *solosock.Listener, ignored []unix.Signal) (pid int, err error) {
	attr := &syscall.ProcAttr{Files: []uintptr{0, 1, 2}, Sys: dieWithParent()}
	attr.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return slices.Contains([]string{"LISTEN_PID", "LISTEN_PIDFDID", "LISTEN_FDS", "LISTEN_FDNAMES"}, name)
	})
	if ln != nil {
		socket, err := ln.File()
		if err != nil {
			return 0, err
		}
		// This waits until after the fork: given a free descriptor below the socket,
		// ForkExec can overwrite one that the caller passed.
		defer socket.Close()
		// It is passed as systemd would pass it: blocking, at descriptor 3.
		if err := unix.SetNonblock(int(socket.Fd()), false); err != nil {
			return 0, os.NewSyscallError("fcntl", err)
		}
		attr.Files, attr.Env = append(attr.Files, socket.Fd()), append(attr.Env, "LISTEN_FDS=1")
	}
	// The program shares the lock, so that killing us does not free it under the program.
	shared, err := inheritable(lock)
	if err != nil {
		return 0, fmt.Errorf("sharing the lock with %s: %w", j.argv[0], err)
	}
	defer unix.Close(shared)
	return j.spawn(attr, ignored)
}

// spawn starts the program by way of become, and returns once that has exec'd or failed.
// Until then the child is a Go program, whose runtime would swallow a forwarded signal.
func (j job) spawn(attr *syscall.ProcAttr, ignored []unix.Signal) (pid int, err error) {
	self, err := os.Executable()
	if err != nil { // a chroot may have no /proc
		if self, err = exec.LookPath(os.Args[0]); err != nil {
			return 0, err
		}
	}
	r, w, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer r.Close()
	pipe, err := inheritable(w)
	_ = w.Close()
	if err != nil {
		return 0, err
	}
	var mask uint64
	for _, sig := range ignored {
		mask |= 1 << (sig - 1)
	}
	argv := append([]string{self, becomeArg, fmt.Sprintf("%d,%x", pipe, mask), j.program}, j.argv...)
	pid, err = syscall.ForkExec(self, argv, attr)
	_ = unix.Close(pipe)
	if err != nil {
		return 0, cannotRun(&fs.PathError{Op: "start", Path: j.program, Err: err})
	}
	_, _ = io.Copy(io.Discard, r)
	return pid, nil
}

// become does what Go cannot do between fork and exec: it ignores signals, and sets
// LISTEN_PID to the program's own pid. Its arguments are "PIPE,MASK" (a descriptor to
// close at the exec, and the signals to ignore), the program's path, and its argv.
func become(args []string) error {
	errPrivate := errors.New(becomeArg + " is for solosock run's own use")
	if len(args) < 3 {
		return errPrivate
	}
	var pipe int
	var mask uint64
	if _, err := fmt.Sscanf(args[0], "%d,%x", &pipe, &mask); err != nil {
		return errPrivate
	}
	unix.CloseOnExec(pipe)
	for sig := unix.Signal(1); sig <= lastSignal; sig++ {
		if mask&(1<<(sig-1)) != 0 {
			signal.Ignore(sig)
		}
	}
	env := os.Environ()
	if os.Getenv("LISTEN_FDS") != "" {
		env = append(env, "LISTEN_PID="+strconv.Itoa(os.Getpid()))
	}
	err := syscall.Exec(args[1], args[2:], env)
	return cannotRun(&fs.PathError{Op: "exec", Path: args[1], Err: err})
}

// inheritable returns a duplicate of file's descriptor that a child will inherit. It is
// 20 or above, clear of those that shell scripts redirect, or as near as the limit allows.
func inheritable(file syscall.Conn) (dup int, err error) {
	raw, err := file.SyscallConn()
	if err != nil {
		return 0, err
	}
	var dupErr error
	err = raw.Control(func(fd uintptr) {
		for lowest := 20; lowest > 3; lowest-- {
			if dup, dupErr = unix.FcntlInt(fd, unix.F_DUPFD, lowest); dupErr == nil {
				return
			}
		}
	})
	return dup, errors.Join(err, os.NewSyscallError("fcntl", dupErr))
}
