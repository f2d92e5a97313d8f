//go:build darwin || freebsd || netbsd || openbsd

package main

import (
	"os/signal"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// harmless are the signals that by default neither end nor stop a process.
var harmless = []unix.Signal{unix.SIGCHLD, unix.SIGCONT, unix.SIGURG, unix.SIGWINCH, unix.SIGINFO, unix.SIGIO}

// isIgnored reports whether sig is ignored, which Go knows only of HUP and INT.
func isIgnored(sig unix.Signal) bool { return signal.Ignored(sig) }

// raise takes the default action of sig as far as Go allows, which has no sigaction
// here: it can stop, and die of SIGINT. For any other it does nothing.
func raise(sig unix.Signal) {
	switch {
	case sig == unix.SIGSTOP, slices.Contains(stopping, sig):
		_ = unix.Kill(unix.Getpid(), unix.SIGSTOP)
	case sig == unix.SIGINT:
		signal.Reset(sig)
		_ = unix.Kill(unix.Getpid(), sig)
		time.Sleep(time.Second) // another thread may be the one to take it
	}
}
