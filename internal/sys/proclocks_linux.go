package sys

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const initialPIDNamespace = 0xEFFFFFFC

// Locked looks the file up in /proc/locks, which takes no lock and needs no
// access to the file. The pid is 0 if the kernel names nobody.
func Locked(name string, id FileID) (state Answer, pid int) {
	device, _ := tableDevice(name, id)
	return searchLocks(id, device, PIDNamespace(), readLocks)
}

// readLocks asks for a whole page at once. The kernel lets the table change between two reads,
// so after the short first read of os.ReadFile a lock that was held throughout can be missed.
func readLocks() (string, error) {
	f, err := os.Open("/proc/locks")
	if err != nil {
		return "", err
	}
	defer f.Close()
	table := bytes.NewBuffer(make([]byte, 0, 8192))
	_, err = table.ReadFrom(f)
	return table.String(), err
}

// searchLocks answers Yes if the table lists the file. It answers No only if the table
// is known to be complete.
func searchLocks(id FileID, device, pidns uint64, read func() (string, error)) (state Answer, pid int) {
	previous := ""
	for range 4 {
		table, err := read()
		if err != nil {
			break
		}
		if state, pid := matchLock(table, id, device); state != No {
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
func matchLock(table string, id FileID, device uint64) (state Answer, pid int) {
	inode := ":" + strconv.FormatUint(id.inode, 10)
	on := func(dev uint64) string { return fmt.Sprintf("%02x:%02x%s", unix.Major(dev), unix.Minor(dev), inode) }
	state = No
	for line := range strings.Lines(table) {
		f := strings.Fields(line)
		if len(f) < 6 || f[1] != "FLOCK" || !strings.HasSuffix(f[5], inode) {
			continue
		}
		holder, _ := strconv.Atoi(f[4])
		ours := No
		switch f[5] {
		case on(id.device):
			ours = Yes
		case on(device):
			ours = hasOpen(holder, id) // the subvolumes of one mount repeat inode numbers
		}
		switch {
		case ours == Yes:
			return Yes, holder
		case ours == Unknown:
			state, pid = Yes, holder // unless a later line is certain
		case state == No:
			state = Unknown // the lock may be ours even so, held by a child or through another mount
		}
	}
	return state, pid
}

// hasOpen says whether a process has a descriptor for the file.
func hasOpen(pid int, id FileID) Answer {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	descriptors, err := os.ReadDir(dir)
	if err != nil {
		return Unknown
	}
	for _, d := range descriptors {
		var st unix.Stat_t
		switch err := unix.Stat(dir+d.Name(), &st); {
		case errors.Is(err, unix.EACCES):
			return Unknown
		case err == nil && infoOf(&st).ID == id:
			return Yes
		}
	}
	return No
}
