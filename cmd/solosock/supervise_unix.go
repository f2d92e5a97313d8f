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
	signals := catchSignals()
	lock, err := j.lock(signals)
	if err != nil {
		return err
	}
	var status unix.WaitStatus
	pid, err := j.start(lock, signals.ignored)
	if err == nil {
		status, err = follow(pid, signals)
	}
	// The program's own children may still have the socket, so it goes only if stale.
	// The next start clears or reports whatever is left.
	_, _ = lock.ClearStale()
	_ = lock.Close()
	switch {
	case err != nil:
		return err
	case status.Signaled():
		return dieOf(status.Signal())
	}
	return exit{code: status.ExitStatus()}
}

// lock takes the lock. There is no program yet, so a signal does to the wait what it
// would do to a program with no handlers. A fatal one leaves no ticket behind.
func (j job) lock(signals signals) (lock *solosock.Lock, err error) {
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
