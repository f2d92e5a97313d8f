package client

import (
	"errors"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// isUnserved reports whether a connect found a socket that is missing, stale or busy.
// WSAENETDOWN is Winsock's word for a missing directory.
func isUnserved(err error) bool {
	return errors.Is(err, windows.WSAECONNREFUSED) || errors.Is(err, windows.WSAENETDOWN)
}

// detach keeps cmd off the caller's console, and out of reach of its Ctrl-C.
func detach(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.CreationFlags |= windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP
}
