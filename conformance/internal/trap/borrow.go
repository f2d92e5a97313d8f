//go:build linux && (amd64 || arm64)

package trap

import (
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Borrow returns a copy of a process's descriptor that leads to target, as [Target] spells
// it. The copy keeps a socket bound, or a file locked, after the process has ended.
func Borrow(pid int, target string) (int, error) {
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	if err != nil {
		return -1, err
	}
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return -1, fmt.Errorf("opening process %d: %w", pid, err)
	}
	defer unix.Close(process)
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); Target(pid, fd) == target {
			return unix.PidfdGetfd(process, fd, 0)
		}
	}
	return -1, fmt.Errorf("process %d has no descriptor of %s", pid, target)
}
