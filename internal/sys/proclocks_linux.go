package sys

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const initialPIDNamespace = 0xEFFFFFFC

// Locked looks the file up in /proc/locks, which takes no lock and needs no
// access to the file. The pid is 0 if the kernel names nobody.
func Locked(_ string, id FileID) (state Answer, pid int) {
	return searchLocks(id, PIDNamespace(), func() (string, error) {
		table, err := os.ReadFile("/proc/locks")
		return string(table), err
	})
}

// searchLocks answers Yes if the table lists the file. It answers No only if the table
// is known to be complete.
func searchLocks(id FileID, pidns uint64, read func() (string, error)) (state Answer, pid int) {
	previous := ""
	for range 4 {
		table, err := read()
		if err != nil {
			break
		}
		if state, pid := matchLock(table, id); state != No {
			return state, pid
		}
		if pidns != initialPIDNamespace {
			break // the locks of processes that we cannot see are left out
		}
		// A long table comes a page at a time, and can shift between pages.
		if len(table) < 2048 || table == previous {
			return No, 0
		}
		previous = table
	}
	return Unknown, 0
}

// matchLock reads lines like "3: FLOCK  ADVISORY  WRITE 4242 fe:00:131 0 EOF". A
// request that is only waiting has "->" before its type.
func matchLock(table string, id FileID) (state Answer, pid int) {
	inode := ":" + strconv.FormatUint(id.inode, 10)
	name := fmt.Sprintf("%02x:%02x%s", unix.Major(id.device), unix.Minor(id.device), inode)
	state = No
	for line := range strings.Lines(table) {
		switch f := strings.Fields(line); {
		case len(f) < 6 || f[1] != "FLOCK":
		case f[5] == name:
			pid, _ = strconv.Atoi(f[4])
			return Yes, pid
		case strings.HasSuffix(f[5], inode):
			// On btrfs and overlayfs, stat and this table disagree about the device.
			state = Unknown
		}
	}
	return state, 0
}
