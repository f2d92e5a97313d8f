//go:build linux || darwin || freebsd || netbsd || openbsd

package main

import (
	"context"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock"
)

// supervise runs the program as the owner of the path, and ends as the program ended.
func (j job) supervise() error {
	if j.replace {
		if err := j.foresee(); err != nil {
			return err
		}
	}
	signals := catchSignals()
	lock, err := j.lock(signals)
	if err != nil {
		return err
	}
	ln, err := j.prepare(lock)
	if err != nil {
		_ = lock.Close()
		return err
	}
	var status unix.WaitStatus
	pid, err := j.start(lock, ln, signals.ignored)
	if err == nil {
		status, err = follow(pid, signals)
	}
	j.release(lock, ln)
	switch {
	case err != nil:
		return err
	case status.Signaled():
		return dieOf(status.Signal())
	}
	return exit{code: status.ExitStatus()}
}

// release gives up the path once the program has ended. Clients have been queueing on our
// copy of the socket, which closing the lock hands to the heir.
func (j job) release(lock *solosock.Lock, ln *solosock.Listener) {
	defer lock.Close()
	if ln != nil {
		if mayHandOver(ln, j.path) {
			return
		}
		ln.SetUnlinkOnClose(false)
		_ = ln.Close()
	}
	// The program's own children may still have the socket, so it goes only if stale.
	// The next start clears or reports whatever is left.
	_, _ = lock.ClearStale()
}

// lock takes the lock. There is no program yet, so a signal does to the wait what it
// would do to a program with no handlers. A fatal one leaves no ticket behind.
func (j job) lock(signals signals) (lock *solosock.Lock, err error) {
	if j.wait == 0 && !j.replace {
		return solosock.TryLock(j.path)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := make(chan struct{})
	go func() {
		lock, err = j.await(ctx)
		close(done)
	}()
	for {
		select {
		case <-done:
			return lock, err
		case caught := <-signals.caught:
			switch sig := caught.(unix.Signal); {
			case slices.Contains(harmless, sig), slices.Contains(signals.ignored, sig), slices.Contains(signals.own, sig):
			case slices.Contains(stopping, sig):
				raise(sig)
			default:
				cancel()
				if <-done; lock != nil {
					_ = lock.Close()
				}
				return nil, dieOf(sig)
			}
		}
	}
}

// await queues for the lock, as an heir if the program can be given the holder's socket. A
// replacement is an heir in any case, since only an heir goes ahead of the standbys.
func (j job) await(ctx context.Context) (*solosock.Lock, error) {
	if j.wait > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, j.wait)
		defer cancel()
	}
	switch {
	case j.replace:
		return solosock.TakeOver(ctx, j.path, solosock.WithReplace())
	case j.noBind:
		return solosock.WaitLock(ctx, j.path)
	}
	return solosock.TakeOver(ctx, j.path)
}

// follow passes signals to the program until it ends. One goroutine both signals and
// reaps, so no signal can go to a pid that has been reused.
func follow(program int, signals signals) (unix.WaitStatus, error) {
	var askedToStop bool
	var stoppedBy unix.Signal
	for {
		// Any child is reaped, because pid 1 inherits the program's orphans.
		var status unix.WaitStatus
		switch pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WUNTRACED, nil); {
		case err != nil:
			return 0, os.NewSyscallError("wait4", err)
		case pid == program && (status.Exited() || status.Signaled()):
			return status, nil
		case pid == program:
			stoppedBy = unix.Signal(status >> 8) // StopSignal hides SIGSTOP on the BSDs
		case pid != 0:
			continue
		}
		// A shell waits for us to stop too. Whoever stopped only the program will
		// continue only the program, so then we keep running.
		if askedToStop && stoppedBy != 0 {
			raise(stoppedBy)
			askedToStop, stoppedBy = false, 0
		}

		sig := (<-signals.caught).(unix.Signal)
		if !slices.Contains(signals.own, sig) {
			_ = unix.Kill(program, sig)
		}
		if sig == unix.SIGCONT {
			askedToStop, stoppedBy = false, 0
		} else if slices.Contains(stopping, sig) {
			askedToStop = true
		}
	}
}
