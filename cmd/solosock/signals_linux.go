package main

import (
	"os/signal"
	"unsafe"

	"golang.org/x/sys/unix"
)

// harmless are the signals that by default neither end nor stop a process.
var harmless = []unix.Signal{unix.SIGCHLD, unix.SIGCONT, unix.SIGURG, unix.SIGWINCH}

// An action has room for the kernel's struct sigaction. Its zero value is SIG_DFL.
type action struct {
	handler uintptr
	_       [4]uint64
}

// sigaction does what os/signal cannot: read a disposition, and restore the default.
// It fails for SIGKILL and SIGSTOP, and on MIPS, whose struct and signal set differ.
func sigaction(sig unix.Signal, set *action) (old action) {
	const sigsetSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(&old)), sigsetSize, 0, 0)
	return old
}

// isIgnored reports whether sig is ignored. The Go runtime has by now put its own
// handler on all but HUP, INT and the job control signals.
func isIgnored(sig unix.Signal) bool {
	const sigIgn = 1
	return signal.Ignored(sig) || sigaction(sig, nil).handler == sigIgn
}

// raise takes the default action of sig, and returns if the process lives through it.
func raise(sig unix.Signal) {
	old := sigaction(sig, &action{})
	defer sigaction(sig, &old)
	var none, mask unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &none, &mask)
	defer unix.PthreadSigmask(unix.SIG_SETMASK, &mask, nil) //nolint:errcheck // the arguments are valid
	// A signal to our own thread acts before the call returns.
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), sig)
}
