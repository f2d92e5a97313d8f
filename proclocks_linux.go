package solosock

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const initialPIDNamespace = 0xEFFFFFFC

// findHolder looks the file up in /proc/locks, which takes no lock and needs no
// access to the file. The pid is 0 if the kernel names nobody.
func findHolder(_ string, id fileID) (state LockState, pid int) {
	return searchLocks(id, pidNamespace(), func() (string, error) {
		table, err := os.ReadFile("/proc/locks")
		return string(table), err
	})
}

// searchLocks takes a line as proof, and the lack of one only if the table is whole.
func searchLocks(id fileID, pidns uint64, read func() (string, error)) (state LockState, pid int) {
	previous := ""
	for range 4 {
		table, err := read()
		if err != nil {
			break
		}
		if state, pid := matchLock(table, id); state != LockFree {
			return state, pid
		}
		if pidns != initialPIDNamespace {
			break // the locks of processes that we cannot see are left out
		}
		// A long table comes a page at a time, and can shift between pages.
		if len(table) < 2048 || table == previous {
			return LockFree, 0
		}
		previous = table
	}
	return LockUnknown, 0
}

// matchLock reads lines like "3: FLOCK  ADVISORY  WRITE 4242 fe:00:131 0 EOF". A
// request that is only waiting has "->" before its type.
func matchLock(table string, id fileID) (state LockState, pid int) {
	inode := ":" + strconv.FormatUint(id.inode, 10)
	name := fmt.Sprintf("%02x:%02x%s", unix.Major(id.device), unix.Minor(id.device), inode)
	state = LockFree
	for line := range strings.Lines(table) {
		switch f := strings.Fields(line); {
		case len(f) < 6 || f[1] != "FLOCK":
		case f[5] == name:
			pid, _ = strconv.Atoi(f[4])
			return LockHeld, pid
		case strings.HasSuffix(f[5], inode):
			// On btrfs and overlayfs, stat and this table disagree about the device.
			state = LockUnknown
		}
	}
	return state, 0
}
