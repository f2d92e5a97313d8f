//go:build linux || darwin || freebsd || netbsd || openbsd

package main

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

const lastSignal = 64

// stopping are the signals that can be caught, and that by default stop a process.
var stopping = []unix.Signal{unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU}

// signals has one rule: every signal that we catch is the program's, except our own.
type signals struct {
	caught  <-chan os.Signal
	own     []unix.Signal // those that we cause, and cannot tell from ones sent to us
	ignored []unix.Signal // those that our caller ignored, as the program will at first
}

func catchSignals() signals {
	caught := make(chan os.Signal, 4*lastSignal)
	// The Go runtime preempts goroutines with SIGURG.
	s := signals{caught: caught, own: []unix.Signal{unix.SIGCHLD, unix.SIGURG}}
	var size unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &size) == nil && size.Cur < 512 {
		s.own = append(s.own, unix.SIGXFSZ) // the owner record may not fit
	}
	for sig := unix.Signal(1); sig <= lastSignal; sig++ {
		if isIgnored(sig) {
			s.ignored = append(s.ignored, sig)
		}
	}
	signal.Notify(caught)
	return s
}

// dieOf ends this process as one that sig killed, with the code that a shell shows for
// that. For SIGINT the code is not enough: a shell leaves a loop at Ctrl-C only if its
// child really died of it. Pid 1 cannot kill itself, and gets the code.
func dieOf(sig unix.Signal) error {
	if sig == unix.SIGINT {
		raise(sig)
	}
	return exit{code: 128 + int(sig)}
}
