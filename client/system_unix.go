//go:build unix

package client

import (
	"errors"
	"os/exec"
	"syscall"
)

// isUnserved reports whether a connect found a stale socket or a full queue.
func isUnserved(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.EAGAIN)
}

// detach gives cmd a session of its own, out of reach of Ctrl-C and hang-ups.
func detach(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Setsid = true
	cmd.SysProcAttr.Setpgid = false // a session has its own group, and may not ask for another
}
