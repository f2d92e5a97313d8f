package conformance

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
)

func hasPidfd() bool {
	fd, err := unix.PidfdOpen(os.Getpid(), 0)
	return err == nil && unix.Close(fd) == nil
}

// serverPID returns the process that the kernel gives a client as its peer.
func serverPID(t *testing.T, c *peer.Client) int {
	t.Helper()
	raw, err := c.SyscallConn()
	check(t, err)
	var cred *unix.Ucred
	check(t, raw.Control(func(fd uintptr) { cred, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) }))
	check(t, err)
	return int(cred.Pid)
}
