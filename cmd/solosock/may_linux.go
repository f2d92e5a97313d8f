package main

import (
	"bytes"
	"os"

	"golang.org/x/sys/unix"
)

// These are the refusals that access(2) does not foresee.

func roomFor(dir string, files int) error {
	var st unix.Statfs_t
	// A filesystem with no limit on its files reports a total of 0.
	if unix.Statfs(dir, &st) == nil && st.Files > 0 && st.Ffree < uint64(files) {
		return unix.ENOSPC
	}
	return nil
}

// stickyGuardsOpen reports whether fs.protected_regular keeps all others, root included,
// from opening uid's file in a sticky directory with O_CREAT.
func stickyGuardsOpen(dir string, uid int) bool {
	level, _ := os.ReadFile("/proc/sys/fs/protected_regular")
	writers := map[string]uint32{"1": 0o002, "2": 0o022}[string(bytes.TrimSpace(level))]
	var st unix.Stat_t
	return unix.Stat(dir, &st) == nil && st.Mode&writers != 0 && int(st.Uid) != uid
}

func appendOnly(name string) error { return refusedBy(name, unix.STATX_ATTR_APPEND, unix.EPERM) }
func mountedOn(name string) error  { return refusedBy(name, unix.STATX_ATTR_MOUNT_ROOT, unix.EBUSY) }

func refusedBy(name string, attribute uint64, refusal error) error {
	var st unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, name, unix.AT_SYMLINK_NOFOLLOW, 0, &st) == nil && st.Attributes&attribute != 0 {
		return refusal
	}
	return nil
}
