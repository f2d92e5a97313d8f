package sys

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// tableDevice returns the device under which the kernel's tables, /proc/locks and
// sock_diag, list the file id at name. That is its mount's device: stat has another
// on btrfs, and on an overlay of two filesystems. If /proc does not say, known is false
// and the device is stat's.
func tableDevice(name string, id FileID) (device uint64, known bool) {
	f, err := Open(name, unix.O_PATH|unix.O_NOFOLLOW)
	if err != nil {
		return id.device, false
	}
	defer f.Close() //nolint:errcheck // it was only examined
	fdinfo, _ := os.ReadFile(fmt.Sprintf("/proc/self/fdinfo/%d", f))
	_, mount, _ := strings.Cut(string(fdinfo), "mnt_id:")
	mount, _, _ = strings.Cut(mount, "\n")

	// A line starts "75 52 0:45": the mount, its parent and its device.
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	for line := range strings.Lines(string(mounts)) {
		if fields := strings.Fields(line); len(fields) > 2 && fields[0] == strings.TrimSpace(mount) {
			// fmt.Sscanf would add its whole scanner to every program.
			before, after, _ := strings.Cut(fields[2], ":")
			major, majorErr := strconv.ParseUint(before, 10, 32)
			minor, minorErr := strconv.ParseUint(after, 10, 32)
			if majorErr == nil && minorErr == nil {
				return unix.Mkdev(uint32(major), uint32(minor)), true
			}
		}
	}
	return id.device, false
}
