package client

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// isUnserved reports whether a connect found a socket that is missing, stale or busy.
// WSAENETDOWN is Winsock's word for a missing directory.
func isUnserved(err error) bool {
	return errors.Is(err, windows.WSAECONNREFUSED) || errors.Is(err, windows.WSAENETDOWN)
}

// detach gives cmd a console of its own with no window, out of reach of the caller's
// Ctrl-C, and takes it out of the caller's job, which would kill it on closing.
func detach(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP
	if mayLeaveJob() {
		cmd.SysProcAttr.CreationFlags |= windows.CREATE_BREAKAWAY_FROM_JOB
	}
}

// mayLeaveJob reports whether this process is in a job that lets a child break away.
// Asking to leave any other would fail the start.
func mayLeaveJob() bool {
	var job windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	var pinner runtime.Pinner // the call takes a bare address, which a moving stack would outdate
	pinner.Pin(&job)
	defer pinner.Unpin()
	err := windows.QueryInformationJobObject(0, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&job)), uint32(unsafe.Sizeof(job)), nil)
	return err == nil && job.BasicLimitInformation.LimitFlags&windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK != 0
}

func rootDirectory() string { return os.Getenv("SystemDrive") + `\` }

// createUnnamed makes a file for appending, which goes when its last handle does.
func createUnnamed(name string) (*os.File, error) {
	wide, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return nil, err
	}
	const rights = windows.GENERIC_READ | windows.FILE_APPEND_DATA
	h, err := windows.CreateFile(wide, rights, 0, nil, windows.CREATE_NEW, windows.FILE_FLAG_DELETE_ON_CLOSE, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(h), name), nil
}
