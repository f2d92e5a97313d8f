package conformance

import (
	"errors"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// keepReading lets another user load the peer from a checkout that only root can
// enter. It grants no writing, and so no connecting or locking.
func keepReading(attr *syscall.SysProcAttr) {
	attr.AmbientCaps = []uintptr{unix.CAP_DAC_READ_SEARCH}
}

func isolate(attr *syscall.SysProcAttr) {
	attr.Cloneflags = unix.CLONE_NEWPID
	attr.Unshareflags = unix.CLONE_NEWNS // asked for here, it also makes every mount private
	if os.Geteuid() != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
}

// limitDescriptors sets a process's soft limit, and returns a function to undo that.
func limitDescriptors(pid int, limit uint64) (restore func() error, err error) {
	var old unix.Rlimit
	if err := unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &old); err != nil {
		return nil, err
	}
	restore = func() error { return unix.Prlimit(pid, unix.RLIMIT_NOFILE, &old, nil) }
	return restore, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit, Max: old.Max}, nil)
}

// asUser runs f with another user's access to files.
func asUser(uid, gid int, f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good: the thread ends with the goroutine
		err := errors.Join(unix.Setfsgid(gid), unix.Setfsuid(uid))
		if err == nil {
			err = f()
		}
		done <- err
	}()
	return <-done
}

// onNFS reports whether the cases run there. NFS renames a file that is deleted while it
// is open to .nfsXXXX, and removes that some time after the last close.
func onNFS() bool {
	var fs unix.Statfs_t
	return unix.Statfs(*scratchRoot, &fs) == nil && fs.Type == unix.NFS_SUPER_MAGIC
}
