//go:build linux || darwin || freebsd || netbsd || openbsd

package main

import (
	"context"
	"errors"
	"fmt"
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

var forwarded = []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGWINCH}

// inheritedLockFD is the lowest descriptor at which the program inherits the lock,
// out of the way of the ones that shell scripts redirect.
const inheritedLockFD = 20

func (j job) supervise() error {
	signals := make(chan os.Signal, len(forwarded))
	for _, sig := range forwarded {
		if !signal.Ignored(sig) { // catching it would undo nohup for the program
			signal.Notify(signals, sig)
		}
	}
	lock, err := j.lock(signals)
	if err != nil {
		return err
	}
	defer lock.Close()
	// The program's own children may still have the socket, so it goes only if stale.
	defer lock.ClearStale() //nolint:errcheck // the next start clears or reports it
	cmd, err := j.start(lock)
	if err != nil {
		return err
	}
	go func() {
		for sig := range signals {
			_ = cmd.Process.Signal(sig)
		}
	}()
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return err
	}
	status := cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return killedBy(status.Signal())
	}
	return exit{code: status.ExitStatus()}
}

func killedBy(sig syscall.Signal) error { return exit{code: 128 + int(sig)} }

// lock takes the lock. A signal ends the wait for it, and leaves no ticket behind.
func (j job) lock(signals <-chan os.Signal) (lock *solosock.Lock, err error) {
	if j.wait == 0 {
		return solosock.TryLock(j.path)
	}
	ctx, cancel := context.WithTimeout(context.Background(), j.wait)
	defer cancel()
	done := make(chan struct{})
	go func() {
		lock, err = solosock.WaitLock(ctx, j.path)
		close(done)
	}()
	for {
		select {
		case <-done:
			return lock, err
		case sig := <-signals:
			if sig == unix.SIGWINCH {
				continue
			}
			cancel()
			if <-done; lock != nil {
				_ = lock.Close()
			}
			return nil, killedBy(sig.(syscall.Signal))
		}
	}
}

func (j job) start(lock *solosock.Lock) (*exec.Cmd, error) {
	cmd := &exec.Cmd{Path: j.program, Args: j.argv, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, SysProcAttr: dieWithParent()}
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return slices.Contains([]string{"LISTEN_PID", "LISTEN_PIDFDID", "LISTEN_FDS", "LISTEN_FDNAMES"}, name)
	})
	if j.noBind {
		if _, err := lock.ClearStale(); err != nil {
			return nil, err
		}
	} else {
		socket, err := j.bind(lock)
		if err != nil {
			return nil, err
		}
		defer socket.Close()
		if err := pass(socket, cmd); err != nil {
			return nil, err
		}
	}
	// The program shares the lock, so that killing us does not free it under the program.
	shared, err := share(lock)
	if err != nil {
		return nil, fmt.Errorf("sharing the lock with %s: %w", j.argv[0], err)
	}
	defer unix.Close(shared)
	if err := cmd.Start(); err != nil {
		return nil, cannotRun(err)
	}
	return cmd, nil
}

// bind returns a listening socket that is the program's to serve. The listener is closed
// at once, so that the socket goes stale when the program and its children have gone.
func (j job) bind(lock *solosock.Lock) (*os.File, error) {
	ln, err := lock.Listen(j.options...)
	if err != nil {
		return nil, err
	}
	defer ln.Close()
	ln.SetUnlinkOnClose(false)
	return ln.File()
}

// share returns a duplicate of the lock's descriptor that a child will inherit.
func share(lock *solosock.Lock) (shared int, err error) {
	raw, err := lock.SyscallConn()
	if err != nil {
		return 0, err
	}
	var dupErr error
	err = raw.Control(func(fd uintptr) { shared, dupErr = unix.FcntlInt(fd, unix.F_DUPFD, inheritedLockFD) })
	return shared, errors.Join(err, dupErr)
}

// pass has cmd receive socket as systemd would pass it: blocking, at descriptor 3.
func pass(socket *os.File, cmd *exec.Cmd) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd.Path, cmd.Args = self, append([]string{self, becomeArg, cmd.Path}, cmd.Args...)
	cmd.ExtraFiles = []*os.File{socket}
	cmd.Env = append(cmd.Env, "LISTEN_FDS=1")
	return os.NewSyscallError("fcntl", unix.SetNonblock(int(socket.Fd()), false))
}

// become replaces this process with a program, given as its path and then its argv.
// LISTEN_PID has to be the program's own pid, which nobody knows before the fork.
func become(args []string) error {
	if len(args) < 2 {
		return errors.New(becomeArg + " is for solosock run's own use")
	}
	err := syscall.Exec(args[0], args[1:], append(os.Environ(), "LISTEN_PID="+strconv.Itoa(os.Getpid())))
	return cannotRun(&fs.PathError{Op: "exec", Path: args[0], Err: err})
}
