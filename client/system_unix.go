//go:build unix

package client

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// isUnserved reports whether a connect found a stale socket or a full queue.
func isUnserved(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.EAGAIN)
}

// detach gives cmd a session of its own, out of reach of Ctrl-C and hang-ups, and shuts
// out the descriptors that this process inherited.
func detach(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Setsid = true
	cmd.SysProcAttr.Setpgid = false // a session has its own group, and may not ask for another

	// A nil entry closes that descriptor in the child, and leaves ours as it is.
	given := 3 + len(cmd.ExtraFiles)
	if unwanted := lastInheritable(given) + 1 - given; unwanted > 0 {
		cmd.ExtraFiles = slices.Concat(cmd.ExtraFiles, make([]*os.File, unwanted))
	}
}

// lastInheritable returns the highest descriptor that is not close-on-exec, for a child
// that is to be given so many.
func lastInheritable(given int) int {
	fd := 1023 // /dev/fd lists nothing without /proc, and too little on the BSDs
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		n, _ := strconv.Atoi(entry.Name())
		fd = max(fd, n)
	}
	// The child shuffles its descriptors above the end of its list, so a list that
	// reached the limit would keep it from starting.
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil {
		fd = min(fd, int(min(limit.Cur, 1<<30))-given-3)
	}
	for ; fd >= given; fd-- {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			break
		}
	}
	return fd
}

func rootDirectory() string { return "/" }

// createUnnamed makes a file for appending, which goes when its last descriptor does.
func createUnnamed(name string) (*os.File, error) {
	file, err := os.OpenFile(name, os.O_RDWR|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_ = os.Remove(name)
	}
	return file, err
}
